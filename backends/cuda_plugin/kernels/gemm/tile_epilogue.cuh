// The epilogue of a tiled GEMM: it takes the accumulators from shared memory, adds those of the
// cluster's other splits, applies bias, residual and activation, and stores y.
#pragma once

#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

template <class T>
__device__ __noinline__ T activate_one(T x, tenon_activation activation) {
  return backend::activate(x, tenon_epilogue{activation});
}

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
    first_row_ = start + threadIdx.x / kQuadsPerRow;
    end_row_ = min(min(start + share, Shape::kRows), static_cast<int>(p.gemm.m) - tile_row);
    size_ = count_before(static_cast<int>(p.gemm.n), column, kQuad);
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
  __device__ void fetch_first_residuals() { fetch_residuals(first_row_); }

  // Every thread of the block must call this, after writing its accumulators to `tile`.
  __device__ void write(Acc* tile) {
    if (splits_ > 1) {
      reduce_split_k_in_cluster(tile);
    } else {
      __syncthreads();
    }
    const Quad<Acc> bias = decode(output_.bias, bias_);
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kBatch * kRowsPerPass) {
      write_batch(tile, row, bias);
    }
    if (splits_ > 1) cluster_wait();  // Others may still be reading this block's tile.
  }

 private:
  static constexpr int kQuadsPerRow = Shape::kColumns / kQuad;
  static constexpr int kRowsPerPass = Shape::kThreads / kQuadsPerRow;
  static constexpr int kBatch = Shape::kRows / kRowsPerPass < 4 || sizeof(Acc) > 4 ? 2 : 4;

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

  __device__ void write_batch(Acc* tile, int first, const Quad<Acc>& bias) {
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
      store(output_.y, y_offset_ + row * output_.y_pitch, size_in(row), quads[i]);
    }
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
    } else if (epilogue.activation != TENON_ACTIVATION_NONE) {
      map([&](Acc x) { return activate_one(x, epilogue.activation); });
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
  int first_row_, end_row_, size_;
  int64_t bias_offset_, residual_offset_, y_offset_;
  Fetched<Acc> bias_;
  Fetched<Acc> residuals_[kBatch];
};

}  // namespace tenon::cuda
