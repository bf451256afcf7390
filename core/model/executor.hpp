// Running a model outside a capture, as a series of cached schedules. Most models are one. Where a
// shape or a branch depends on the data, a schedule ends and the host looks at what it gave.
#pragma once

#include "core/model/interpreter.hpp"
#include "core/model/schedule_cache.hpp"

namespace tenon::core::onnx {

// Thread-safe.
class Executor {
 public:
  Executor(const LoadedModel& model, std::size_t max_plans);

  // The environment holds the model's inputs.
  Values run(Environment environment);

  tenon_plan_counts plan_counts() const { return cache_->counts(); }

 private:
  // The environment holds the block's inputs and outer values.
  Values run_block(Runner& runner, const Block& block, Environment environment);
  void run_eagerly(Runner& runner, const Step& step, Environment& environment);
  std::shared_ptr<const Schedule> schedule_for(const Block& block, std::size_t position,
                                               Environment& environment);

  const LoadedModel& model_;
  const std::shared_ptr<ScheduleCache> cache_;
};

}  // namespace tenon::core::onnx
