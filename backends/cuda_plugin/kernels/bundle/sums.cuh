// The tasks of a bundle that add up terms: reductions, matrix products and scatter-adds.
#pragma once

#include "backends/cuda_plugin/kernels/bundle/place.cuh"
#include "backends/cuda_plugin/kernels/fault.hpp"

namespace tenon::cuda {

// The terms that fall to this thread: `count` of them, every `lanes`-th from its own on.
struct Share {
  __device__ Share(const Task& task, const Place& place)
      : lanes(1 << task.lane_bits),
        lane(threadIdx.x & (lanes - 1)),
        count(place.exists() ? (task.length - lane + lanes - 1) >> task.lane_bits : 0) {}

  int lanes, lane, count;
};

// One operand's elements for a thread's share of the terms.
template <class Element>
class Terms {
 public:
  __device__ Terms(const Element* line, int stride, const Share& share)
      : first_(line + share.lane * stride), stride_(share.lanes * stride), count_(share.count) {}

  __device__ int count() const { return count_; }
  __device__ Element operator[](int term) const { return first_[term * stride_]; }

  // Reads kCount terms, with zeros past the end. The loads are independent, so they overlap.
  template <int kCount>
  __device__ void read(int first, Element (&terms)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      terms[i] = 0;
      if (first + i < count_) terms[i] = (*this)[first + i];
    }
  }

 private:
  const Element* first_;
  int stride_, count_;
};

template <class T>
__device__ T add_terms(const Terms<T>& x) {
  constexpr int kInFlight = 16;
  T totals[2] = {};
#pragma unroll 1
  for (int first = 0; first < x.count(); first += kInFlight) {
    T terms[kInFlight];
    x.read(first, terms);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      totals[i % 2] += terms[i];
    }
  }
  return totals[0] + totals[1];
}

template <class T>
__device__ T add_products(const Terms<T>& a, const Terms<T>& b) {
  constexpr int kInFlight = 8;
  T total = 0;
#pragma unroll 1
  for (int first = 0; first < a.count(); first += kInFlight) {
    T left[kInFlight], right[kInFlight];
    a.read(first, left);
    b.read(first, right);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      total = fma(left[i], right[i], total);
    }
  }
  return total;
}

// The identity of addition: unlike +0, it keeps the sign of any zero that it is added to.
inline constexpr float kNothing = -0.0F;

// A mask with a bit for each of the thread's indices that names `position`. Indices that are out of
// range are reported, and never match.
__device__ inline uint32_t find_hits(const Terms<int64_t>& all_indices, int position,
                                     const Task& task, Fault* fault) {
  const int size = task.positions.value;
  static_assert(kMostTermsPerThread <= 32);
  constexpr int kInFlight = 12;
  uint32_t hits = 0;
  bool has_stray = false;
#pragma unroll 1
  for (int first = 0; first < all_indices.count(); first += kInFlight) {
    int64_t indices[kInFlight];
    all_indices.read(first, indices);
    uint32_t new_hits = 0;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int low = static_cast<int>(indices[i]);
      has_stray |= static_cast<uint64_t>(indices[i]) + size >= 2U * size;
      if (low == position || low == position - size) new_hits |= 1U << i;
    }
    hits |= new_hits << first;
  }
#pragma unroll 1
  for (int term = 0; has_stray && term < all_indices.count(); ++term) {
    if (checked_position(all_indices[term], size, task.label, fault) < 0) hits &= ~(1U << term);
  }
  return hits & static_cast<uint32_t>((uint64_t{1} << all_indices.count()) - 1);
}

template <class T>
__device__ T add_updates(const Terms<T>& updates, uint32_t hits) {
  constexpr int kInFlight = 4;
  T total = kNothing;
#pragma unroll 1
  while (hits != 0) {
    T terms[kInFlight];
#pragma unroll
    for (T& term : terms) {
      term = kNothing;
      if (hits != 0) term = updates[__ffs(hits) - 1];
      hits &= hits - 1;
    }
    total += (terms[0] + terms[1]) + (terms[2] + terms[3]);
  }
  return total;
}

template <class T>
__device__ void run_sum(const Task& task, const Place& place, Fault* fault) {
  __shared__ T warp_totals[kBundleThreads / kWarpSize];
  const Share share(task, place);
  const bool leads = place.exists() && share.lane == 0;
  T* const y = place.address<T>(0);
  const Terms<T> terms(place.address<T>(1), task.term_strides[0], share);
  wait_for_dependencies(task);

  T addends[2] = {kNothing, kNothing};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (leads && 3 + i < task.operand_count) addends[i] = *place.address<T>(3 + i);
  }
  T total;
  if (task.kind == TaskKind::kReduce) {
    total = add_terms(terms);
  } else if (task.kind == TaskKind::kDot) {
    total = add_products(terms, Terms<T>(place.address<T>(2), task.term_strides[1], share));
  } else {
    const Terms<int64_t> indices(place.address<int64_t>(2), task.term_strides[1], share);
    const int position = task.positions.divide(place.output()).remainder;
    total = add_updates(terms, find_hits(indices, position, task, fault));
  }

  const auto add = [](T a, T b) { return a + b; };
  total = warp_reduce(total, share.lanes, add);
  if (share.lanes > kWarpSize) {
    const int warps = share.lanes / kWarpSize;
    if (lane_index() == 0) warp_totals[warp_index()] = total;
    __syncthreads();
    total = warp_reduce(warp_totals[(warp_index() & -warps) + (lane_index() & (warps - 1))], warps,
                        add);
  }
  if (task.is_mean) total /= task.length;
  if (leads) *y = total + addends[0] + addends[1];
}

}  // namespace tenon::cuda
