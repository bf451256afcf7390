#include "core/graph/occupancy.hpp"

#include <algorithm>
#include <iterator>

namespace tenon::core {
namespace {

using Ranges = std::map<std::uint64_t, std::uint64_t>;

constexpr int kMostGapsToTry = 256;

void add(Ranges& ranges, std::uint64_t begin, std::uint64_t end) {
  auto next = ranges.upper_bound(begin);
  const bool extends_one = next != ranges.begin() && std::prev(next)->second >= begin;
  const auto joined = extends_one ? std::prev(next) : ranges.emplace_hint(next, begin, end);
  for (; next != ranges.end() && next->first <= end; next = ranges.erase(next))
    end = std::max(end, next->second);
  joined->second = std::max(joined->second, end);
}

// The end of the last range that overlaps `bytes` bytes at `offset`; `offset` itself if none does.
std::uint64_t skip_past(const Ranges& ranges, std::uint64_t offset, std::uint64_t bytes) {
  const auto beyond = ranges.lower_bound(offset + bytes);
  return beyond == ranges.begin() ? offset : std::max(offset, std::prev(beyond)->second);
}

std::uint64_t find_gap(const std::vector<const Ranges*>& taken, std::uint64_t bytes) {
  std::uint64_t offset = 0;
  for (int attempt = 0; attempt < kMostGapsToTry; ++attempt) {
    const std::uint64_t tried = offset;
    for (const Ranges* ranges : taken)
      offset = skip_past(*ranges, offset, bytes);
    if (offset == tried) return offset;
  }
  for (const Ranges* ranges : taken)
    offset = std::max(offset, ranges->rbegin()->second);
  return offset;
}

}  // namespace

Occupancy::Occupancy(std::size_t level_count)
    : all_levels_{0, level_count - 1}, periods_(2 * level_count) {}

template <class Visit>
void Occupancy::for_each_period(Lifetime lifetime, std::size_t index, Lifetime levels,
                                const Visit& visit) {
  const auto [first, last] = levels;
  if (last < lifetime.first_level || lifetime.last_level < first) return;
  const bool is_inside = lifetime.first_level <= first && last <= lifetime.last_level;
  visit(periods_[index], is_inside);
  if (is_inside) return;
  const std::size_t half = (last - first + 1) / 2;
  for_each_period(lifetime, index + 1, {first, first + half - 1}, visit);
  for_each_period(lifetime, index + 2 * half, {first + half, last}, visit);
}

std::uint64_t Occupancy::take(Lifetime lifetime, std::uint64_t bytes) {
  if (bytes == 0) return 0;
  std::vector<const Ranges*> taken;
  for_each_period(lifetime, 0, all_levels_, [&](const Period& period, bool is_inside) {
    const Ranges& ranges = is_inside ? period.sometime : period.throughout;
    if (!ranges.empty()) taken.push_back(&ranges);
  });
  const std::uint64_t offset = find_gap(taken, bytes);
  for_each_period(lifetime, 0, all_levels_, [&](Period& period, bool is_inside) {
    add(period.sometime, offset, offset + bytes);
    if (is_inside) add(period.throughout, offset, offset + bytes);
  });
  return offset;
}

}  // namespace tenon::core
