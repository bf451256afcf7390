#include "core/graph/dependencies.hpp"

#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

struct Access {
  ByteRange bytes;
  std::int32_t position;
  bool writes;
};

// The accesses to one storage that later nodes may still have to wait for.
class History {
 public:
  void add(Access access, Dependencies& dependencies) {
    // A node that counts as writing everything clears the list, which keeps the cost linear.
    if (accesses_.size() == kMostAccesses) access = {{0, INT64_MAX}, access.position, true};
    for (const Access& earlier : accesses_) {
      const bool conflicts =
          (earlier.writes || access.writes) && earlier.bytes.overlaps(access.bytes);
      if (conflicts && earlier.position != access.position)
        dependencies.push_back(earlier.position);
    }
    // A write replaces the accesses that it covers: a later node that conflicts with one of those
    // waits for this write, which waits for them.
    if (access.writes) {
      std::erase_if(accesses_, [&](const Access& old) { return access.bytes.contains(old.bytes); });
    }
    accesses_.push_back(access);
  }

 private:
  static constexpr std::size_t kMostAccesses = 512;

  std::vector<Access> accesses_;
};

// Transitive reduction: drops the dependencies that others imply. Looking back only 512 nodes keeps
// the cost linear.
void drop_implied(std::vector<Dependencies>& all) {
  using Ancestors = std::bitset<512>;  // Bit d stands for the node that is d places earlier.
  std::vector<Ancestors> ancestors(all.size());
  for (std::size_t position = 0; position < all.size(); ++position) {
    Ancestors& known = ancestors[position];
    Dependencies direct;
    for (auto earlier = all[position].rbegin(); earlier != all[position].rend(); ++earlier) {
      const std::size_t distance = position - *earlier;
      if (distance < known.size() && known[distance]) continue;
      direct.insert(direct.begin(), *earlier);
      known |= (ancestors[*earlier] | Ancestors(1)) << distance;
    }
    all[position] = std::move(direct);
  }
}

}  // namespace

std::vector<Dependencies> find_dependencies(const std::vector<Node>& nodes) {
  std::unordered_map<const Storage*, History> histories;
  std::vector<Dependencies> all(nodes.size());
  for (std::int32_t position = 0; position < std::ssize(nodes); ++position) {
    Dependencies& own = all[position];
    const auto note = [&](const Tensor& operand, bool writes) {
      if (operand.storage->is_frozen()) return;
      histories[operand.storage.get()].add({byte_range(operand), position, writes}, own);
    };
    for_each_input(nodes[position], [&](const Tensor& input) { note(input, false); });
    for_each_output(nodes[position], [&](const Tensor& output) { note(output, true); });
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
  }
  drop_implied(all);
  return all;
}

}  // namespace tenon::core
