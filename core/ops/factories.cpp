#include "core/ops/factories.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/reduce.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// A checked tensor that still lacks its storage.
Tensor without_storage(std::string_view op, const Shape& shape, DType dtype) {
  check_dtype(op, dtype);
  check_shape(op, shape);
  return {nullptr, dtype, shape, row_major_strides(shape)};
}

void check_strides(std::string_view op, const Shape& shape, const Shape& strides) {
  if (strides.size() != shape.size()) {
    reject(op, "the strides ", strides, " do not match the shape ", shape);
  }
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (strides[dim] < 0) reject(op, "the strides ", strides, " include a negative one");
    const auto stride = static_cast<double>(strides[dim].hint());
    if (stride * static_cast<double>(shape[dim].hint()) > 0x1p56) {
      reject(op, "the strides ", strides, " reach too far: the limit is 2^56 elements");
    }
  }
}

Tensor borrowing(Tensor x, void* data, Device& device, std::function<void()> release) {
  x.storage = std::make_shared<Storage>(device, byte_range(x).end);
  x.storage->borrow(data, std::move(release));
  return x;
}

Tensor frozen_copy(const void* data, const Shape& shape, DType dtype) {
  const PauseRecording pause;
  Tensor literal = from_host(data, shape, dtype, host_device());
  literal.storage->freeze();
  return literal;
}

// The number of steps from `start` that stay short of `end`.
int64_t count_steps(const Scalar& start, const Scalar& end, const Scalar& step) {
  const auto exact = [](const Scalar& number) -> long double {
    return number.dtype() == TENON_INT64 ? static_cast<long double>(number.integer())
                                         : number.real();
  };
  if (step.real() == 0) reject("arange", "the step is zero");
  const auto steps = static_cast<double>((exact(end) - exact(start)) / exact(step));
  if (!(steps < 0x1p56)) {
    reject("arange", "cannot count from ", to_string(start), " to ", to_string(end),
           " in steps of ", to_string(step));
  }
  return steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
}

// Symbolic sizes become data as views of this constant table, so that no kernel needs to know them.
constexpr int64_t kTableLength = 1 << 14;

Tensor table_of_numbers(Device& device) {
  Recording* const recording = current_recording();
  if (!recording) return iota(kTableLength, device);
  if (!recording->number_table.defined()) recording->number_table = iota(kTableLength, device);
  return recording->number_table;
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype, Device& device) {
  Tensor result = without_storage("empty", shape, dtype);
  result.storage = new_storage(device, result.numel() * result.element_size());
  return result;
}

Tensor empty_strided(const Shape& shape, const Shape& strides, DType dtype, Device& device) {
  Tensor result = without_storage("empty", shape, dtype);
  check_strides("empty", shape, strides);
  result.strides = strides;
  result.storage = new_storage(device, byte_range(result).end);
  return result;
}

Tensor empty_pinned(const Shape& shape, DType dtype, Device& for_device) {
  Tensor result = without_storage("empty_pinned", shape, dtype);
  result.storage = std::make_shared<Storage>(host_device(), byte_range(result).end);
  result.storage->allocate_pinned(for_device);
  return result;
}

Tensor full(const Shape& shape, const Scalar& value, DType dtype, Device& device) {
  Tensor result = empty(shape, dtype, device);
  fill(result, value.converted("full", dtype));
  return result;
}

Tensor iota(Size count, Device& device) {
  const bool is_in_table = count.is_symbolic() && count >= 0 && count <= kTableLength;
  if (is_in_table) return narrow(table_of_numbers(device), 0, 0, count);
  return scan(TENON_COMBINE_SUM, full({count}, 1, TENON_INT64, device), 0) - 1;
}

Tensor count_from(Size first, Size count, Device& device) {
  const bool is_in_table = first.is_symbolic() && first >= 0 && count <= kTableLength - first;
  if (is_in_table) return narrow(table_of_numbers(device), 0, first, count);
  const Tensor numbers = iota(count, device);
  return !first.is_symbolic() && first == 0 ? numbers : numbers + as_tensor(first, device);
}

Tensor as_tensor(Size size, Device& device) {
  if (!size.is_symbolic()) return full({}, size.fixed(), TENON_INT64, device);
  if (size < 0) return -1 - as_tensor(-1 - size, device);
  if (size < kTableLength) return select(table_of_numbers(device), 0, size);
  return as_tensor(size / kTableLength, device) * kTableLength +
         as_tensor(size % kTableLength, device);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, DType dtype,
              Device& device) {
  const bool is_whole = start.kind() != TypeKind::floating && step.kind() != TypeKind::floating;
  const DType exact = is_whole ? TENON_INT64 : TENON_FLOAT64;
  return map("arange", {iota(count_steps(start, end, step), device)}, dtype, [&](Expressions in) {
    const Expression position = cast(in[0], exact);
    return position * position.constant(step) + position.constant(start);
  });
}

Tensor linspace(double start, double end, int64_t count, DType dtype, Device& device) {
  if (count < 0) reject("linspace", "the count ", count, " is negative");
  const auto last = static_cast<double>(std::max<int64_t>(count - 1, 1));
  const double step = (end - start) / last;
  return map("linspace", {iota(count, device)}, dtype, [&](Expressions in) {
    // Counting from the nearer end makes both ends exact.
    const Expression position = cast(in[0], TENON_FLOAT64);
    return choose(position < last / 2, start + position * step, end - (last - position) * step);
  });
}

Tensor eye(int64_t rows, int64_t columns, DType dtype, Device& device) {
  Tensor result = full({rows, columns}, 0, dtype, device);
  fill({result.storage, dtype, {std::min(rows, columns)}, {columns + 1}}, 1);
  return result;
}

Tensor from_host(const void* data, const Shape& shape, DType dtype, Device& device) {
  Tensor result = empty(shape, dtype, device);
  if (result.numel() == 0) return result;

  if (current_recording() && result.numel() == 1) {
    fill(result, Scalar::load(data, dtype));  // The optimiser can see this value.
  } else if (current_recording()) {
    copy(result, frozen_copy(data, shape, dtype));
  } else if (device.is_host()) {
    std::memcpy(result.data(), data, result.storage->bytes());
  } else {
    copy(result, borrowing(result, const_cast<void*>(data), host_device(), {}));
  }
  return result;
}

Tensor from_blob(void* data, const Shape& shape, const Shape& strides, DType dtype, Device& device,
                 std::function<void()> release) {
  Tensor result = without_storage("from_blob", shape, dtype);
  if (!strides.empty()) {
    check_strides("from_blob", shape, strides);
    result.strides = strides;
  }
  if (!data && result.numel() > 0) reject("from_blob", "the data of ", result, " is null");
  if (reinterpret_cast<std::uintptr_t>(data) % result.element_size() != 0) {
    reject("from_blob", "the data of ", result, " is not aligned to ", result.element_size(),
           " bytes");
  }
  return borrowing(result, data, device, std::move(release));
}

}  // namespace tenon::core
