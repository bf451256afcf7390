#include "core/graph/dependencies.hpp"

#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

Access access_to(const Tensor& view, bool writes) {
  // The backend may ask for more packed bytes or workspace at other sizes, so those stay open too.
  if (is_symbolic(view) || covers_storage(view)) {
    return {view.storage.get(), 0, Access::kToTheEnd, writes};
  }
  const ByteRange range = byte_range(view);
  return {view.storage.get(), range.begin.fixed(), range.end.fixed(), writes};
}

// The accesses to one storage that later nodes may still have to wait for.
class History {
 public:
  void add(Access access, std::int32_t position, Dependencies& dependencies) {
    // A node that counts as writing everything clears the list, which keeps the cost linear.
    if (entries_.size() == kMostEntries) access = {access.storage, 0, Access::kToTheEnd, true};
    for (const auto& [earlier, earlier_position] : entries_) {
      const bool overlaps = earlier.begin < access.end && access.begin < earlier.end;
      if (overlaps && (earlier.writes || access.writes) && earlier_position != position) {
        dependencies.push_back(earlier_position);
      }
    }
    // A write replaces the accesses that it covers: a later node that conflicts with one of those
    // waits for this write, which waits for them.
    if (access.writes) {
      std::erase_if(entries_, [&](const Entry& old) {
        return access.begin <= old.access.begin && old.access.end <= access.end;
      });
    }
    entries_.push_back({access, position});
  }

 private:
  static constexpr std::size_t kMostEntries = 512;

  struct Entry {
    Access access;
    std::int32_t position;
  };

  std::vector<Entry> entries_;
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

std::vector<Accesses> find_accesses(std::span<const Node> nodes) {
  std::vector<Accesses> all;
  all.reserve(nodes.size());
  for (const Node& node : nodes) {
    Accesses& own = all.emplace_back();
    for_each_input(node, [&](const Tensor& input) {
      if (!input.storage->is_frozen()) own.push_back(access_to(input, false));
    });
    for_each_output(node, [&](const Tensor& output) { own.push_back(access_to(output, true)); });
  }
  return all;
}

std::vector<Dependencies> find_dependencies(std::span<const Accesses> nodes) {
  std::unordered_map<const Storage*, History> histories;
  std::vector<Dependencies> all(nodes.size());
  for (std::int32_t position = 0; position < std::ssize(nodes); ++position) {
    Dependencies& own = all[position];
    for (const Access& access : nodes[position])
      histories[access.storage].add(access, position, own);
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
  }
  drop_implied(all);
  return all;
}

}  // namespace tenon::core
