// Chooses the layout of a group normalisation, and cuts it into slabs and splits.
#include "backends/cuda_plugin/kernels/group_norm/group_norm.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>

#include "backends/common/group_norm.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr std::int64_t kLongestGroupSide = std::int64_t{1} << 28;
constexpr int kSectorBytes = 32;

// The matrix of one image: see group_norm.hpp.
struct GroupMatrix {
  bool is_planar;
  std::int64_t rows, columns, group_columns;

  // The fewest columns that are whole groups and whole quads, or else all.
  std::int64_t narrowest_slab() const { return std::min(std::lcm(group_columns, kQuad), columns); }

  bool fits() const {
    return std::max(rows, columns) < kLongestGroupSide && narrowest_slab() <= kMostSlabColumns;
  }
};

// In the layout that the operands lean to, or else in the other.
std::optional<GroupMatrix> choose_matrix(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const std::int64_t groups = node.params.group_normalize->groups;
  const std::int64_t group_channels = x.shape[1] / groups;
  const std::int64_t pixels = element_count(x, 2, x.rank);
  const GroupMatrix by_pixels{false, pixels, x.shape[1], group_channels};
  const GroupMatrix planar{true, group_channels * pixels / kQuad, groups * kQuad, kQuad};
  const bool can_be_planar =
      pixels % kQuad == 0 && planar.fits() && group_channels <= kMostSlabColumns;
  if (by_pixels.fits() && (backend::prefers_pixel_rows(node) || !can_be_planar)) return by_pixels;
  return can_be_planar ? std::optional(planar) : std::nullopt;
}

struct SlabCut {
  std::int64_t slab_columns;
  std::int64_t split_rows;
};

class SlabCutter {
 public:
  SlabCutter(const GpuInfo& gpu, const tenon_operand& x, const GroupMatrix& matrix)
      : matrix_(matrix),
        images_(x.shape[0]),
        multiprocessors_(gpu.multiprocessors),
        sector_(kSectorBytes / size_of(x.dtype)) {}

  // One launch is quickest for a few rows, and for somewhat more if its blocks fill the GPU.
  SlabCut choose() const {
    constexpr std::int64_t kMostQuadsInFewBlocks = 7 * kBlockSize;
    constexpr std::int64_t kMostQuadsInManyBlocks = 16 * kBlockSize;
    const std::int64_t columns = unsplit_columns();
    const std::int64_t most = fills_gpu(columns) ? kMostQuadsInManyBlocks : kMostQuadsInFewBlocks;
    return quads(columns) <= most ? SlabCut{columns, matrix_.rows} : cut_for_two_launches();
  }

 private:
  // The narrowest slab of at least so many columns.
  std::int64_t at_least(std::int64_t columns) const {
    const std::int64_t unit = matrix_.narrowest_slab();
    if (matrix_.is_planar) return unit;
    return std::min({round_up(columns, unit), kMostSlabColumns / unit * unit, matrix_.columns});
  }

  std::int64_t quads(std::int64_t columns) const {
    return matrix_.rows * divide_up(columns, kQuad);
  }
  std::int64_t slabs(std::int64_t columns) const {
    return images_ * divide_up(matrix_.columns, columns);
  }
  bool fills_gpu(std::int64_t columns) const { return 2 * slabs(columns) >= multiprocessors_; }

  // Slabs are narrow, unless that leaves threads idle or makes blocks crowd the multiprocessors.
  std::int64_t unsplit_columns() const {
    const std::int64_t least = fills_gpu(at_least(sector_)) ? sector_ : sector_ / 2;
    return at_least(std::max({least, kMostSlabColumns / matrix_.rows,
                              images_ * matrix_.columns / (2 * multiprocessors_)}));
  }

  // Each block of the second launch reads the moments of all its groups' splits, so slabs are only
  // as wide as streaming needs.
  SlabCut cut_for_two_launches() const {
    constexpr std::int64_t kStreamedColumns = 64;
    constexpr std::int64_t kLeastQuadsToShareMultiprocessor = 6 * kBlockSize;
    const std::int64_t columns = at_least(kStreamedColumns);
    const std::int64_t work = slabs(columns) * quads(columns) / multiprocessors_;
    const std::int64_t resident =
        std::clamp<std::int64_t>(work / kLeastQuadsToShareMultiprocessor, 1, kResidentGroupBlocks);
    const std::int64_t splits =
        std::min(resident * multiprocessors_ / slabs(columns), quads(columns) / kBlockSize);
    return {columns, divide_up(matrix_.rows, std::max<std::int64_t>(splits, 1))};
  }

  GroupMatrix matrix_;
  std::int64_t images_;
  std::int64_t multiprocessors_;
  std::int64_t sector_;  // In elements.
};

