// Chooses the layout of a group normalisation, and cuts it into slabs and splits.
#include "backends/cuda_plugin/kernels/group_norm/group_norm.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>  // TUNING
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
  bool is_cluster = false;
};

SlabCut choose_cut(const GpuInfo& gpu, const tenon_operand& x, const GroupMatrix& matrix) {
  const std::int64_t kMostQuadsForOneLaunch = 16 * kBlockSize;
  const std::int64_t kLeastQuadsToSplit = 4 * kBlockSize;
  const std::int64_t resident_blocks = kResidentGroupBlocks * gpu.multiprocessors;
  const std::int64_t unit = matrix.narrowest_slab();
  const std::int64_t widest =
      matrix.is_planar ? unit : std::min(kMostSlabColumns / unit * unit, matrix.columns);
  const auto at_least = [&](std::int64_t columns) {
    return std::min(round_up(columns, unit), widest);
  };
  const auto blocks = [&](std::int64_t columns) {
    return x.shape[0] * divide_up(matrix.columns, columns);
  };

  if (const char* f = std::getenv("GN")) {  // TUNING
    int c, s, k;
    sscanf(f, "%d %d %d", &c, &s, &k);                                               // TUNING
    const std::int64_t w = at_least(c);                                              // TUNING
    if (k == 0) s = std::max<std::int64_t>(s * gpu.multiprocessors / blocks(w), 1);  // TUNING
    const std::int64_t r = divide_up(matrix.rows, s);                                // TUNING
    return {w, r, k && r < matrix.rows};                                             // TUNING
  }                                                                                  // TUNING
  // One launch is quickest for a few rows. Its slabs are narrow, unless that leaves threads idle or
  // makes more blocks than can run.
  const std::int64_t sector = kSectorBytes / size_of(x.dtype);
  const std::int64_t whole = at_least(std::max(
      {sector / 2, kMostSlabColumns / matrix.rows, x.shape[0] * matrix.columns / resident_blocks}));
  const std::int64_t quads = matrix.rows * divide_up(whole, kQuad);
  if (quads <= kMostQuadsForOneLaunch) return {whole, matrix.rows};

  // Each block of the second launch reads the moments of all its groups' splits, so slabs are only
  // as wide as streaming needs.
  std::int64_t columns = at_least(32);
  if (columns % sector != 0 && 2 * columns <= widest) columns *= 2;
  const std::int64_t splits = std::min(resident_blocks / blocks(columns),
                                       matrix.rows * columns / kQuad / kLeastQuadsToSplit);
  return {columns, divide_up(matrix.rows, std::max<std::int64_t>(splits, 1))};
}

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
      .is_cluster = cut.is_cluster,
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
  const SlabCut cut = choose_cut(gpu, x, *matrix);
  const std::int64_t splits = divide_up(matrix->rows, cut.split_rows);
  if (splits > 1 && !cut.is_cluster)
    needs.workspace_bytes = x.shape[0] * asked.groups * splits * sizeof(GroupTotals);
  return backend::is_known_activation(asked.epilogue.activation);
}

void emit_group_normalize(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const GroupMatrix matrix = choose_matrix(node).value();
  GroupNormParams params = describe_group_norm(node, matrix, choose_cut(gpu, x, matrix));
  const std::size_t shared_bytes =
      sizeof(GroupTotals) * params.slab_groups * (params.group_warps + 1) +
      sizeof(float) * kChannelArrays * params.array_pitch;
  const Launch launch{group_norm_kernel(x.dtype),
                      x.shape[0] * params.splits.value * params.slabs.value, kBlockSize,
                      static_cast<int>(shared_bytes), params.is_cluster ? params.splits.value : 1};
  params.measures = true;
  if (params.splits.value > 1 && !params.is_cluster) {
    commands.add(launch, params);
    params.measures = false;
  }
  params.normalizes = true;
  commands.add(launch, params);
}

}  // namespace tenon::cuda
