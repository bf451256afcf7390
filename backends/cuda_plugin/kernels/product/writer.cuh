// The end of a tiled product: from the sums in shared memory, through the epilogue, to y.
#pragma once

#include "backends/cuda_plugin/kernels/product/activations.cuh"
#include "backends/cuda_plugin/kernels/product/product.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

template <class T>
__device__ __noinline__ T activate_one(T x, tenon_activation activation) {
  return backend::activate(x, tenon_epilogue{activation});
}

// A thread takes one quad of columns, in every kRowsPerPass-th row from `first_row` to `end_row`.
template <class Sum, class Shape, bool kHasShortFactors>
class Writer {
 public:
  __device__ Writer(const TiledParams& p, const Offsets<kProductOperands>& at, int tile_row,
                    int tile_column, int part)
      : output_(p.product.output), parts_(p.is_cluster ? p.parts.value : 1) {
    const int share =
        p.is_cluster ? p.parts.divide(Shape::kRows + parts_ - 1).quotient : Shape::kRows;
    const int start = p.is_cluster ? part * share : 0;
    const int column = tile_column + own_column();
    first_row_ = start + threadIdx.x / kQuadsPerRow;
    end_row_ = min(min(start + share, Shape::kRows), static_cast<int>(p.product.m) - tile_row);
    size_ = count_before(static_cast<int>(p.product.n), column, kQuad);
    bias_offset_ = at[kBias] + column * output_.bias.step;
    residual_offset_ =
        at[kResidual] + tile_row * output_.residual_pitch + column * output_.residual.step;
    y_offset_ =
        at[kSums] + part * p.part_stride + tile_row * output_.y_pitch + column * output_.y.step;
  }

  // Both are called before the main loop, which hides their latency.
  __device__ void fetch_bias() {
    bias_ = fetch<Sum>(output_.bias, bias_offset_, output_.bias.data != nullptr ? size_ : 0);
  }
  __device__ void fetch_first_residuals() { fetch_residuals(first_row_); }

  // Every thread of the block calls it, having written its sums.
  __device__ void write(Sum* tile) {
    if (parts_ > 1) {
      add_cluster_parts(tile);
    } else {
      __syncthreads();
    }
    const Quad<Sum> bias = decode(output_.bias, bias_);
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kBatch * kRowsPerPass) {
      write_batch(tile, row, bias);
    }
    if (parts_ > 1) await_cluster();  // Others may still be reading this block's sums.
  }

 private:
  static constexpr int kQuadsPerRow = Shape::kColumns / kQuad;
  static constexpr int kRowsPerPass = Shape::kThreads / kQuadsPerRow;
  static constexpr int kBatch = Shape::kRows / kRowsPerPass < 4 || sizeof(Sum) > 4 ? 2 : 4;

  __device__ static int own_column() {
    return threadIdx.x % kQuadsPerRow * kQuad;
  }
  __device__ static Quad<Sum>& own_quad(Sum* tile, int row) {
    return *reinterpret_cast<Quad<Sum>*>(tile + row * Shape::kSumPitch + own_column());
  }
  __device__ int size_in(int row) const {
    return row < end_row_ ? size_ : 0;
  }

  __device__ void fetch_residuals(int first) {
    if (output_.residual.data == nullptr) return;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowsPerPass;
      residuals_[i] = fetch<Sum>(output_.residual, residual_offset_ + row * output_.residual_pitch,
                                 size_in(row));
    }
  }

  // Each block adds up its share of the rows, always in the order of the parts.
  __device__ void add_cluster_parts([[maybe_unused]] Sum* tile) const {
#if __CUDA_ARCH__ >= 900
    meet_cluster();
#pragma unroll 1
    for (int row = first_row_; row < end_row_; row += kRowsPerPass) {
      Quad<Sum>& own = own_quad(tile, row);
      Quad<Sum> parts[kMostClusterBlocks] = {};
#pragma unroll
      for (int part = 0; part < kMostClusterBlocks; ++part) {
        if (part < parts_)
          parts[part] = *static_cast<Quad<Sum>*>(__cluster_map_shared_rank(&own, part));
      }
#pragma unroll
      for (int part = 1; part < kMostClusterBlocks; ++part) {
        add(parts[0], parts[part]);
      }
      own = parts[0];
    }
    arrive_in_cluster();
#endif
  }

  __device__ void write_batch(Sum* tile, int first, const Quad<Sum>& bias) {
    Quad<Sum> quads[kBatch];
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

  __device__ void activate(Quad<Sum> (&quads)[kBatch]) const {
    const auto map = [&](auto function) {
#pragma unroll
      for (int i = 0; i < kBatch * kQuad; ++i) {
        quads[i / kQuad][i % kQuad] = function(quads[i / kQuad][i % kQuad]);
      }
    };
    const tenon_epilogue& epilogue = output_.epilogue;
    if constexpr (kHasShortFactors) {
      with_quick_activation(epilogue, map);
    } else if (epilogue.activation == TENON_ACTIVATION_RELU) {
      map([](Sum x) { return backend::relu(x); });
    } else if (epilogue.activation == TENON_ACTIVATION_CLAMP) {
      map([low = Sum(epilogue.low), high = Sum(epilogue.high)](Sum x) {
        return backend::minimum(backend::maximum(x, low), high);
      });
    } else if (epilogue.activation != TENON_ACTIVATION_NONE) {
      map([&](Sum x) { return activate_one(x, epilogue.activation); });
    }
  }

  __device__ static void add(Quad<Sum>& total, const Quad<Sum>& term) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      total[i] += term[i];
    }
  }

  const ProductOutput& output_;
  int parts_;
  int first_row_, end_row_, size_;
  int64_t bias_offset_, residual_offset_, y_offset_;
  Fetched<Sum> bias_;
  Fetched<Sum> residuals_[kBatch];
};

}  // namespace tenon::cuda
