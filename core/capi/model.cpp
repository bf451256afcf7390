// <tenon/c/model.h>: loading and running.
#include <tenon/c/model.h>

#include <memory>
#include <vector>

#include "core/capi/model_support.hpp"
#include "core/model/info.hpp"
#include "core/runtime/range.hpp"

using namespace tenon::core;

namespace {

std::string_view bytes_from_c(const void* data, std::size_t size) {
  return {static_cast<const char*>(size > 0 ? required(data, "the data") : data), size};
}

std::shared_ptr<onnx::Model> load(const Extent& bytes, onnx::WeightsFiles files,
                                  const tenon_model_options* given) {
  const Range range("model load");
  const tenon_model_options options = given ? sized_from_c("load", *given) : tenon_model_options{};
  for (std::size_t i = 0; i < options.weights_file_count; ++i) {
    const tenon_weights_file& file = required(options.weights_files, "the weights files")[i];
    files.supply(required(file.location, "a location"), bytes_from_c(file.data, file.bytes));
  }
  const onnx::Model::Options settings{device_or_host(options.device),
                                      precision_from_c(options.precision), options.max_plans};
  return std::make_shared<onnx::Model>(onnx::parse_model(bytes), files, settings);
}

}  // namespace

tenon_status tenon_model_load(const char* path, const tenon_model_options* options,
                              tenon_model** model) {
  return produce_handle(model, [&] {
    return parse_file(required(path, "the path"), [&](const Extent& bytes) {
      return load(bytes, onnx::WeightsFiles::beside(path), options);
    });
  });
}

tenon_status tenon_model_from_bytes(const void* data, size_t bytes,
                                    const tenon_model_options* options, tenon_model** model) {
  return produce_handle(model, [&] {
    return about("the model's bytes",
                 [&] { return load(Extent(bytes_from_c(data, bytes)), {}, options); });
  });
}

tenon_status tenon_model_retain(const tenon_model* model, tenon_model** copy) {
  return retain(model, copy);
}

void tenon_model_release(tenon_model* model) {
  release(model);
}

tenon_status tenon_model_device(const tenon_model* model, tenon_device** device) {
  return produce(device, [&] { return to_c(model_from_c(model).device()); });
}

tenon_status tenon_model_run(const tenon_model* model, const tenon_named_tensor* inputs,
                             size_t input_count, tenon_tensor** outputs, size_t output_count) {
  return guarded([&] {
    onnx::Model& loaded = model_from_c(model);
    const std::size_t expected = loaded.network().outputs.size();
    if (output_count != expected) {
      reject("run", "the model has ", expected, " outputs, not ", output_count);
    }
    if (output_count > 0) required(outputs, "the list of outputs");
    store_handles(loaded.run(named_from_c(inputs, input_count)), outputs);
  });
}

tenon_status tenon_model_plan_counts(const tenon_model* model, tenon_plan_counts* counts) {
  return produce(counts, [&] { return model_from_c(model).plans().counts(); });
}

tenon_status tenon_model_get_info(const tenon_model* model, tenon_model_info** info) {
  return produce(info, [&] { return new onnx::ModelInfo(model_from_c(model).network()); });
}

tenon_status tenon_model_inspect(const char* path, tenon_model_info** info) {
  return produce(info, [&] {
    return parse_file(required(path, "the path"), [](const Extent& bytes) {
      return new onnx::ModelInfo(onnx::Network(onnx::parse_model(bytes)));
    });
  });
}

void tenon_model_info_release(tenon_model_info* info) {
  delete static_cast<onnx::ModelInfo*>(info);
}
