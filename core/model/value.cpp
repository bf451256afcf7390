#include "core/model/value.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/model/shape_arithmetic.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::onnx {
namespace {

// Looking at more could page in a mapped weight.
constexpr int64_t kMostElementsToCompare = 4096;

// Elements are all equal if each equals the next.
bool is_uniform(const Tensor& x) {
  if (x.numel() == 0 || !is_contiguous(x) || x.numel() > kMostElementsToCompare) return false;
  const int64_t size = x.element_size();
  return std::memcmp(x.data(), x.data() + size, (x.numel().fixed() - 1) * size) == 0;
}

// A fill fuses into its users as an immediate, where a copy would have to be read from memory.
Tensor place(const Tensor& known, Device& device) {
  const Tensor distinct = without_repeats(known);
  const Tensor placed =
      is_uniform(distinct)
          ? full(distinct.shape, Scalar::load(distinct.data(), known.dtype), known.dtype, device)
          : to(distinct, device);
  return broadcast_to("model", placed, known.shape);
}

Tensor place_sizes(std::span<const Size> elements, const Tensor& like, Device& device) {
  std::vector<Tensor> parts;
  for (const Size element : elements)
    parts.push_back(as_tensor(element, device));
  const Tensor all = parts.size() == 1 ? parts.front() : stack(parts, 0);
  return to(reshape(all, like.shape), like.dtype);
}

std::optional<Size> as_size(const Scalar& number, DType dtype) {
  if (is_integer(dtype)) {
    return Size::can_hold(number.integer()) ? std::optional<Size>(number.integer()) : std::nullopt;
  }
  const double real = number.real();
  if (std::signbit(real) || real != std::floor(real) || real > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(real);
}

}  // namespace

bool holds_exactly(DType dtype, Size number) {
  switch (dtype) {
    case TENON_INT64: return true;
    case TENON_INT32: return number >= INT32_MIN && number <= INT32_MAX;
    case TENON_FLOAT32:
    case TENON_FLOAT64: return number >= 0 && number <= int64_t{1} << traits_of(dtype).digits;
    default: return false;
  }
}

Value Value::known(const Tensor& on_host) {
  on_host.storage->freeze();
  Value value;
  value.kind_ = Kind::known;
  value.host_ = fixed(on_host);
  return value;
}

Value Value::of_sizes(DType dtype, const Dims& shape, std::vector<Size> elements) {
  Value value;
  value.kind_ = Kind::symbolic;
  value.host_ = temporary(shape, dtype, host_device());
  value.elements_ = std::move(elements);
  if (std::ranges::any_of(value.elements_, &Size::is_symbolic)) return value;
  return value.evaluated(&Size::fixed);
}

Value Value::computed(Tensor tensor) {
  Value value;
  value.placed_ = std::move(tensor);
  return value;
}

Value Value::cache(const Tensor& buffer, int axis, Size length) {
  Value value = computed(buffer);
  value.placed_.shape[axis] = length;
  value.room_ = std::make_shared<Room>(Room{buffer, axis});
  return value;
}

Value Value::sequence(Values items) {
  Value value;
  value.kind_ = Kind::sequence;
  value.item_count_ = items.size();
  value.items_ = std::make_shared<Values>(std::move(items));
  return value;
}

const Tensor& Value::tensor() const {
  if (is_sequence()) malformed("a sequence stands where a tensor must");
  return is_computed() ? placed_ : host_;
}

const Tensor& Value::on(Device& device) {
  const Tensor& source = tensor();
  if (placed_.defined() && &placed_.device() == &device) return placed_;
  if (is_symbolic()) return placed_ = place_sizes(elements_, source, device);
  return placed_ = is_known() ? place(source, device) : to(source, device);
}

Value Value::unplaced() const {
  Value value = *this;
  value.placed_ = {};
  return value;
}

std::optional<std::vector<Size>> Value::as_sizes() const {
  if (is_symbolic()) return elements_;
  if (!is_known() || host_.numel() > kMaxHostElements || !holds_exactly(host_.dtype, 0)) {
    return std::nullopt;
  }
  const PauseRecording eagerly;
  const Tensor dense = contiguous(host_);
  std::vector<Size> elements;
  for (int64_t i = 0; i < dense.numel(); ++i) {
    const Scalar number = Scalar::load(dense.data() + i * dense.element_size(), dense.dtype);
    const std::optional<Size> element = as_size(number, dense.dtype);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

Value Value::evaluated(const std::function<int64_t(Size)>& value_of) const {
  std::vector<int64_t> numbers(elements_.size());
  std::ranges::transform(elements_, numbers.begin(), value_of);
  const PauseRecording eagerly;
  return known(to(from_host(numbers.data(), host_.shape, TENON_INT64, host_device()), host_.dtype));
}

std::optional<Tensor> Value::try_append(const Tensor& tail, int64_t axis) const {
  Room* const free = room();
  if (!free || tail.dtype != placed_.dtype || tail.rank() != placed_.rank()) return std::nullopt;
  const int dim = free->axis;
  if (axis != dim && axis != dim - tail.rank()) return std::nullopt;

  Tensor joined = placed_;
  joined.shape[dim] = tail.shape[dim];
  if (joined.shape != tail.shape) return std::nullopt;
  joined.shape[dim] += placed_.shape[dim];
  if (joined.shape[dim] > free->buffer.shape[dim]) return std::nullopt;

  free->is_taken = true;
  append_at(free->buffer, dim, as_tensor(placed_.shape[dim], tail.device()), tail);
  return joined;
}

std::span<const Value> Value::items() const {
  if (!is_sequence()) malformed("a tensor stands where a sequence must");
  return std::span(*items_).first(item_count_);
}

Value Value::with_item(const Value& last) const {
  if (last.is_sequence()) malformed("a sequence stands where a tensor must");
  const std::span<const Value> own = items();
  Value longer = own.size() == items_->size() ? *this : sequence({own.begin(), own.end()});
  longer.items_->push_back(last);
  ++longer.item_count_;
  return longer;
}

Value Value::map_tensors(const std::function<Value(const Value&)>& change) const {
  if (!is_sequence()) return change(*this);
  Values changed;
  changed.reserve(item_count_);
  for (const Value& item : items())
    changed.push_back(item.map_tensors(change));
  return sequence(std::move(changed));
}

}  // namespace tenon::core::onnx
