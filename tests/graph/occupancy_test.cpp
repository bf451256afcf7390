// The arena's bookkeeping, against a plain list of blocks.
#include "core/graph/occupancy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace tenon::core {
namespace {

struct Taken {
  Lifetime lifetime;
  std::uint64_t begin;
  std::uint64_t end;
};

std::uint64_t lowest_gap(std::vector<Taken> blocks, Lifetime lifetime, std::uint64_t bytes) {
  std::ranges::sort(blocks, {}, &Taken::begin);
  std::uint64_t offset = 0;
  for (const Taken& block : blocks) {
    const bool coexists = block.lifetime.first_level <= lifetime.last_level &&
                          lifetime.first_level <= block.lifetime.last_level;
    if (coexists && block.begin < offset + bytes) offset = std::max(offset, block.end);
  }
  return offset;
}

TEST(Occupancy, TakesTheLowestGapThatIsFreeThroughout) {
  for (std::size_t level_count = 1; level_count <= 70; ++level_count) {
    std::mt19937 random(level_count);
    Occupancy occupancy(level_count);
    std::vector<Taken> blocks;
    for (int i = 0; i < 150; ++i) {
      const std::size_t first = random() % level_count;
      const std::size_t length = random() % (i % 4 == 0 ? level_count : 3);
      const Lifetime lifetime{first, std::min(first + length, level_count - 1)};
      const std::uint64_t bytes = 1 + random() % 16;
      const std::uint64_t offset = occupancy.take(lifetime, bytes);
      ASSERT_EQ(offset, lowest_gap(blocks, lifetime, bytes))
          << level_count << " levels, block " << i;
      blocks.push_back({lifetime, offset, offset + bytes});
    }
  }
}

TEST(Occupancy, GoesPastEverythingWhenThereAreTooManyGapsToTry) {
  constexpr std::uint64_t kPairs = 1000;
  Occupancy occupancy(2);
  for (std::uint64_t i = 0; i < kPairs; ++i) {
    occupancy.take({0, 0}, 1);
    occupancy.take({0, 1}, 1);
  }
  EXPECT_EQ(occupancy.take({1, 1}, 2), 2 * kPairs);
  EXPECT_EQ(occupancy.take({1, 1}, 1), 0);
}

TEST(Occupancy, AnEmptyBlockTakesNothing) {
  Occupancy occupancy(1);
  EXPECT_EQ(occupancy.take({0, 0}, 0), 0);
  EXPECT_EQ(occupancy.take({0, 0}, 8), 0);
}

}  // namespace
}  // namespace tenon::core
