// A tensor of a model, or a sequence of them, during one run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

class Value;
using Values = std::vector<Value>;

// The buffer whose first positions along `axis` a carried cache is. The rest is free to append to.
struct Room {
  Tensor buffer;
  int axis;
  bool is_taken = false;
};

class Value {
 public:
  Value() = default;

  // A weight, or a result of shape arithmetic: a CPU tensor, which this freezes.
  static Value known(const Tensor& on_host);
  // Whole numbers, in row-major order. The value is symbolic if any of them is, and otherwise
  // known.
  static Value of_sizes(DType dtype, const Dims& shape, std::vector<Size> elements);
  // A tensor whose elements are no part of a plan, and may not be there until a replay.
  static Value computed(Tensor tensor);
  // A computed tensor that can grow in place.
  static Value cache(const Tensor& buffer, int axis, Size length);
  static Value sequence(Values items);

  bool is_known() const { return kind_ == Kind::known; }
  bool is_symbolic() const { return kind_ == Kind::symbolic; }
  bool is_computed() const { return kind_ == Kind::computed; }
  bool is_sequence() const { return kind_ == Kind::sequence; }

  // Wherever it happens to be; that of a symbolic value has no elements. This and on() refuse a
  // sequence.
  const Tensor& tensor() const;
  // Moves it, the first time. The optimiser folds the move of a known value.
  const Tensor& on(Device& device);
  // A known or symbolic value without its copy on the device, which belongs to one recording.
  Value unplaced() const;

  // The elements of a symbolic value, or of a small known one if sizes can stand for them exactly.
  std::optional<std::vector<Size>> as_sizes() const;
  // The known value that a symbolic one is, given the value of each size.
  Value evaluated(const std::function<int64_t(Size)>& value_of) const;

  // Null unless it is a cache that nothing has been appended to.
  Room* room() const { return room_ && !room_->is_taken ? room_.get() : nullptr; }
  // The value with `tail` after it, if that fits in its room. The value itself stays as it was.
  std::optional<Tensor> try_append(const Tensor& tail, int64_t axis) const;

  // These refuse a tensor. Adding an item takes constant time, unless one was added before.
  std::span<const Value> items() const;
  Value with_item(const Value& last) const;

  // The result of `change` on the value itself, or on each item of a sequence.
  Value map_tensors(const std::function<Value(const Value&)>& change) const;

 private:
  enum class Kind { known, symbolic, computed, sequence };

  Kind kind_ = Kind::computed;
  Tensor host_;
  Tensor placed_;
  std::vector<Size> elements_;
  std::shared_ptr<Room> room_;
  // A sequence is the start of a list that longer sequences may share.
  std::shared_ptr<Values> items_;
  std::size_t item_count_ = 0;
};

// Whether the type holds this whole number exactly. Floats must not be negative, since arithmetic
// on sizes would lose the sign of a zero.
bool holds_exactly(DType dtype, Size number);

}  // namespace tenon::core::onnx
