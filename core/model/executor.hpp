// Running a model outside a capture, as a series of cached plans. Most models are one plan. Where a
// shape or a branch depends on the data, a plan ends and the host looks at what it gave.
#pragma once

#include "core/model/interpreter.hpp"
#include "core/model/plan_cache.hpp"

namespace tenon::core::onnx {

// Thread-safe.
class Executor {
 public:
  Executor(const LoadedModel& model, std::size_t max_plans);

  // The environment holds the block's inputs and outer values.
  Values run(const Block& block, Environment environment);

  tenon_plan_counts plan_counts() const { return plans_->counts(); }

 private:
  // Gives the number of steps that it has run, which is 0 if the first cannot be recorded.
  std::size_t run_planned(const Block& block, std::size_t position, Environment& environment);
  void run_eagerly(const Step& step, Environment& environment);

  void record(CachedPlan& plan, const Block& block, std::size_t position, Environment environment);
  void replay(CachedPlan& plan, Environment& environment) const;

  const LoadedModel& model_;
  const std::shared_ptr<PlanCache> plans_;
};

}  // namespace tenon::core::onnx
