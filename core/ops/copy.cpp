#include "core/ops/copy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/node/expression.hpp"
#include "core/node/recording.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

void copy_on_device(const Tensor& target, const Tensor& source) {
  ProgramBuilder builder;
  Expression value = builder.load(source);
  // Rounding that was asked for has to survive fusion.
  if (is_half(target.dtype) && source.dtype != target.dtype) value = narrow(value, target.dtype);
  dispatch(builder.finish("copy", value, target));
}

// Everything from the view's first element to its last.
Tensor flat_span(const Tensor& x) {
  const ByteRange range = byte_range(x);
  return {x.storage, x.dtype, {(range.end - range.begin) / x.element_size()}, {1}, x.offset};
}

// The two have the same type, shape and strides.
void transfer(const Tensor& target, const Tensor& source, bool non_blocking) {
  const bool to_host = target.device().is_host();
  const bool is_pinned = (to_host ? target : source).storage->is_pinned();
  const Transfer params{.direction = {to_host}, .blocking = !(non_blocking && is_pinned)};
  dispatch({"copy", params, {fixed(flat_span(source))}, {fixed(flat_span(target))}});
}

bool same_layout(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && same_strides(a.shape, a.strides, b.strides);
}

// Here and on the way back, it is the device that converts and rearranges.
void upload(const Tensor& target, const Tensor& source, bool non_blocking) {
  // A recorded transfer lands in a temporary, so that one of constants can be folded.
  const bool is_eager = !current_recording();
  if (is_eager && is_dense(target) && same_layout(target, source)) {
    return transfer(target, source, non_blocking);
  }
  Tensor distinct = without_repeats(source);
  if (is_eager && !is_dense(distinct)) distinct = clone(distinct);
  const Tensor staged =
      empty_strided(distinct.shape, distinct.strides, distinct.dtype, target.device());
  transfer(staged, distinct, non_blocking);
  copy_on_device(target, broadcast_to("copy", staged, target.shape));
}

void download(const Tensor& target, const Tensor& source, bool non_blocking) {
  if (!is_dense(target)) return copy_on_device(target, to(source, target.device()));
  if (same_layout(target, source)) return transfer(target, source, non_blocking);

  if (!current_recording()) source.storage->order_after_users(*current_stream(source.device()));
  const Tensor staged = empty_strided(target.shape, target.strides, target.dtype, source.device());
  copy_on_device(staged, source);
  transfer(target, staged, non_blocking);
}

template <class T>
std::vector<T> read_all(std::string_view op, const Tensor& x, DType dtype) {
  std::vector<T> values(x.numel().fixed());
  read(op, x, dtype, values.data());
  return values;
}

}  // namespace

bool try_small_host_copy(const Tensor& target, const Tensor& source) {
  constexpr int64_t kMostBytes = 512;
  if (current_recording() || is_differentiating()) return false;
  const Size bytes = target.numel() * target.element_size();
  const auto is_plain = [](const Tensor& x) {
    return x.device().is_host() && x.storage->state() == Storage::State::ready && is_contiguous(x);
  };
  if (bytes == 0 || bytes > kMostBytes) return false;
  if (target.dtype != source.dtype || target.shape != source.shape) return false;
  if (!is_plain(target) || !is_plain(source)) return false;

  const std::shared_ptr<Stream>& stream = current_stream(target.device());
  target.storage->use_on(stream);
  source.storage->use_on(stream);
  std::memmove(target.data(), source.data(), bytes.fixed());
  return true;
}

void copy(const Tensor& target, const Tensor& source, bool non_blocking) {
  check_target("copy", target);
  if (try_small_host_copy(target, source)) return;
  const Tensor from = broadcast_to("copy", source, target.shape);
  if (target.numel() == 0 || same_view(target, from)) return;

  if (&target.device() == &from.device()) return copy_on_device(target, apart_from(target, from));
  if (from.device().is_host()) return upload(target, from, non_blocking);
  if (target.device().is_host()) return download(target, from, non_blocking);
  copy(target, to(source, host_device()));
}

void fill(const Tensor& target, const Scalar& value) {
  check_target("fill", target);
  ProgramBuilder builder;
  const Scalar exact = value.converted("fill", target.dtype);
  dispatch(builder.finish("fill", builder.constant(exact, widened(target.dtype)), target));
}

Tensor apart_from(const Tensor& target, const Tensor& source) {
  if (!may_overlap(target, source)) return source;
  return broadcast_to("copy", clone(without_repeats(source)), source.shape);
}

Tensor clone(const Tensor& x) {
  Tensor result = empty_like(x);
  copy_on_device(result, x);
  return result;
}

Tensor stop_gradient(const Tensor& x) {
  Tensor result = empty_like(x);
  Node node = conversion("stop_gradient", result, x);
  node.stops_gradient = true;
  dispatch(std::move(node));
  return result;
}

Tensor contiguous(const Tensor& x) {
  return is_contiguous(x) ? x : clone(x);
}

Tensor to(const Tensor& x, DType dtype) {
  return to(x, dtype, x.device());
}

Tensor to(const Tensor& x, Device& device) {
  return to(x, x.dtype, device);
}

Tensor to(const Tensor& x, DType dtype, Device& device) {
  if (x.dtype == dtype && &x.device() == &device) return x;
  check_dtype("to", dtype);
  Tensor result = empty(x.shape, dtype, device);
  copy(result, x);
  return result;
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Shape sizes = infer_shape("reshape", x, shape);
  if (auto result = try_view(x, sizes)) return *result;
  return view(clone(x), sizes);
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  if (x.rank() == 0) return flatten(unsqueeze(x, 0), first, last);
  const int begin = wrap_dim("flatten", first, x.rank());
  const int end = wrap_dim("flatten", last, x.rank()) + 1;
  if (begin >= end) reject("flatten", "dimension ", first, " comes after dimension ", last);
  const Size merged = x.shape.slice(begin, end).product();
  return reshape(x, x.shape.slice(0, begin) + Shape{merged} + x.shape.slice(end));
}

Tensor as_new_tensor(const Tensor& result, std::span<const Tensor> inputs) {
  const bool is_shared = std::ranges::count(inputs, result.storage, &Tensor::storage) > 0;
  return is_shared ? clone(result) : contiguous(result);
}

Tensor along(const Tensor& vector, int dim, int rank) {
  Shape shape = Shape::filled(rank, 1);
  shape[wrap_dim("axis", dim, rank)] = vector.numel();
  return reshape(vector, shape);
}

void read(std::string_view op, const Tensor& x, DType dtype, void* data) {
  forbid_during_capture(op);
  x.storage->require_ready(op);
  copy(from_blob(data, x.shape, {}, dtype, host_device(), {}), x);
}

std::vector<int64_t> read_integers(std::string_view op, const Tensor& x) {
  return read_all<int64_t>(op, x, TENON_INT64);
}

std::vector<double> read_reals(std::string_view op, const Tensor& x) {
  return read_all<double>(op, x, TENON_FLOAT64);
}

Scalar item(std::string_view op, const Tensor& x) {
  if (x.numel() != 1) reject(op, "needs exactly one element, but ", x, " has ", x.numel());
  alignas(8) std::array<std::byte, 8> element;
  read(op, x, x.dtype, element.data());
  return Scalar::load(element.data(), x.dtype);
}

}  // namespace tenon::core
