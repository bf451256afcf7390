// Which bytes of an arena are taken during which levels of nodes.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace tenon::core {

// Both ends are included.
struct Lifetime {
  std::size_t first_level;
  std::size_t last_level;
};

// A segment tree over the levels, so that the cost of a call hardly grows with their number.
class Occupancy {
 public:
  explicit Occupancy(std::size_t level_count);

  // Takes the lowest gap that is free for the whole lifetime, and gives its offset. A gap that
  // lies behind hundreds of others may be overlooked.
  std::uint64_t take(Lifetime lifetime, std::uint64_t bytes);

 private:
  // The end of each range, by its start. Ranges that touch are joined.
  using Ranges = std::map<std::uint64_t, std::uint64_t>;

  // A node of the tree: the bytes that are taken during a run of levels. Both sets leave out what
  // an ancestor holds throughout.
  struct Period {
    Ranges throughout;  // Taken at every level of the run.
    Ranges sometime;    // Taken at one or more of them.
  };

  // Calls visit(period, is_inside) for the longest periods inside the lifetime, and their parents.
  template <class Visit>
  void for_each_period(Lifetime lifetime, std::size_t index, Lifetime levels, const Visit& visit);

  Lifetime all_levels_;
  std::vector<Period> periods_;  // The tree, in pre-order.
};

}  // namespace tenon::core
