// A stretch of a model's steps, traced into a program.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/graph/launcher.hpp"
#include "core/model/signature.hpp"

namespace tenon::core::onnx {

// Tensors that a run may write values to, if their types and shapes turn out to suit.
using Targets = std::map<ValueId, Tensor>;

// Covers as many of a block's steps as can be recorded together: all that are left, unless a shape
// or a branch depends on the data. It never changes, so any number of runs may share it.
class Segment {
 public:
  // Of the computed values in the environment, it uses only the shapes and types.
  Segment(const LoadedModel& model, const Block& block, std::size_t position,
          const Environment& environment, Pattern pattern);

  const Pattern& pattern() const { return pattern_; }
  const std::shared_ptr<const Program>& program() const { return program_; }
  // Zero if the first step cannot be recorded.
  std::size_t step_count() const { return step_count_; }

  // Reads its inputs from the environment, and adds the values that later steps need.
  void run(const Schedule& schedule, Launcher& launcher, const RunControl& control,
           const Targets& targets, Environment& environment) const;

 private:
  // What the model has at each port of the program.
  struct Binding {
    ValueId value;
    bool is_cache = false;
    bool appends = false;
  };

  class Tracer;

  Tensor port_tensor(std::size_t port, const Schedule& schedule, const Targets& targets,
                     const Environment& environment) const;
  Value real_result(const Value& traced, const SizeValues& sizes,
                    std::span<const Tensor> ports) const;

  Pattern pattern_;
  std::size_t step_count_ = 0;
  std::shared_ptr<const Program> program_;
  std::vector<Binding> bindings_;
  Environment results_;  // Each computed tensor is a whole port, or a view of a cache.
};

}  // namespace tenon::core::onnx
