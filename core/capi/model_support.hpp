// What the C functions of models, runners and language models share.
#pragma once

#include <tenon/c/model.h>

#include <memory>
#include <vector>

#include "core/capi/support.hpp"
#include "core/model/model.hpp"

struct tenon_model : tenon::core::Handle<std::shared_ptr<tenon::core::onnx::Model>> {};

namespace tenon::core {

inline Precision precision_from_c(tenon_precision precision) {
  switch (precision) {
    case TENON_PRECISION_MODEL: return Precision::exact;
    case TENON_PRECISION_TF32: return Precision::tf32;
    case TENON_PRECISION_F16: return Precision::float16;
    case TENON_PRECISION_BF16: return Precision::bfloat16;
    default: reject("load", precision, " is no precision");
  }
}

inline onnx::Model& model_from_c(const tenon_model* model) {
  return *required(model, "the model")->value;
}

inline std::vector<onnx::GivenInput> named_from_c(const tenon_named_tensor* list,
                                                  std::size_t count) {
  std::vector<onnx::GivenInput> given;
  given.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const tenon_named_tensor& entry = required(list, "the list of tensors")[i];
    given.push_back({.tensor = optional_from_c(entry.tensor)});
    if (entry.name) given.back().name = entry.name;
  }
  return given;
}

}  // namespace tenon::core
