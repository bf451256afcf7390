// Files that are given in place of another.
#pragma once

#include <string_view>

#include "core/formats/file.hpp"

namespace tenon::core {

// Refuses what people often have in place of the file they meant, such as a Git LFS pointer.
// `wanted` is the likes of "an ONNX model".
void refuse_common_mistakes(const Extent& bytes, std::string_view wanted);

}  // namespace tenon::core
