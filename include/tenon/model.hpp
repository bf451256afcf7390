// Loading and running ONNX models.
#pragma once

#include <tenon/c/model.h>
#include <tenon/detail/handle.hpp>
#include <tenon/device.hpp>
#include <tenon/io.hpp>
#include <tenon/model_info.hpp>
#include <tenon/tensor.hpp>

#include <initializer_list>
#include <string>
#include <vector>

namespace tenon {

// What a model's float32 work is done in. Its inputs and outputs keep their types.
enum class Precision : tenon_precision {
  model = TENON_PRECISION_MODEL,
  tf32 = TENON_PRECISION_TF32,
  f16 = TENON_PRECISION_F16,
  bf16 = TENON_PRECISION_BF16,
};

// The contents of a file that a model keeps weights in, under the name that the model gives it.
struct WeightsFile {
  std::string location;
  const void* data;
  std::size_t bytes;
};

// Model(path, device), Model(path, {device, Precision::f16}).
struct ModelOptions {
  ModelOptions(Device device = {}, Precision precision = Precision::model)
      : device(device), precision(precision) {}

  Device device;
  Precision precision;
  // How many plans to keep between runs; 0 for the default.
  std::size_t max_plans = 0;
  // Used in place of the files on disk.
  std::vector<WeightsFile> weights_files;
};

using PlanCounts = tenon_plan_counts;

namespace detail {

inline std::vector<tenon_named_tensor> list_of(const std::vector<Tensor>& by_position) {
  std::vector<tenon_named_tensor> list;
  list.reserve(by_position.size());
  for (const Tensor& tensor : by_position) {
    list.push_back({nullptr, tensor.handle()});
  }
  return list;
}

// Calls a function whose last two arguments receive `count` tensors.
template <class Function, class... Arguments>
std::vector<Tensor> call_for_tensors(std::size_t count, Function function,
                                     const Arguments&... arguments) {
  std::vector<tenon_tensor*> handles(count);
  std::vector<Tensor> results;
  results.reserve(count);
  check(function(arguments..., handles.data(), count));
  for (tenon_tensor* result : handles) {
    results.emplace_back(result);
  }
  return results;
}

}  // namespace detail

// A function from tensors to tensors, on one device. Any number of threads may run it at once.
class Model {
 public:
  Model() = default;
  // Takes over a handle of the C API's.
  explicit Model(tenon_model* owned)
      : handle_(owned),
        info_(detail::take_info(detail::call<tenon_model_info*>(tenon_model_get_info, owned))) {}
  // Everything is copied: the files may change or go after the call.
  explicit Model(const std::string& path, const ModelOptions& options = {})
      : Model(load(options, tenon_model_load, path.c_str())) {}

  // Everything is copied: no buffer is needed after the call.
  static Model from_bytes(const void* data, Integer bytes, const ModelOptions& options = {}) {
    return Model(load(options, tenon_model_from_bytes, data, static_cast<std::size_t>(bytes)));
  }

  // Describes a model without reading its weights, even one that cannot be loaded.
  static ModelInfo inspect(const std::string& path) {
    return detail::take_info(detail::call<tenon_model_info*>(tenon_model_inspect, path.c_str()));
  }

  const ModelInfo& info() const noexcept { return info_; }
  const std::vector<Port>& inputs() const noexcept { return info_.inputs; }
  const std::vector<Port>& outputs() const noexcept { return info_.outputs; }
  Device device() const {
    return Device::from_handle(detail::call<tenon_device*>(tenon_model_device, handle()));
  }

  // Takes inputs on the model's device or the CPU, and gives new tensors on the model's device.
  // During a capture, adds the run to it.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const {
    return run_list(detail::list_of(inputs));
  }
  std::vector<Tensor> run(const NamedTensors& inputs) const {
    return run_list(detail::list_of(inputs));
  }
  // These two tell run({x, y}) from run({{"x", x}, {"y", y}}).
  std::vector<Tensor> run(std::initializer_list<Tensor> inputs) const {
    return run(std::vector<Tensor>(inputs));
  }
  std::vector<Tensor> run(std::initializer_list<NamedTensors::value_type> inputs) const {
    return run(NamedTensors(inputs));
  }

  // The same, with the outputs under their names.
  NamedTensors run_named(const NamedTensors& inputs) const {
    const std::vector<Tensor> results = run(inputs);
    NamedTensors named;
    for (std::size_t i = 0; i < results.size(); ++i) {
      named[outputs()[i].name] = results[i];
    }
    return named;
  }

  PlanCounts plan_counts() const {
    return detail::call<PlanCounts>(tenon_model_plan_counts, handle());
  }

  tenon_model* handle() const noexcept { return handle_.get(); }

 private:
  template <class Function, class... Source>
  static tenon_model* load(const ModelOptions& options, Function function, Source... source) {
    std::vector<tenon_weights_file> files;
    files.reserve(options.weights_files.size());
    for (const WeightsFile& file : options.weights_files) {
      files.push_back({file.location.c_str(), file.data, file.bytes});
    }
    const tenon_model_options settings{sizeof(settings),
                                       static_cast<tenon_precision>(options.precision),
                                       options.device.handle(),
                                       options.max_plans,
                                       files.data(),
                                       files.size()};
    return detail::call<tenon_model*>(function, source..., &settings);
  }

  std::vector<Tensor> run_list(const std::vector<tenon_named_tensor>& inputs) const {
    return detail::call_for_tensors(outputs().size(), tenon_model_run, handle(), inputs.data(),
                                    inputs.size());
  }

  detail::Handle<tenon_model, tenon_model_retain, tenon_model_release> handle_;
  ModelInfo info_;
};

}  // namespace tenon
