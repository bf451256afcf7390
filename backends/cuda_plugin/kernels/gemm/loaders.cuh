// Loaders copy the k-tiles of a factor from global to shared memory with cp.async.
//
// There, chunk c of row r lies in place c ^ (r % 8). That keeps the eight rows of a fragment in
// different banks, and is the 128-byte swizzle that wgmma reads.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"

namespace tenon::cuda {

__device__ inline int swizzled(int row, int chunk) {
  return row * kKTileBytes + (chunk ^ (row % kChunksPerKTile)) * kChunkBytes;
}

// A thread copies one chunk of the k-tile, in kPasses evenly spaced rows.
template <int kRows, int kThreads>
struct LoaderShape {
  static constexpr int kRowsPerPass = kThreads / kChunksPerKTile;
  static constexpr int kPasses = kRows / kRowsPerPass;

  __device__ static int row(int pass) {
    return threadIdx.x / kChunksPerKTile + pass * kRowsPerPass;
  }
  __device__ static int chunk() { return threadIdx.x % kChunksPerKTile; }
  __device__ static uint32_t place(int pass) {
    return swizzled(row(0), chunk()) + pass * kRowsPerPass * kKTileBytes;
  }
};

template <class Element, int kRows, int kThreads>
class MatrixLoader {
  using Shape = LoaderShape<kRows, kThreads>;

 public:
  __device__ MatrixLoader(const TiledParams& p, const Factor& factor, int64_t offset, int first_row,
                          int rows)
      : source_(static_cast<const char*>(factor.elements.data) + Shape::chunk() * kChunkBytes +
                (offset + (first_row + Shape::row(0)) * factor.pitch) * sizeof(Element)),
        pass_bytes_(factor.pitch * Shape::kRowsPerPass * sizeof(Element)),
        rows_left_(rows - first_row - Shape::row(0)),
        bytes_left_(p.gemm.k * sizeof(Element) - Shape::chunk() * kChunkBytes) {}

  __device__ void load(int k_tile, uint32_t target) const {
    const int bytes = count_before(bytes_left_, k_tile * kKTileBytes, kChunkBytes);
    const char* source = source_ + k_tile * kKTileBytes;
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass, source += pass_bytes_) {
      cp_async(target + Shape::place(pass), source,
               pass * Shape::kRowsPerPass < rows_left_ ? bytes : 0);
    }
  }

 private:
  const char* source_;
  int64_t pass_bytes_;
  int rows_left_;
  int bytes_left_;
};

// Gathers the rows of an implicit GEMM from an image. Taps that lie in the padding become zeros.
template <class Element, int kRows, int kThreads>
class Im2colLoader {
  using Shape = LoaderShape<kRows, kThreads>;

 public:
  __device__ Im2colLoader(const TiledParams& p, const Factor& factor, int64_t offset, int first_row,
                          int rows)
      : image_(p.image) {
    const char* const data =
        static_cast<const char*>(factor.elements.data) + offset * sizeof(Element);
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const int row = first_row + Shape::row(pass);
      const auto [image_row, output_x] = image_.width.outputs.divide(row);
      const auto [number, output_y] = image_.height.outputs.divide(image_row);
      Corner& corner = corners_[pass];
      corner.y = row < rows ? output_y * image_.height.stride - image_.height.padding : kNowhere;
      corner.x = output_x * image_.width.stride - image_.width.padding;
      corner.pixel = data + number * image_.image_bytes + distance(corner.y, corner.x);
    }
  }

  __device__ void load(int k_tile, uint32_t target) const {
    const auto [tap, chunk] =
        image_.chunks_per_tap.divide(k_tile * kChunksPerKTile + Shape::chunk());
    const auto [tap_y, tap_x] = image_.window_width.divide(tap);
    const int down = tap_y * image_.height.dilation;
    const int across = tap_x * image_.width.dilation;
    const int64_t offset = distance(down, across) + chunk * kChunkBytes;
    const int bytes = tap_y < image_.window_height
                          ? min(image_.channel_bytes - chunk * kChunkBytes, kChunkBytes)
                          : 0;
#pragma unroll
    for (int pass = 0; pass < Shape::kPasses; ++pass) {
      const Corner& corner = corners_[pass];
      const bool is_inside = static_cast<unsigned>(corner.y + down) < image_.height.size &&
                             static_cast<unsigned>(corner.x + across) < image_.width.size;
      cp_async(target + Shape::place(pass), corner.pixel + offset, is_inside ? bytes : 0);
    }
  }

 private:
  static constexpr int kNowhere = INT32_MIN / 2;

  // The first tap of a row's window, which may lie in the padding.
  struct Corner {
    const char* pixel;
    int y, x;
  };

  __device__ int64_t distance(int down, int across) const {
    return down * image_.height.bytes + across * image_.width.bytes;
  }

  const Im2colImage& image_;
  Corner corners_[Shape::kPasses];
};

}  // namespace tenon::cuda
