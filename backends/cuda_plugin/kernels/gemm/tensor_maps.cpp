#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

#include <algorithm>
#include <type_traits>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {
namespace {

constexpr CUtensorMapDataType kHalfType = CU_TENSOR_MAP_DATA_TYPE_UINT16;

// The limits of a TMA tensor map.
constexpr std::int64_t kLongestStride = std::int64_t{1} << 39;
constexpr int kLongestWindowReach = 127;
constexpr int kLongestWindowStride = 8;

int element_bytes(CUtensorMapDataType type) {
  return type == kHalfType ? kHalfBytes : size_of(TENON_FLOAT32);
}

bool is_reachable_stride(std::int64_t bytes) {
  return bytes > 0 && bytes < kLongestStride && bytes % kChunkBytes == 0;
}

// Where the corner of the last window lies, from the last pixel.
int last_corner(const Im2colImage::Axis& axis) {
  return (axis.outputs.value - 1) * axis.stride - axis.padding - (axis.size - 1);
}

bool is_reachable(const Im2colImage::Axis& axis, std::int64_t taps) {
  const std::int64_t reach = (taps - 1) * axis.dilation;
  return axis.stride <= kLongestWindowStride &&
         std::max<std::int64_t>({axis.padding, std::abs(last_corner(axis)), reach}) <=
             kLongestWindowReach;
}

bool is_reachable(const GemmParams& gemm, const Im2colImage& image) {
  return image.channel_bytes % kKTileBytes == 0 && tma_can_load_patches(gemm, image) &&
         is_reachable(image.height, image.window_height) &&
         is_reachable(image.width, image.window_width.value);
}

// The images of an implicit GEMM as a tensor, innermost dimension first.
struct ImageTensor {
  static constexpr int kRank = 4;

  ImageTensor(const GemmParams& gemm, const Im2colImage& image) {
    const std::int64_t count = gemm.m / image.outputs();
    sizes[0] = image.channel_bytes / size_of(gemm.a.elements.dtype);
    sizes[1] = image.width.size;
    sizes[2] = image.height.size;
    sizes[3] = count;
    const std::int64_t bytes[] = {image.width.bytes, image.height.bytes, image.image_bytes};
    // A dimension of one element may have any stride, but TMA wants a valid one.
    for (int d = 1; d < kRank; ++d) {
      strides[d - 1] = sizes[d] == 1 ? round_up(image.channel_bytes, kChunkBytes) : bytes[d - 1];
    }
  }

