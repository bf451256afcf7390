// Device helpers that every kernel uses: thread indices, synchronisation between kernels and within
// clusters, warp reductions, cache hints and fast arithmetic.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

using std::int64_t;
using std::uint32_t;
using std::uint64_t;

#ifdef __CUDA_ARCH__
inline constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
inline constexpr int kArchitecture = kAmpere;
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kHasWgmma = true;
#else
inline constexpr bool kHasWgmma = false;
#endif

inline constexpr unsigned kFullMask = 0xffffffff;
inline constexpr float kLog2E = 1.44269504089;

// Programmatic dependent launch (PDL): in a graph, a kernel may start while the one before it still
// runs. This waits until that kernel's results are visible, and then lets the next kernel start.
// Every thread of every kernel must call it before it touches any tensor that is not constant.
__device__ inline void grid_dependency_sync() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Lets the next kernel start even before this one's grid_dependency_sync, so that its weights can
// arrive during two earlier kernels. It still waits for this one, which waits for its own.
__device__ inline void launch_dependents_early() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A cluster barrier: waits for every thread of the cluster, and makes their writes visible.
__device__ inline void cluster_sync() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#endif
}

// The first half of a cluster barrier split into arrive and wait. Relaxed: it does not order
// memory.
__device__ inline void cluster_arrive_relaxed() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive_relaxed();
#endif
}

// The second half of the split barrier: waits until every thread of the cluster has arrived.
__device__ inline void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_wait();
#endif
}

// Brings a kernel's parameters into the constant cache. Call it before grid_dependency_sync, where
// the thread would only wait.
template <class Params>
__device__ void prefetch_params(const Params& params) {
  constexpr int kWordsPerCacheLine = 16;
  int bits = 0;
#pragma unroll
  for (int i = 0; i < sizeof params / sizeof(int); i += kWordsPerCacheLine) {
    bits |= reinterpret_cast<const int*>(&params)[i];
  }
  // This test is a use of the loads, without which the compiler would drop them.
  if (bits == threadIdx.x - blockDim.x) __nanosleep(0);
}

__device__ inline int64_t thread_index() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline int lane_index() {
  return threadIdx.x % kWarpSize;
}

__device__ inline int warp_index() {
  return threadIdx.x / kWarpSize;
}

// The warp's index, through a shuffle that tells the compiler that all lanes agree on it.
__device__ inline int uniform_warp_index() {
  return __shfl_sync(kFullMask, warp_index(), 0);
}

// Butterfly all-reduce over each group of `count` neighbouring lanes. `count` is a power of two,
// and any above 32 means the whole warp. Every lane of the warp must call it.
template <class T, class Combine>
__device__ T warp_reduce(T value, int count, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    const T other = __shfl_xor_sync(kFullMask, value, distance);
    if (distance < count) value = combine(value, other);
  }
  return value;
}

__device__ inline float warp_sum(int lanes, float value) {
  return warp_reduce(value, lanes, [](float a, float b) { return a + b; });
}

// Asks the L2 cache to fetch an address, and does not wait.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// An L2 eviction hint for a load. Data read for the last time is best evicted first, which keeps
// more of the results in the cache for the next kernel.
enum class CacheHint { kNormal, kEvictFirst };

// The cache policy operand for kEvictFirst. It needs Ampere or later.
__device__ inline uint64_t evict_first_policy() {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// The maximum, or NaN if either argument is NaN.
__device__ inline float max_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || isnan(a) ? a : b;
#endif
}

// 2^x to within two units in the last place, with subnormal results flushed to zero.
__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Divides in three instructions, given the divisor's reciprocal. It refines the bare product, which
// would miss the mean of equal values.
__device__ inline float fast_divide(float dividend, float divisor, float reciprocal) {
  const float estimate = dividend * reciprocal;
  return fmaf(fmaf(-estimate, divisor, dividend), reciprocal, estimate);
}

__device__ inline float fast_sigmoid(float x) {
  return __fdividef(1, 1 + fast_exp2(-kLog2E * x));
}

// The block's dynamic shared memory, aligned as the 128-byte swizzle requires.
template <class T>
__device__ T* shared_memory() {
  extern __shared__ __align__(1024) char bytes[];
  return reinterpret_cast<T*>(bytes);
}

// How many of `width` elements that start at `first` lie before `end`.
template <class Index>
__device__ int count_before(Index end, Index first, int width) {
  if constexpr (sizeof(Index) == sizeof(int)) {
    // Given a plain clamp, the ptxas of CUDA 13.0 gets `count == width` wrong for Hopper.
    int count = end - first;
    asm("max.s32 %0, %0, 0; min.u32 %0, %0, %1;" : "+r"(count) : "r"(width));
    return count;
  } else {
    return max(Index{0}, min(end - first, Index{width}));
  }
}

// The instance of a kernel for a value type other than bool. `pick` is called with a value of it.
template <class Pick>
Kernel for_value_type(tenon_dtype type, Pick pick) {
  switch (type) {
    case TENON_FLOAT32: return pick(float{});
    case TENON_FLOAT64: return pick(double{});
    case TENON_UINT64: return pick(uint64_t{});
    default: return pick(int64_t{});
  }
}

// The instance of a kernel for the first of these sizes that is at least `wanted`, or else for the
// last. `pick` is called with that size as a constant.
template <int kSize, int... kLarger, class Pick>
Kernel for_least_size(int wanted, Pick pick) {
  if constexpr (sizeof...(kLarger) > 0) {
    if (wanted > kSize) return for_least_size<kLarger...>(wanted, pick);
  }
  return pick(std::integral_constant<int, kSize>());
}

// The same for the one of these sizes that is `wanted`, or else null.
template <int kSize, int... kOthers, class Pick>
Kernel for_exact_size(int wanted, Pick pick) {
  if constexpr (sizeof...(kOthers) > 0) {
    if (wanted != kSize) return for_exact_size<kOthers...>(wanted, pick);
  }
  return wanted == kSize ? pick(std::integral_constant<int, kSize>()) : nullptr;
}

// The instance of a kernel that only moves words of `bytes` bytes.
template <class Pick>
Kernel for_word_size(int bytes, Pick pick) {
  switch (bytes) {
    case 1: return pick(std::uint8_t{});
    case 2: return pick(std::uint16_t{});
    case 4: return pick(uint32_t{});
    case 8: return pick(uint64_t{});
    default: return pick(uint4{});
  }
}

}  // namespace tenon::cuda
