// The form of wgmma that takes a from registers and b from shared memory ("RS"), where b is a
// swizzled k-tile.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/wgmma.cuh"

namespace tenon::cuda {

// Keeps the compiler from moving the making of a fragment past this point, and so past wgmma_fence.
__device__ inline void fence_fragment(Fragment& fragment) {
  for (uint32_t& word : fragment.words) {
    asm volatile("" : "+r"(word)::"memory");
  }
}

#define TENON_WGMMA_RS_OF(types, columns, names, a_names, ...)                                 \
  asm volatile(                                                                                \
      "{ .reg .pred adds; setp.ne.b32 adds, %1, 0;"                                            \
      "  wgmma.mma_async.sync.aligned.m64n" columns "k16.f32." types " {" names "}, {" a_names \
      "}, %0, adds, 1, 1, 0; }"                                                                \
      : "+l"(b), "+r"(adds), __VA_ARGS__                                                       \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]))
#define TENON_WGMMA_RS(...)                        \
  if constexpr (std::is_same_v<Element, __half>) { \
    TENON_WGMMA_RS_OF("f16.f16", __VA_ARGS__);     \
  } else {                                         \
    TENON_WGMMA_RS_OF("bf16.bf16", __VA_ARGS__);   \
  }

// Starts acc += a b for 16 columns of a, or acc = a b if `adds` is 0. The fragment's registers are
// in use until wgmma_wait_group.
template <class Element, int kCount>
__device__ void wgmma_rs(Accumulators (&acc)[kCount], const Fragment& a, uint64_t b, int adds = 1) {
  if constexpr (kCount == 4) {
    TENON_WGMMA_RS("32", TENON_NAMES_16, "%18, %19, %20, %21", TENON_ACC_16(0))
  } else if constexpr (kCount == 8) {
    TENON_WGMMA_RS("64", TENON_NAMES_32, "%34, %35, %36, %37", TENON_ACC_32(0))
  } else {
    static_assert(kCount == 16);
    TENON_WGMMA_RS("128", TENON_NAMES_64, "%66, %67, %68, %69", TENON_ACC_64(0))
  }
}

#undef TENON_WGMMA_RS
#undef TENON_WGMMA_RS_OF

}  // namespace tenon::cuda
