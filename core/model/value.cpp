#include "core/model/value.hpp"

#include <cstring>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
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
  return std::memcmp(x.data(), x.data() + size, (x.numel() - 1) * size) == 0;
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

}  // namespace

Value Value::known(Tensor on_host) {
  on_host.storage->freeze();
  Value value;
  value.host_ = std::move(on_host);
  return value;
}

Value Value::computed(Tensor tensor) {
  Value value;
  value.placed_ = std::move(tensor);
  return value;
}

Value Value::sequence(Values items) {
  Value value;
  value.items_ = std::move(items);
  return value;
}

const Tensor& Value::tensor() const {
  if (items_) malformed("a sequence stands where a tensor must");
  return is_known() ? host_ : placed_;
}

const Tensor& Value::on(Device& device) {
  const Tensor& source = tensor();
  if (placed_.defined() && &placed_.device() == &device) return placed_;
  placed_ = is_known() ? place(source, device) : to(source, device);
  return placed_;
}

const Values& Value::items() const {
  if (!items_) malformed("a tensor stands where a sequence must");
  return *items_;
}

void Value::for_each_tensor(const std::function<void(Value&)>& visit) {
  if (!items_) return visit(*this);
  for (Value& item : *items_) {
    item.for_each_tensor(visit);
  }
}

}  // namespace tenon::core::onnx
