// The epilogue of a tiled GEMM: it takes the accumulators from shared memory, adds those of the
// cluster's other splits, applies bias, residual and activation, and stores y.
#pragma once

#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// backend::sigmoid, without the branch for extreme operands that a division of floats has.
template <class T>
__device__ T branchless_sigmoid(T x) {
  if constexpr (std::is_same_v<T, float>) {
    const float decay = expf(-fabsf(x));
    return fast_divide(x < 0 ? decay : 1, 1 + decay, __fdividef(1, 1 + decay));
  } else {
    return backend::sigmoid(x);
  }
}

// GELU, its tanh form or SiLU, to the type's accuracy. They are too long to inline for each quad,
// and a quad's four chains of instructions hide each other's latency.
template <class T>
__device__ __noinline__ Quad<T> activate_smoothly(T a, T b, T c, T d, tenon_activation activation) {
  const auto map = [&](auto f) { return Quad<T>{f(a), f(b), f(c), f(d)}; };
  if (activation == TENON_ACTIVATION_GELU) return map([](T x) { return backend::gelu(x); });
  if (activation == TENON_ACTIVATION_SILU) {
    return map([](T x) { return backend::gate(x, branchless_sigmoid(x)); });
  }
  return map([](T x) {
    const T slope = T(backend::kGeluLinear) + T(backend::kGeluCubic) * x * x;
    return backend::gate(x, branchless_sigmoid(x * slope));
  });
}

// The threads of the Shape are a whole block, or else one warp with a tile of its own.
// A thread takes one quad of columns, in every kRowsPerPass-th row from `first_row_` to `end_row_`.
template <class Acc, class Shape, bool kHas16BitFactors>
class TileEpilogue {
 public:
  __device__ TileEpilogue(const TiledParams& p, const Offsets<kGemmOperands>& at, int tile_row,
                          int tile_column, int split)
      : output_(p.gemm.output), splits_(p.is_cluster ? p.splits.value : 1) {
    const int share =
        p.is_cluster ? p.splits.divide(Shape::kRows + splits_ - 1).quotient : Shape::kRows;
    const int start = p.is_cluster ? split * share : 0;
    const int column = tile_column + own_column();
    first_row_ = start + threadIdx.x % Shape::kThreads / kQuadsPerRow;
    end_row_ = min(min(start + share, Shape::kRows), static_cast<int>(p.gemm.m) - tile_row);
    columns_ = count_before(static_cast<int>(p.gemm.n), tile_column, Shape::kColumns);
    size_ = count_before(columns_, own_column(), kQuad);
    bias_offset_ = at[kBias] + column * output_.bias.step;
    residual_offset_ =
        at[kResidual] + tile_row * output_.residual_pitch + column * output_.residual.step;
    y_offset_ = at[kOperandY] + split * p.split_stride + tile_row * output_.y_pitch +
                column * output_.y.step;
  }

  // Call these two fetches before the main loop, which hides their latency.
  __device__ void fetch_bias() {
    bias_ = fetch<Acc>(output_.bias, bias_offset_, output_.bias.data != nullptr ? size_ : 0);
  }
  __device__ void fetch_first_residuals() {
    // Registers that are set on only some paths would count as taken from the kernel's start.
    for (Fetched<Acc>& residual : residuals_) {
      residual = {};
    }
    fetch_residuals(first_row_);
  }

  // Asks the L2 cache for all the residuals, for a main loop that has no registers to hold any.
  __device__ void prefetch_residuals() const {
    const Quads& residual = output_.residual;
    if (residual.data == nullptr || residual.dtype != TENON_FLOAT32 || size_ == 0) return;
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kRowsPerPass) {
      prefetch(&element<float>(residual, residual_offset_ + row * output_.residual_pitch));
    }
  }

  // Every thread of the Shape must call this or the next, after writing its accumulators to `tile`.
  __device__ void write(Acc* tile) {
    const bool is_unaligned = std::is_same_v<Acc, float> && !output_.y.is_vector;
    finish(tile, is_unaligned);
    if (is_unaligned) {
      __syncwarp();
      store_elements(tile);
    }
  }

  // Leaves the results in `tile`, for the caller to store.
  __device__ void finish_in_place(Acc* tile) {
    finish(tile, true);
  }

  // The part of the tile that lies inside y, where that is float32 and no cluster shares the tile.
  __device__ int rows() const {
    return end_row_;
  }
  __device__ int columns() const {
    return columns_;
  }
  __device__ float* row_of_y(int row) const {
    return &element<float>(output_.y, y_offset_ - own_column() + row * output_.y_pitch);
  }

 private:
  static constexpr bool kIsOneWarp = Shape::kThreads == kWarpSize;
  static constexpr int kQuadsPerRow = Shape::kColumns / kQuad;
  static constexpr int kRowsPerPass = Shape::kThreads / kQuadsPerRow;
  static constexpr int kPasses = Shape::kRows / kRowsPerPass;
  // The quads that a thread has in flight. Warps with tiles of their own are few, and need more.
  static constexpr int kBatch = kPasses < 4 || sizeof(Acc) > 4 ? 2
                                : kIsOneWarp&& kPasses > 8     ? 8
                                                               : 4;

  __device__ static int own_column() {
    return threadIdx.x % kQuadsPerRow * kQuad;
  }
  __device__ static Quad<Acc>& own_quad(Acc* tile, int row) {
    return *reinterpret_cast<Quad<Acc>*>(tile + row * Shape::kAccPitch + own_column());
  }
  __device__ int size_in(int row) const {
    return row < end_row_ ? size_ : 0;
  }

  __device__ void fetch_residuals(int first) {
    if (output_.residual.data == nullptr) return;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowsPerPass;
      residuals_[i] = fetch<Acc>(output_.residual, residual_offset_ + row * output_.residual_pitch,
                                 size_in(row));
    }
  }

  // Adds up the splits through distributed shared memory. Each block takes a share of the rows, and
  // always adds in the order of the splits, so the result is deterministic.
  __device__ void reduce_split_k_in_cluster([[maybe_unused]] Acc* tile) const {
#if __CUDA_ARCH__ >= 900
    cluster_sync();
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kRowsPerPass) {
      Quad<Acc>& own = own_quad(tile, row);
      Quad<Acc> partial_sums[kMostClusterBlocks] = {};
#pragma unroll
      for (int split = 0; split < kMostClusterBlocks; ++split) {
        if (split < splits_)
          partial_sums[split] = *static_cast<Quad<Acc>*>(__cluster_map_shared_rank(&own, split));
      }
#pragma unroll
      for (int split = 1; split < kMostClusterBlocks; ++split) {
        add(partial_sums[0], partial_sums[split]);
      }
      own = partial_sums[0];
    }
    cluster_arrive_relaxed();
