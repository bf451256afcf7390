// .safetensors files: a JSON header, and then the elements of the tensors that it lists.
#pragma once

#include <string>
#include <vector>

#include "core/formats/file.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// In the order of their data.
std::vector<NamedTensor> parse_safetensors(Extent bytes);

void save_safetensors(const std::string& path, std::vector<NamedTensor> tensors);

}  // namespace tenon::core