SlabMatrix describe_slabs(const tenon_operand& image, const GroupMatrix& matrix,
                          const SlabCut& cut) {
  if (matrix.is_planar) {
    const bool is_vector = is_aligned(image.data, kQuad * size_of(image.dtype));
    return {{elements_of(image), is_vector, 1}, stride_of(image, 0), matrix.rows * kQuad, kQuad};
  }
  return {quads_of(image, 1), stride_of(image, 0), cut.slab_columns,
          backend::merged_space(image).strides[0][0]};
}

GroupNormParams describe_group_norm(const tenon_node& node, const GroupMatrix& matrix,
                                    const SlabCut& cut) {
  const tenon_group_normalize_params& asked = *node.params.group_normalize;
  const tenon_operand& x = node.inputs[0];
  const int slab_quads = static_cast<int>(divide_up(cut.slab_columns, kQuad));
  const int slab_groups = static_cast<int>(cut.slab_columns / matrix.group_columns);
  const int lanes =
      static_cast<int>(std::bit_floor<unsigned>(std::max(kBlockSize / slab_groups, 1)));
  const int group_channels = static_cast<int>(x.shape[1] / asked.groups);
  GroupNormParams params{
      .x = describe_slabs(x, matrix, cut),
      .y = describe_slabs(node.outputs[0], matrix, cut),
      .epsilon = static_cast<float>(asked.epsilon),
      .epilogue = asked.epilogue,
      .rows = static_cast<int>(matrix.rows),
      .columns = static_cast<int>(matrix.columns),
      .groups = static_cast<int>(asked.groups),
      .slab_columns = static_cast<int>(cut.slab_columns),
      .slab_groups = slab_groups,
      .split_rows = static_cast<int>(cut.split_rows),
      .rows_at_once = kBlockSize / slab_quads,
      .slabs = FastDivmod<int>(divide_up(matrix.columns, cut.slab_columns)),
      .splits = FastDivmod<int>(divide_up(matrix.rows, cut.split_rows)),
      .slab_quads = FastDivmod<int>(slab_quads),
      .group_columns = FastDivmod<int>(matrix.group_columns),
      .group_channels = FastDivmod<int>(group_channels),
      .inverse_count = 1 / static_cast<double>(matrix.rows * matrix.group_columns),
      .group_lane_bits = std::countr_zero<unsigned>(lanes),
      .group_warps = divide_up(lanes, kWarpSize),
      .array_pitch = round_up(slab_groups * group_channels, kQuad),
      .is_planar = matrix.is_planar,
      .channel_rows = FastDivmod<int>(divide_up(element_count(x, 2, x.rank), kQuad)),
      .split_totals = static_cast<GroupTotals*>(node.workspace)};
  for (int t = 0; t < backend::kGroupTermCount; ++t) {
    const tenon_operand& term = backend::group_term(node, t);
    params.terms[t] = {elements_of(term), stride_of(term, 0), stride_of(term, 1)};
  }
  return params;
}

}  // namespace

bool query_group_normalize(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_group_normalize_params& asked = *node.params.group_normalize;
  const tenon_operand& x = node.inputs[0];
  const std::optional<GroupMatrix> matrix = choose_matrix(node);
  if (x.dtype == TENON_FLOAT64 || !matrix) return false;
  for (const tenon_operand* image : {&x, node.outputs}) {
    if (backend::merged_space(*image).strides[0][0] >= kLongestGroupSide) return false;
  }
  for (int i = 1; i < node.input_count; ++i) {
    if (node.inputs[i].dtype == TENON_FLOAT64) needs.inputs[i].dtype = TENON_FLOAT32;
  }
  if (node.outputs[0].dtype == TENON_FLOAT64) needs.outputs[0].dtype = TENON_FLOAT32;
  backend::want_group_layout(node, needs, !matrix->is_planar);
  const std::int64_t splits =
      divide_up(matrix->rows, SlabCutter(gpu, x, *matrix).choose().split_rows);
  if (splits > 1) needs.workspace_bytes = x.shape[0] * asked.groups * splits * sizeof(GroupTotals);
  return backend::is_known_activation(asked.epilogue.activation);
}

void emit_group_normalize(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const GroupMatrix matrix = choose_matrix(node).value();
  GroupNormParams params = describe_group_norm(node, matrix, SlabCutter(gpu, x, matrix).choose());
  const std::size_t shared_bytes = sizeof(GroupTotals) * params.slab_groups * params.group_warps +
                                   sizeof(float) * kChannelArrays * params.array_pitch;
  const Launch launch{group_norm_kernel(x.dtype),
                      x.shape[0] * params.splits.value * params.slabs.value, kBlockSize,
                      static_cast<int>(shared_bytes)};
  params.measures = true;
  if (params.splits.value > 1) {
    commands.add(launch, params);
    params.measures = false;
  }
  params.normalizes = true;
  commands.add(launch, params);
}

}  // namespace tenon::cuda