  cuuint64_t sizes[kRank];
  cuuint64_t strides[kRank - 1];  // In bytes, from the second dimension on.
};

// The driver needs the map aligned, and MinGW does not align the place of a returned value. Hence
// the map that it fills is not the one that is returned.
template <class... Parameters>
CUtensorMap encode(CUresult (*encoder)(CUtensorMap*, Parameters...),
                   std::type_identity_t<Parameters>... arguments) {
  CUtensorMap aligned;
  check(encoder(&aligned, arguments...), "make a TMA descriptor for an operand");
  return CUtensorMap(aligned);
}

CUtensorMap make_im2col_map(CUtensorMapDataType type, const GemmParams& gemm,
                            const Im2colImage& image, int box_rows) {
  const Im2colImage::Axis& width = image.width;
  const Im2colImage::Axis& height = image.height;
  const ImageTensor tensor(gemm, image);
  const int first_corners[] = {-width.padding, -height.padding};
  const int last_corners[] = {last_corner(width), last_corner(height)};
  const cuuint32_t steps[] = {1, static_cast<cuuint32_t>(width.stride),
                              static_cast<cuuint32_t>(height.stride), 1};
  return encode(driver().cuTensorMapEncodeIm2col, type, ImageTensor::kRank, gemm.a.elements.data,
                tensor.sizes, tensor.strides, first_corners, last_corners,
                kKTileBytes / element_bytes(type), box_rows, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

CUtensorMap make_tiled_map(CUtensorMapDataType type, void* data, int rank, const cuuint64_t* sizes,
                           const cuuint64_t* strides, const cuuint32_t* box) {
  const cuuint32_t steps[ImageTensor::kRank] = {1, 1, 1, 1};
  return encode(driver().cuTensorMapEncodeTiled, type, rank, data, sizes, strides, box, steps,
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

CUtensorMap make_matrix_map(CUtensorMapDataType type, void* data, cuuint64_t rows,
                            cuuint64_t columns, cuuint64_t pitch, cuuint32_t box_rows) {
  const cuuint32_t bytes = element_bytes(type);
  const cuuint64_t sizes[] = {columns, rows};
  const cuuint64_t row_bytes = pitch * bytes;
  const cuuint32_t box[] = {kKTileBytes / bytes, box_rows};
  return make_tiled_map(type, data, std::size(box), sizes, &row_bytes, box);
}

}  // namespace

bool tma_can_load_patches(const GemmParams& gemm, const Im2colImage& image) {
  const ImageTensor tensor(gemm, image);
  return std::ranges::count(tensor.sizes, 0) == 0 &&
         std::ranges::all_of(tensor.strides, is_reachable_stride);
}

CUtensorMap make_patch_map(const GemmParams& gemm, const Im2colImage& image, cuuint32_t height,
                           cuuint32_t width) {
  const ImageTensor tensor(gemm, image);
  const cuuint32_t box[] = {kBoxColumns, width, height, 1};
  return make_tiled_map(kHalfType, gemm.a.elements.data, std::size(box), tensor.sizes,
                        tensor.strides, box);
}

bool tma_can_load_factors(const GemmParams& gemm, const Im2colImage* image) {
  const int bytes = size_of(gemm.a.elements.dtype);
  return gemm.batch.count == 1 &&
         (image != nullptr ? is_reachable(gemm, *image)
                           : gemm.m == 1 || is_reachable_stride(gemm.a.pitch * bytes)) &&
         is_reachable_stride(gemm.b.pitch * bytes);
}

FactorMaps make_factor_maps(const GemmParams& gemm, const Im2colImage* image,
                            const FactorBoxes& boxes) {
  const int bytes = size_of(gemm.a.elements.dtype);
  const CUtensorMapDataType float_type =
      boxes.rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  const CUtensorMapDataType type = bytes == kHalfBytes ? kHalfType : float_type;
  const auto matrix_map = [&](const Factor& factor, std::int64_t rows, int box_rows) {
    const std::int64_t pitch = rows == 1 ? round_up(gemm.k, kBoxColumns) : factor.pitch;
    return make_matrix_map(type, factor.elements.data, rows, gemm.k, pitch, box_rows);
  };
  const auto a_map = [&](int box_rows) {
    return image != nullptr ? make_im2col_map(type, gemm, *image, box_rows)
                            : matrix_map(gemm.a, gemm.m, box_rows);
  };
  const auto b_map = [&](int box_rows) { return matrix_map(gemm.b, gemm.n, box_rows); };
  const auto with_edge = [&](auto make_map, int rows, int box_rows) {
    FactorMap map{make_map(box_rows), {}, box_rows * kKTileBytes, 0, -1};
    if (const int rest = rows % box_rows; rest != 0 && boxes.has_short_edges) {
      map.edge = make_map(rest);
      map.edge_bytes = rest * kKTileBytes;
      map.edge_start = rows - rest;
    }
    return map;
  };
  return {with_edge(a_map, gemm.m, boxes.rows), with_edge(b_map, gemm.n, boxes.columns),
          kChunkBytes / bytes, image != nullptr, image != nullptr ? *image : Im2colImage{}};
}

bool tma_can_move_matrix(const Quads& matrix, std::int64_t pitch) {
  return size_of(matrix.dtype) == kHalfBytes && matrix.step == 1 &&
         is_aligned(matrix.data, kChunkBytes) && is_reachable_stride(pitch * kHalfBytes);
}

CUtensorMap make_tensor_map(void* data, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
                            cuuint32_t box_rows) {
  return make_matrix_map(kHalfType, data, rows, columns, pitch, box_rows);
}

}  // namespace tenon::cuda
