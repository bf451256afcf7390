// The plan of a stretch of a model for one set of sizes, with no memory but its constants.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/graph/plan.hpp"
#include "core/model/interpreter.hpp"

namespace tenon::core::onnx {

// Covers as many of a block's steps as can be recorded together: all that are left, unless a shape
// or a branch depends on the data. Its inputs, outputs and temporaries are offsets into an arena
// that each runner supplies. It never changes, so any number of runs may share it.
class Schedule {
 public:
  // Of the computed values in the environment, it uses only the shapes and types.
  Schedule(const LoadedModel& model, const Block& block, std::size_t position,
           const Environment& environment);

  const Step* first_step() const { return first_step_; }
  // Zero if the first step cannot be recorded.
  std::size_t step_count() const { return step_count_; }

  // One for each computed tensor of the environment, in order; undefined for those that go unread.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  // The values that later steps need.
  const Environment& results() const { return results_; }
  // What it uses outside the arena: its constants, and the states of generators.
  const std::vector<std::shared_ptr<Storage>>& outside() const { return outside_; }

  std::uint64_t arena_bytes() const { return arena_bytes_; }

  // An input or a result, or the whole plan, with its place in an arena that is large enough.
  Tensor placed(Tensor tensor, const std::shared_ptr<Storage>& arena) const;
  Plan placed_plan(const std::shared_ptr<Storage>& arena) const;

 private:
  std::vector<Node> trace(const LoadedModel& model, const Block& block, std::size_t position,
                          Environment environment);
  void reserve(const Storage& storage);
  void lay_out();

  const Step* first_step_;
  std::size_t step_count_ = 0;
  std::vector<Tensor> inputs_;
  Environment results_;
  std::unordered_map<const Storage*, std::uint64_t> offsets_;
  std::uint64_t arena_bytes_ = 0;
  std::vector<std::shared_ptr<Storage>> outside_;
  Plan plan_;  // Last, since tracing fills in the others.
};

}  // namespace tenon::core::onnx