#endif
  }

  __device__ void finish(Acc* tile, bool is_in_place) {
    if (splits_ > 1) {
      reduce_split_k_in_cluster(tile);
    } else if (kIsOneWarp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
    const Quad<Acc> bias = decode(output_.bias, bias_);
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kBatch * kRowsPerPass) {
      finish_batch(tile, row, bias, is_in_place);
    }
    if (splits_ > 1) cluster_wait();  // Others may still be reading this block's tile.
  }

  __device__ void finish_batch(Acc* tile, int first, const Quad<Acc>& bias, bool is_in_place) {
    Quad<Acc> quads[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowsPerPass;
      quads[i] = own_quad(tile, row < end_row_ ? row : first);
      add(quads[i], bias);
    }
    if (output_.residual.data != nullptr) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        add(quads[i], decode(output_.residual, residuals_[i]));
      }
      if (first + kBatch * kRowsPerPass < end_row_) fetch_residuals(first + kBatch * kRowsPerPass);
    }
    activate(quads);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowsPerPass;
      if (!is_in_place) {
        store(output_.y, y_offset_ + row * output_.y_pitch, size_in(row), quads[i]);
      } else if (row < end_row_) {
        own_quad(tile, row) = quads[i];
      }
    }
  }

  // Stores the results from `tile`, with neighbouring lanes on neighbouring columns. That keeps the
  // stores coalesced where y has no aligned quads, as with an odd number of columns.
  template <class Element>
  __device__ void store_elements_as(const Acc* tile) const {
    const int first = threadIdx.x % kQuadsPerRow;
    const int64_t step = output_.y.step;
    Element* const y = &element<Element>(output_.y, y_offset_ + (first - own_column()) * step);
#pragma unroll 2
    for (int row = first_row_; row < end_row_; row += kRowsPerPass) {
#pragma unroll
      for (int across = 0; across < Shape::kColumns; across += kQuadsPerRow) {
        const Acc value = tile[row * Shape::kAccPitch + first + across];
        if (first + across < columns_) y[row * output_.y_pitch + across * step] = Element(value);
      }
    }
  }

  __device__ void store_elements(const Acc* tile) const {
    if (output_.y.dtype == TENON_FLOAT16) return store_elements_as<__half>(tile);
    if (output_.y.dtype == TENON_BFLOAT16) return store_elements_as<__nv_bfloat16>(tile);
    store_elements_as<float>(tile);
  }

  __device__ void activate(Quad<Acc> (&quads)[kBatch]) const {
    const auto map = [&](auto function) {
#pragma unroll
      for (int i = 0; i < kBatch * kQuad; ++i) {
        quads[i / kQuad][i % kQuad] = function(quads[i / kQuad][i % kQuad]);
      }
    };
    const tenon_epilogue& epilogue = output_.epilogue;
    if constexpr (kHas16BitFactors) {
      with_fast_activation(epilogue, map);
    } else if (epilogue.activation == TENON_ACTIVATION_RELU) {
      map([](Acc x) { return backend::relu(x); });
    } else if (epilogue.activation == TENON_ACTIVATION_CLAMP) {
      map([low = Acc(epilogue.low), high = Acc(epilogue.high)](Acc x) {
        return backend::minimum(backend::maximum(x, low), high);
      });
    } else if (epilogue.activation == TENON_ACTIVATION_HARD_SWISH) {
      map([](Acc x) { return backend::hard_swish(x); });
    } else if (epilogue.activation == TENON_ACTIVATION_LEAKY_RELU) {
      map([slope = Acc(epilogue.low)](Acc x) { return backend::leaky_relu(x, slope); });
    } else if (epilogue.activation != TENON_ACTIVATION_NONE) {
#pragma unroll
      for (Quad<Acc>& quad : quads) {
        quad = activate_smoothly(quad[0], quad[1], quad[2], quad[3], epilogue.activation);
      }
    }
  }

  __device__ static void add(Quad<Acc>& total, const Quad<Acc>& term) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      total[i] += term[i];
    }
  }

  const GemmOutput& output_;
  int splits_;
  int first_row_, end_row_;
  int columns_, size_;  // How many of the tile's columns, and of the thread's, lie inside y.
  int64_t bias_offset_, residual_offset_, y_offset_;
  Fetched<Acc> bias_;
  Fetched<Acc> residuals_[kBatch];
};

}  // namespace tenon::cuda
