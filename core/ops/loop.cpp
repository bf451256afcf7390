#include "core/ops/loop.hpp"

#include <algorithm>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {

bool RolledLoop::suits(Size count) {
  // Unrolled trips fuse with each other and need no counter, but each is planned.
  constexpr int64_t kMostTripsToUnroll = 32;
  const Recording* recording = current_recording();
  if (!recording || !recording->allows_repeats) return false;
  return count.is_symbolic() ? count > 0 : count > kMostTripsToUnroll;
}

RolledLoop::RolledLoop(Size count, std::span<const Tensor> initial_state, Device& device)
    : count_(count), trip_(full({}, 0, TENON_INT64, device)) {
  make_persistent(trip_);
  for (const Tensor& initial : initial_state)
    make_persistent(state_.emplace_back(clone(initial)));
  first_node_ = current_recording()->nodes.size();
}

Tensor RolledLoop::collect(const Tensor& value, const Tensor& position) const {
  Tensor all = empty(Shape{count_} + value.shape, value.dtype, value.device());
  make_persistent(all);
  const Size length = value.numel();
  append_at(view(all, {count_, length}), 0, position, reshape(value, {1, length}));
  return all;
}

bool RolledLoop::can_carry(std::span<const Tensor> next_state) const {
  return std::ranges::equal(state_, next_state, [](const Tensor& now, const Tensor& next) {
    return now.dtype == next.dtype && now.shape == next.shape;
  });
}

void RolledLoop::close(std::span<const Tensor> next_state) {
  // A part of the state may become another, so none changes until all have been read.
  std::vector<Tensor> next(next_state.begin(), next_state.end());
  for (std::size_t i = 0; i < next.size(); ++i) {
    const bool is_state = std::ranges::count(state_, next[i].storage, &Tensor::storage) > 0;
    if (is_state && !same_view(next[i], state_[i])) next[i] = clone(next[i]);
  }
  for (std::size_t i = 0; i < next.size(); ++i)
    copy(state_[i], next[i]);
  copy(trip_, trip_ + 1);

  Recording& recording = *current_recording();
  recording.repeats.push_back({first_node_, recording.nodes.size(), count_});
}

}  // namespace tenon::core
