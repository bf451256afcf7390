#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

#include <algorithm>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {
namespace {

constexpr int kElementBytes = 2;
constexpr const char* kAction = "make a TMA descriptor for an operand";

// The limits of a TMA tensor map.
constexpr std::int64_t kLongestStride = std::int64_t{1} << 39;
constexpr int kLongestWindowReach = 127;
constexpr int kLongestWindowStride = 8;

bool is_reachable_stride(std::int64_t bytes) {
  return bytes > 0 && bytes < kLongestStride && bytes % kChunkBytes == 0;
}

// Where the corner of the last window lies, from the last pixel.
int last_corner(const Im2colImage::Axis& axis) {
  return (axis.outputs.value - 1) * axis.stride - axis.padding - (axis.size - 1);
}

bool is_reachable(const Im2colImage::Axis& axis, std::int64_t taps) {
  const std::int64_t reach = (taps - 1) * axis.dilation;
  return axis.stride <= kLongestWindowStride && is_reachable_stride(axis.bytes) &&
         std::max<std::int64_t>({axis.padding, std::abs(last_corner(axis)), reach}) <=
             kLongestWindowReach;
}

std::int64_t image_count(const GemmParams& gemm, const Im2colImage& image) {
  return gemm.m / image.height.outputs.value / image.width.outputs.value;
}

bool is_reachable(const GemmParams& gemm, const Im2colImage& image) {
  return image.channel_bytes % kKTileBytes == 0 &&
         is_reachable(image.height, image.window_height) &&
         is_reachable(image.width, image.window_width.value) &&
         (image_count(gemm, image) == 1 || is_reachable_stride(image.image_bytes));
}

CUtensorMap make_im2col_map(const GemmParams& gemm, const Im2colImage& image, int box_rows) {
  const auto wide = [](std::int64_t value) { return static_cast<cuuint64_t>(value); };
  const Im2colImage::Axis& width = image.width;
  const Im2colImage::Axis& height = image.height;
  const std::int64_t count = image_count(gemm, image);
  const cuuint64_t sizes[] = {wide(image.channel_bytes / kElementBytes), wide(width.size),
                              wide(height.size), wide(count)};
  const cuuint64_t strides[] = {wide(width.bytes), wide(height.bytes),
                                wide(count == 1 ? height.size * height.bytes : image.image_bytes)};
  const int first_corners[] = {-width.padding, -height.padding};
  const int last_corners[] = {last_corner(width), last_corner(height)};
  const cuuint32_t steps[] = {1, static_cast<cuuint32_t>(width.stride),
                              static_cast<cuuint32_t>(height.stride), 1};
  CUtensorMap map;
  check(driver().cuTensorMapEncodeIm2col(
            &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, std::size(sizes), gemm.a.elements.data, sizes,
            strides, first_corners, last_corners, kBoxColumns, box_rows, steps,
            CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        kAction);
  return map;
}

}  // namespace

bool tma_can_load_factors(const GemmParams& gemm, const Im2colImage* image) {
  return size_of(gemm.a.elements.dtype) == kElementBytes && gemm.batch.count == 1 &&
         (image != nullptr ? is_reachable(gemm, *image)
                           : gemm.m == 1 || is_reachable_stride(gemm.a.pitch * kElementBytes)) &&
         is_reachable_stride(gemm.b.pitch * kElementBytes);
}

FactorMaps make_factor_maps(const GemmParams& gemm, const Im2colImage* image, int tile_rows,
                            int tile_columns) {
  const auto map = [&](const Factor& factor, std::int64_t rows, int box_rows) {
    const std::int64_t pitch = rows == 1 ? round_up(gemm.k, kBoxColumns) : factor.pitch;
    return make_tensor_map(factor.elements.data, rows, gemm.k, pitch, box_rows);
  };
  const CUtensorMap b = map(gemm.b, gemm.n, tile_columns);
  if (image == nullptr) return {map(gemm.a, gemm.m, tile_rows), b, false};
  return {make_im2col_map(gemm, *image, tile_rows), b, true, *image};
}

bool tma_can_move_matrix(const Quads& matrix, std::int64_t pitch) {
  return matrix.step == 1 && is_aligned(matrix.data, kChunkBytes) &&
         is_reachable_stride(pitch * kElementBytes);
}

CUtensorMap make_tensor_map(void* data, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
                            cuuint32_t box_rows) {
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(columns), static_cast<cuuint64_t>(rows)};
  const cuuint64_t row_bytes = pitch * kElementBytes;
  const cuuint32_t box[] = {kBoxColumns, box_rows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  check(driver().cuTensorMapEncodeTiled(
            &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, std::size(sizes), data, sizes, &row_bytes, box,
            steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        kAction);
  return map;
}

}  // namespace tenon::cuda
