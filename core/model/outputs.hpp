// Handing a run's values to its caller.
#pragma once

#include <span>
#include <unordered_set>

#include "core/model/value.hpp"

namespace tenon::core::onnx {

// Gives row-major tensors on the device, each with a storage to itself. It copies only where
// needed.
class OutputSeparator {
 public:
  // No output will share a storage with these.
  OutputSeparator(std::span<const Tensor> others, Device& device);

  void avoid(const Tensor& other) { taken_.insert(other.storage.get()); }
  Tensor take(Value& value);

 private:
  Device& device_;
  std::unordered_set<const Storage*> taken_;
};

}  // namespace tenon::core::onnx
