#include "core/formats/elements.hpp"

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {

std::uint64_t byte_count(const Shape& shape, DType dtype) {
  try {
    check_shape(dtype_name(dtype), shape);
  } catch (const Error& error) {
    malformed(error.what());
  }
  return shape.product().fixed() * dtype_size(dtype);
}

void check_byte_count(std::uint64_t bytes, const Shape& shape, DType dtype) {
  const std::uint64_t needed = byte_count(shape, dtype);
  if (bytes == needed) return;
  malformed(dtype_name(dtype), shape, " takes ", needed, " bytes, but there are ", bytes,
            bytes < needed ? ": the data is cut off" : "");
}

Tensor from_bytes(const Extent& bytes, const Shape& shape, DType dtype) {
  check_byte_count(bytes.size(), shape, dtype);
  const PauseRecording eagerly;
  Tensor result = empty(shape, dtype, host_device());
  bytes.read({result.data(), bytes.size()});
  return result;
}

std::string to_bytes(std::string_view op, const Tensor& tensor, DType dtype) {
  std::string bytes(byte_count(tensor.shape, dtype), '\0');
  read(op, tensor, dtype, bytes.data());
  return bytes;
}

}  // namespace tenon::core
