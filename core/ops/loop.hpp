// Recording a loop's body once, however many times it runs.
#pragma once

#include <span>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// The ops between its construction and close() are the body. The trip number and the state live on
// the device and change in place, so every trip is the same nodes at the same addresses.
class RolledLoop {
 public:
  // Whether the recording can hold loops, and this one is too long to unroll or may become so.
  static bool suits(Size count);

  // `count` is at least 1.
  RolledLoop(Size count, std::span<const Tensor> initial_state, Device& device);

  // An int64 of rank 0 that counts from zero.
  const Tensor& trip() const { return trip_; }
  // Inside the body, the state at the start of a trip. Afterwards, the final one.
  const std::vector<Tensor>& state() const { return state_; }

  // Gives [count, ...], in which each trip puts its `value` at `position`.
  Tensor collect(const Tensor& value, const Tensor& position) const;

  // Whether these have the types and shapes of the state, as close() requires.
  bool can_carry(std::span<const Tensor> next_state) const;
  void close(std::span<const Tensor> next_state);

 private:
  Size count_;
  Tensor trip_;
  std::vector<Tensor> state_;
  std::size_t first_node_;
};

}  // namespace tenon::core
