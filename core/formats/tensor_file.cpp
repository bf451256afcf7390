#include "core/formats/tensor_file.hpp"

#include "core/formats/file.hpp"
#include "core/formats/mistakes.hpp"
#include "core/formats/npy.hpp"
#include "core/formats/onnx/tensor_proto.hpp"
#include "core/formats/safetensors.hpp"

namespace tenon::core {
namespace {

Tensor only_tensor(const std::vector<NamedTensor>& tensors) {
  if (tensors.size() != 1) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "this holds ", tensors.size(), " tensors, not one");
  }
  return tensors.front().tensor;
}

}  // namespace

Tensor load_tensor(const std::string& path) {
  return parse_file(path, [&](const Extent& bytes) {
    if (path.ends_with(".safetensors")) return only_tensor(parse_safetensors(bytes));
    if (!path.ends_with(".pb")) return parse_npy(bytes);
    refuse_common_mistakes(bytes, "an ONNX tensor");
    onnx::WeightsFiles files = onnx::WeightsFiles::beside(path);
    return onnx::decode(onnx::parse_tensor(bytes), files);
  });
}

}  // namespace tenon::core
