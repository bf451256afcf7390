// ONNX's tensors and element types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/formats/onnx/weights_files.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// A value of TensorProto.DataType.
struct ElementType {
  int64_t code = 0;

  // TENON_DTYPE_NONE for a type that Tenon lacks.
  DType dtype() const;
  // The same, but refuses such a type.
  DType supported() const;
  std::string name() const;

  // 2 or 4 for the integers that share a byte, and otherwise 0.
  int packed_bits() const;
  // The type that a weight is held in: a byte for each packed integer, and otherwise dtype().
  DType held_as() const;
};

// A tensor whose elements have not been read. It points into the bytes that it was parsed from.
struct TensorProto {
  std::string name;
  ElementType type;
  std::vector<int64_t> shape;
  std::optional<std::string> location;  // Of its weights file, if its elements are external.
  Extent message;
};

TensorProto parse_tensor(const Extent& message);

// A CPU tensor with the elements, whether they are raw, typed or in another file.
Tensor decode(const TensorProto& proto, WeightsFiles& files);

// The same for all of a model's tensors, which are frozen and kept as WeightStore describes. Packed
// integers are widened to bytes.
std::vector<Tensor> decode_weights(std::span<const TensorProto> protos, WeightsFiles& files);

// The elements of a tensor of strings, in row-major order.
std::vector<std::string> decode_strings(const TensorProto& proto);

}  // namespace tenon::core::onnx
