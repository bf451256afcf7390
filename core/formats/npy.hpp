// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "core/formats/file.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Versions 1 to 3, in either order of dimensions and of bytes. The tensor is row-major.
Tensor parse_npy(Extent bytes);

// The format has no bfloat16, which is therefore widened to float32.
void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace tenon::core
