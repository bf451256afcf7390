// A model is a function that gets traced: into programs of its own, or into the capture that its
// caller has open.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/formats/onnx/weights_files.hpp"
#include "core/model/executor.hpp"
#include "core/model/inputs.hpp"

namespace tenon::core::onnx {

// Thread-safe.
class Model {
 public:
  struct Options {
    Device& device;
    Precision precision;
    std::size_t max_plans;  // 0 for a bound in bytes.
    // If set, changes the checked network before it is run, as generation does to add its sampler.
    std::function<void(Network&)> edit;
  };

  Model(const ModelProto& proto, WeightsFiles& files, const Options& options);

  const Network& network() const { return loaded_.network; }
  Device& device() const { return loaded_.device; }
  const LoadedModel& loaded() const { return loaded_; }
  PlanCache& plans() const { return *plans_; }

  // The outputs are row-major, and each has a new storage to itself.
  std::vector<Tensor> run(std::span<const GivenInput> given);

 private:
  Values record(std::span<const Tensor> inputs) const;
  Values execute(std::span<const Tensor> inputs);

  const LoadedModel loaded_;
  const std::shared_ptr<PlanCache> plans_;
};

}  // namespace tenon::core::onnx
