// Hopper's Tensor Memory Accelerator (TMA), which copies boxes of a tensor to and from shared
// memory, and the mbarriers that it signals. A box's rows are 128 bytes, swizzled as in
// loaders.cuh.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

namespace tenon::cuda {

// An mbarrier in shared memory. A phase ends once all its arrivals, and the bytes that they expect,
// are in.
class Mbarrier {
 public:
  __device__ void initialise(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  // Arrives at the barrier that has this address in another block of the cluster.
  __device__ void arrive_remote(int block) {
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(address()),
        "r"(block)
        : "memory");
  }

  __device__ void arrive_expect_tx(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  // Waits until the phase with this number has ended. Only its parity counts, and a new barrier
  // treats phase -1 as ended.
  __device__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "  @!done bra again; }" ::"r"(address()),
        "r"(phase & 1)
        : "memory");
  }

  __device__ uint32_t address() const { return shared_address(&state_); }

 private:
  uint64_t state_;
};

// Stores a chunk to distributed shared memory: at the address of `target` in a block of the
// cluster, whose copy of `barrier` counts the bytes.
__device__ inline void st_async(int block, void* target, const uint4& words, Mbarrier& barrier) {
  asm volatile(
      "{ .reg .b32 to, done; mapa.shared::cluster.u32 to, %0, %2;"
      "  mapa.shared::cluster.u32 done, %1, %2;"
      "  st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
      " [to], {%3, %4, %5, %6}, [done]; }" ::"r"(shared_address(target)),
      "r"(barrier.address()), "r"(block), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
      : "memory");
}

// True in one lane of the warp, always the same. Unlike a test of the lane's index, it tells the
// compiler that only one lane runs.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.s32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected != 0;
}

__device__ inline void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// Starts to load the box with this corner, whose bytes `barrier` counts. What lies outside the
// matrix arrives as zeros.
template <CacheHint kHint = CacheHint::kNormal>
__device__ void tma_load(uint32_t target, const CUtensorMap& matrix, int row, int column,
                         Mbarrier& barrier) {
  if constexpr (kHint == CacheHint::kEvictFirst) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
        "l"(&matrix), "r"(column), "r"(row), "r"(barrier.address()), "l"(evict_first_policy())
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(target),
        "l"(&matrix), "r"(column), "r"(row), "r"(barrier.address())
        : "memory");
  }
}

// Starts to load a run of whole, aligned chunks, which needs no tensor map.
template <CacheHint kHint>
__device__ void bulk_load(uint32_t target, const void* source, int bytes, Mbarrier& barrier) {
  if constexpr (kHint == CacheHint::kEvictFirst) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1], %2, [%3], %4;" ::"r"(target),
        "l"(source), "r"(bytes), "r"(barrier.address()), "l"(evict_first_policy())
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1], %2, [%3];" ::"r"(target),
        "l"(source), "r"(bytes), "r"(barrier.address())
        : "memory");
  }
}

// Loads k-tiles of a and b with TMA, for the output tile with a given corner. If a is an image,
// TMA's im2col mode gathers its rows.
class TmaLoader {
 public:
  __device__ TmaLoader(const FactorMaps& maps, int row, int column)
      : maps_(maps), a_(maps.a.at(row)), b_(maps.b.at(column)), row_(row), column_(column) {
    const Im2colImage& image = maps.image;
    const auto [image_row, x] = image.width.outputs.divide(row);
    const auto [number, y] = image.height.outputs.divide(image_row);
    number_ = number;
    y_ = y * image.height.stride - image.height.padding;
    x_ = x * image.width.stride - image.width.padding;
  }

  __device__ void prefetch_map_of_a() const { prefetch_tensor_map(a_); }

  // What load_a and load_b bring for one k-tile together.
  __device__ int bytes() const { return maps_.a.bytes_at(row_) + maps_.b.bytes_at(column_); }

  __device__ void load_a(int k_tile, uint32_t target, Mbarrier& barrier) const {
    if (!maps_.is_im2col) return tma_load(target, a_, row_, first_k(k_tile), barrier);
    const Im2colImage& image = maps_.image;
    const auto [tap, chunk] = image.chunks_per_tap.divide(k_tile * kChunksPerKTile);
    const auto [tap_y, tap_x] = image.window_width.divide(tap);
    const std::uint16_t down = tap_y * image.height.dilation;
    const std::uint16_t across = tap_x * image.width.dilation;
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(target),
        "l"(&a_), "r"(chunk * maps_.elements_per_chunk), "r"(x_), "r"(y_), "r"(number_),
        "r"(barrier.address()), "h"(across), "h"(down)
        : "memory");
  }

  __device__ void load_b(int k_tile, uint32_t target, Mbarrier& barrier) const {
    tma_load(target, b_, column_, first_k(k_tile), barrier);
  }

  // Loads a k-tile of b, from this column of the tile on, to the same target and barrier in both
  // blocks of a cluster of two.
  __device__ void multicast_b(int k_tile, int column, uint32_t target, Mbarrier& barrier) const {
    constexpr std::uint16_t kBothBlocks = 0b11;
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
        "l"(&b_), "r"(first_k(k_tile)), "r"(column_ + column), "r"(barrier.address()),
        "h"(kBothBlocks)
        : "memory");
  }

  // Asks the L2 cache for a k-tile of b.
  __device__ void prefetch_b(int k_tile) const {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&b_),
                 "r"(first_k(k_tile)), "r"(column_));
  }

 private:
  __device__ int first_k(int k_tile) const {
    return k_tile * kChunksPerKTile * maps_.elements_per_chunk;
  }

  const FactorMaps& maps_;
  const CUtensorMap &a_, &b_;
  int row_, column_;
  int number_, y_, x_;  // For im2col: the image, and the corner of the first row's window.
};

// Closes a group of the thread's TMA stores.
__device__ inline void tma_store_commit() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Starts to store a run of whole, aligned chunks, which needs no tensor map.
__device__ inline void bulk_store(uint32_t source, void* target, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(target),
               "r"(source), "r"(bytes)
               : "memory");
}

// Starts to store a box. What would lie outside the matrix is dropped.
__device__ inline void tma_store(uint32_t source, const CUtensorMap& matrix, int row, int column) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&matrix),
      "r"(column), "r"(row), "r"(source)
      : "memory");
  tma_store_commit();
}

// Waits until the thread's TMA stores have read their boxes, which can then be reused.
__device__ inline void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Stores a fragment to shared memory: the reverse of ldmatrix.
__device__ inline void stmatrix(uint32_t row, const Fragment& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(f.words[0]), "r"(f.words[1]), "r"(f.words[2]), "r"(f.words[3])
               : "memory");
}

}  // namespace tenon::cuda
