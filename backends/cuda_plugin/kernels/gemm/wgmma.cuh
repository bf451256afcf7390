// Hopper's wgmma: asynchronous tensor core instructions that a warpgroup of four warps issues
// together, with operands in shared memory.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/multipliers.cuh"

namespace tenon::cuda {

inline constexpr int kWarpgroupRows = 64;
inline constexpr int kWarpgroupWarps = 4;

// wgmma names each of its registers, so these macros spell it out for each width. %0 and %1 are the
// descriptors, which are outputs only so that their numbers stay the same.
#define TENON_ACC_4(j) "+f"(acc[j][0]), "+f"(acc[j][1]), "+f"(acc[j][2]), "+f"(acc[j][3])
#define TENON_ACC_16(j) TENON_ACC_4(j), TENON_ACC_4(j + 1), TENON_ACC_4(j + 2), TENON_ACC_4(j + 3)
#define TENON_ACC_32(j) TENON_ACC_16(j), TENON_ACC_16(j + 4)
#define TENON_ACC_64(j) TENON_ACC_32(j), TENON_ACC_32(j + 8)
#define TENON_NAMES_16 "%2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17"
#define TENON_NAMES_32 \
  TENON_NAMES_16       \
  ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define TENON_NAMES_64                                                               \
  TENON_NAMES_32                                                                     \
  ", %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49" \
  ", %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define TENON_NAMES_96                                                               \
  TENON_NAMES_64                                                                     \
  ", %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81" \
  ", %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"
#define TENON_NAMES_128                                                                            \
  TENON_NAMES_96                                                                                   \
  ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113" \
  ", %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, "   \
  "%129"
#define TENON_WGMMA_OF(depth_and_types, transposes, columns, names, ...)              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" columns depth_and_types " {" names \
               "}, %0, %1, 1, 1, 1" transposes ";"                                    \
               : "+l"(a), "+l"(b), __VA_ARGS__)
#define TENON_WGMMA(...)                                         \
  if constexpr (std::is_same_v<Element, __half>) {               \
    TENON_WGMMA_OF("k16.f32.f16.f16", ", 0, 0", __VA_ARGS__);    \
  } else if constexpr (std::is_same_v<Element, __nv_bfloat16>) { \
    TENON_WGMMA_OF("k16.f32.bf16.bf16", ", 0, 0", __VA_ARGS__);  \
  } else {                                                       \
    TENON_WGMMA_OF("k8.f32.tf32.tf32", "", __VA_ARGS__);         \
  }

template <class Element, int kCount>
__device__ void wgmma(Accumulators (&acc)[kCount], uint64_t a, uint64_t b) {
  if constexpr (kCount == 4) {
    TENON_WGMMA("32", TENON_NAMES_16, TENON_ACC_16(0))
  } else if constexpr (kCount == 8) {
    TENON_WGMMA("64", TENON_NAMES_32, TENON_ACC_32(0))
  } else if constexpr (kCount == 16) {
    TENON_WGMMA("128", TENON_NAMES_64, TENON_ACC_64(0))
  } else if constexpr (kCount == 24) {
    TENON_WGMMA("192", TENON_NAMES_96, TENON_ACC_64(0), TENON_ACC_32(16))
  } else {
    static_assert(kCount == 32);
    TENON_WGMMA("256", TENON_NAMES_128, TENON_ACC_64(0), TENON_ACC_64(16))
  }
}

// The wgmma matrix descriptor of a swizzled k-tile in shared memory. Its address and strides count
// chunks.
__device__ inline uint64_t make_smem_descriptor(uint32_t address) {
  constexpr uint32_t kAddressMask = 0x3ffff;
  constexpr uint64_t kUnusedLeadingStride = uint64_t{1} << 16;
  constexpr uint64_t kEightRowStride = uint64_t{8 * kChunksPerKTile} << 32;
  constexpr uint64_t kSwizzle128Bytes = uint64_t{1} << 62;
  return (address & kAddressMask) / kChunkBytes | kUnusedLeadingStride | kEightRowStride |
         kSwizzle128Bytes;
}

// Starts to add the product of one k-tile of 64 rows of a and of b. Call it between wgmma_fence and
// wgmma_commit_group.
template <class Element, int kCount>
__device__ void wgmma_k_tile(Accumulators (&acc)[kCount], uint32_t a, uint32_t b) {
#pragma unroll
  for (int chunk = 0; chunk < kChunksPerKTile; chunk += 2) {
    wgmma<Element>(acc, make_smem_descriptor(a) + chunk, make_smem_descriptor(b) + chunk);
  }
}

// Like wgmma_k_tile, for 16 columns of a that are in registers, and 16 rows of a row-major b that
// are each 128 bytes wide.
template <class Element>
__device__ void wgmma_from_registers(Accumulators* acc, const Fragment& a, uint32_t b) {
  uint64_t rows = make_smem_descriptor(b);
  int filler = 0;  // Takes operand %1, so that the accumulators are still numbered from %2.
#define TENON_WGMMA_FROM_REGISTERS(types)                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." types " {" TENON_NAMES_32 \
               "}, {%34, %35, %36, %37}, %0, 1, 1, 1, 1;"                              \
               : "+l"(rows), "+r"(filler), TENON_ACC_32(0)                             \
               : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]))
  if constexpr (std::is_same_v<Element, __half>) {
    TENON_WGMMA_FROM_REGISTERS("f16.f16");
  } else {
    TENON_WGMMA_FROM_REGISTERS("bf16.bf16");
  }
}

// Orders earlier uses of the registers before the wgmma instructions that follow.
__device__ inline void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void wgmma_commit_group() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest kPending committed groups.
template <int kPending>
__device__ void wgmma_wait_group() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Lets wgmma and TMA see what this thread wrote to shared memory, once a barrier follows.
__device__ inline void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Keeps the compiler from moving any use of the accumulators across this point.
template <int kCount>
__device__ void fence_accumulators(Accumulators (&acc)[kCount]) {
#pragma unroll
  for (int i = 0; i < 4 * kCount; ++i) {
    asm volatile("" : "+f"(acc[i / 4][i % 4])::"memory");
  }
}

template <int kParts, int kCount>
__device__ void fence_accumulators(Accumulators (&parts)[kParts][kCount]) {
#pragma unroll
  for (auto& part : parts) {
    fence_accumulators(part);
  }
}

// The multiplier (see multipliers.cuh) that uses wgmma. Each warpgroup takes 64 whole rows of the
// tile.
template <class Element, class Shape>
class WgmmaMultiplier {
 public:
  using Acc = float;

  static constexpr bool kIsAsynchronous = true;

  __device__ static void fence_loads() { fence_proxy_async(); }

  __device__ void multiply(const char* a, const char* b) {
    const int row = uniform_warp_index() / kWarpgroupWarps * kWarpgroupRows;
    fence_accumulators(acc_);
    wgmma_fence();
    wgmma_k_tile<Element>(acc_, shared_address(a) + row * kKTileBytes, shared_address(b));
    wgmma_commit_group();
  }

  __device__ void finish() {
    wgmma_wait_group<0>();
    fence_accumulators(acc_);
  }

  __device__ void write(float* tile) const {
    write_strip<Shape::kAccPitch>(acc_, tile + warp_index() * 16 * Shape::kAccPitch);
  }

 private:
  Accumulators acc_[Shape::kColumns / 8] = {};
};

}  // namespace tenon::cuda
