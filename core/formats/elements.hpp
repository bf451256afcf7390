// A tensor's elements as files hold them: row-major, little-endian and at any alignment.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/formats/file.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

static_assert(std::endian::native == std::endian::little);

// Refuses sizes that are negative, or so large that this would overflow.
std::uint64_t byte_count(const Shape& shape, DType dtype);

// Refuses any other number of bytes than that.
void check_byte_count(std::uint64_t bytes, const Shape& shape, DType dtype);

// A CPU tensor with a copy of the bytes, which must be exactly as many as it needs.
Tensor from_bytes(const Extent& bytes, const Shape& shape, DType dtype);

// Waits for the tensor, and converts it to `dtype`.
std::string to_bytes(std::string_view op, const Tensor& tensor, DType dtype);

}  // namespace tenon::core
