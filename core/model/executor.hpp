// One run of a model outside a capture, as a series of segments. Most models are one. Where a shape
// or a branch depends on the data, a segment ends and the host looks at what it gave.
#pragma once

#include <utility>

#include "core/model/plan_cache.hpp"

namespace tenon::core::onnx {

class Executor {
 public:
  Executor(const LoadedModel& model, PlanCache& plans, Launcher& launcher, RunControl control = {},
           Targets targets = {})
      : model_(model),
        plans_(plans),
        launcher_(launcher),
        control_(control),
        targets_(std::move(targets)) {}

  // The environment holds the model's inputs.
  Values run(Environment environment);

 private:
  // The environment holds the block's inputs and outer values.
  Values run_block(const Block& block, Environment environment);
  void run_eagerly(const Step& step, Environment& environment);
  std::shared_ptr<const ScheduledSegment> plan_for(const Block& block, std::size_t position,
                                                   const Environment& environment);
  std::shared_ptr<const ScheduledSegment> try_schedule(
      const std::shared_ptr<const Segment>& segment, const Signature& signature);

  const LoadedModel& model_;
  PlanCache& plans_;
  Launcher& launcher_;
  RunControl control_;
  Targets targets_;
};

}  // namespace tenon::core::onnx
