// A model's captured graphs, kept between runs.
#pragma once

#include <tenon/c/model.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/graph/graph.hpp"
#include "core/model/interpreter.hpp"

namespace tenon::core::onnx {

// The types and shapes of the values that a plan starts from, and the elements of those known.
using PlanKey = std::vector<int64_t>;

// A graph for as many of a block's steps, from `start` on, as can be recorded together: all of
// them, unless a shape or a branch depends on the data. One run uses it at a time.
struct CachedPlan {
  const Step* start;
  PlanKey key;
  std::size_t step_count = 0;
  std::shared_ptr<Graph> graph;
  // One for each computed tensor that it starts from; undefined for those that it does not read.
  std::vector<Tensor> inputs;
  Environment results;
  std::shared_ptr<Stream> last_stream;
};

// A run takes its plan out and puts it back, so concurrent runs of one shape each end up with a
// plan of their own. Thread-safe.
class PlanCache final : public Cache {
 public:
  // It keeps `capacity` plans for each step that some start from.
  explicit PlanCache(std::size_t capacity) : capacity_(capacity) {}

  std::optional<CachedPlan> take(const Step* start, const PlanKey& key);

  // Drops the plan that has waited longest, if there is no room.
  void put(CachedPlan plan);

  // The executable of a plan that was dropped, for a new plan to update. Null if there is none.
  SpareExecutable take_spare(const Step* start);

  // Drops every plan, but not the weights that were prepared for the latest.
  void trim() override;

  tenon_plan_counts counts() const;

 private:
  struct Shelf {
    std::list<CachedPlan> plans;  // The latest first.
    // A new executable is made only while this is empty, so it never outnumbers concurrent runs.
    std::vector<SpareExecutable> spares;
    // Of the latest plan, from a trim until there is another.
    std::vector<std::shared_ptr<Storage>> constants;
  };

  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::map<const Step*, Shelf> shelves_;
  tenon_plan_counts counts_{};
};

}  // namespace tenon::core::onnx
