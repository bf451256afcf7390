// Wrappers for cp.async, ldmatrix and mma.sync, with stand-ins for what Turing lacks.
#pragma once

#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

// A float32 of which the tensor cores use 10 bits of fraction.
struct Tf32 {
  float value;
};

__device__ inline uint32_t shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// Fills a chunk of shared memory with `bytes` bytes from `source`, and then zeros. It copies two
// bytes at a time, so the source need not be aligned to a chunk.
__device__ __noinline__ inline void copy_chunk_unaligned(uint32_t target, const char* source,
                                                         int bytes) {
#pragma unroll 1
  for (int i = 0; i < kChunkBytes; i += 2) {
    const std::uint16_t bits = i < bytes ? *reinterpret_cast<const std::uint16_t*>(source + i) : 0;
    asm volatile("st.shared.b16 [%0], %1;" ::"r"(target + i), "h"(bits) : "memory");
  }
}

// Cache hints on cp.async are given only with these releases of CUDA. Some others' ptxas turns them
// into an illegal instruction.
inline constexpr int kCompilerVersion = 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__;
inline constexpr bool kCanHintCpAsync = kCompilerVersion == 1209 || kCompilerVersion == 1300;

// Starts to fill a chunk of shared memory with `bytes` bytes from an aligned source, and then
// zeros. The data is there after cp_async_commit and cp_async_wait. On Turing it copies at once.
__device__ inline void cp_async(uint32_t target, const char* source, int bytes,
                                CacheHint hint = CacheHint::kNormal) {
#if __CUDA_ARCH__ >= 800
  if (hint == CacheHint::kEvictFirst) {
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(target),
                 "l"(source), "r"(bytes), "l"(evict_first_policy())
                 : "memory");
    return;
  }
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
               "r"(bytes)
               : "memory");
#else
  if (bytes % kChunkBytes != 0) return copy_chunk_unaligned(target, source, bytes);
  const uint4 chunk = bytes == 0 ? uint4{} : *reinterpret_cast<const uint4*>(source);
  *static_cast<uint4*>(__cvta_shared_to_generic(target)) = chunk;
#endif
}

// Closes a group of the thread's cp_async copies.
__device__ inline void cp_async_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but the thread's latest kPending groups.
template <int kPending>
__device__ void cp_async_wait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

// An operand fragment of mma: four matrices of 8 rows by one chunk. In ldmatrix, lane l gives the
// address of row l % 8 of matrix l / 8, and gets word l % 4 of row l / 4 of each.
struct Fragment {
  uint32_t words[4];
};

__device__ inline Fragment ldmatrix(uint32_t row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(row)
               : "memory");
  return f;
}

__device__ inline Fragment ldmatrix_trans(uint32_t row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(row)
               : "memory");
  return f;
}

// The row and the chunk, within 16 rows by 2 chunks, whose address a lane gives to ldmatrix.
struct LdmatrixCoord {
  int row, chunk;
};

// The lane's coordinate for an A fragment, or for B fragments that are loaded transposed.
__device__ inline LdmatrixCoord a_coord() {
  return {lane_index() % 16, lane_index() / 16};
}

// The lane's coordinate for two B fragments of 8 columns each, from a matrix that stores each
// column as a row.
__device__ inline LdmatrixCoord b_coord() {
  return {lane_index() % 8 + lane_index() / 16 * 8, lane_index() / 8 % 2};
}

// A lane's part of a 16 by 8 accumulator fragment. Lane l has columns 2 (l % 4) and the next, in
// row l / 4 and then 8 rows down.
using Accumulators = float[4];

// Rounds two neighbouring accumulator fragments to 16 bits, as the A fragment of another mma.
template <class Element>
__device__ Fragment to_a_fragment(const Accumulators& left, const Accumulators& right) {
  return {pack_pair<Element>(left[0], left[1]), pack_pair<Element>(left[2], left[3]),
          pack_pair<Element>(right[0], right[1]), pack_pair<Element>(right[2], right[3])};
}

template <class Element>
inline constexpr bool kHasMma = std::is_same_v<Element, __half> ||
                                (kArchitecture >= kAmpere &&
                                 (std::is_same_v<Element, __nv_bfloat16> ||
                                  std::is_same_v<Element, Tf32>));

#define TENON_MMA(shape_and_types)                                           \
  asm("mma.sync.aligned." shape_and_types                                    \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])               \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b0), "r"(b1))

template <class Element>
__device__ void mma(Accumulators& acc, const Fragment& a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Element, __half>) {
    TENON_MMA("m16n8k16.row.col.f32.f16.f16");
  } else if constexpr (std::is_same_v<Element, __nv_bfloat16>) {
    TENON_MMA("m16n8k16.row.col.f32.bf16.bf16");
  } else {
    TENON_MMA("m16n8k8.row.col.f32.tf32.tf32");
  }
#else
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
        : "r"(a.words[2 * half]), "r"(a.words[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

#undef TENON_MMA

// mma would truncate floats to TF32, and so shrink every product a little.
template <class Element>
__device__ Fragment rounded_for(Fragment fragment) {
  if constexpr (std::is_same_v<Element, Tf32>) {
    for (uint32_t& word : fragment.words) {
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    }
  }
  return fragment;
}

// Multiplies the A fragment by each of the two B fragments in b, and adds to `left` and `right`.
template <class Element>
__device__ void mma_pair(Accumulators& left, Accumulators& right, const Fragment& a,
                         const Fragment& b) {
  mma<Element>(left, a, b.words[0], b.words[1]);
  mma<Element>(right, a, b.words[2], b.words[3]);
}

}  // namespace tenon::cuda
