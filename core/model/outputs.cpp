#include "core/model/outputs.hpp"

#include "core/ops/copy.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::onnx {

OutputSeparator::OutputSeparator(std::span<const Tensor> others, Device& device) : device_(device) {
  for (const Tensor& other : others) {
    avoid(other);
  }
}

Tensor OutputSeparator::take(Value& value) {
  const Tensor& output = value.on(device_);
  const bool is_own = !output.storage->is_frozen() && is_contiguous(output) &&
                      covers_storage(output) && taken_.insert(output.storage.get()).second;
  return is_own ? output : clone(output);
}

}  // namespace tenon::core::onnx
