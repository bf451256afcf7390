// Chooses what each thread of a resampling takes.
#include "backends/cuda_plugin/kernels/images/resample.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backends/common/images.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/images/channels.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

ResampleAxis plain_axis(const tenon_node& node, int dimension) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  return {.taps = 1,
          .inputs = static_cast<int>(x.shape[dimension]),
          .outputs = static_cast<int>(y.shape[dimension]),
          .x_stride = stride_of(x, dimension),
          .y_stride = stride_of(y, dimension)};
}

// Dimension 0 is the rows, and 1 the columns.
ResampleAxis resampled_axis(const tenon_node& node, int dimension) {
  const tenon_operand& weights = backend::tap_weights(node, dimension);
  ResampleAxis axis = plain_axis(node, node.inputs[0].rank - 2 + dimension);
  axis.first =
      static_cast<const std::int32_t*>(elements_of(backend::tap_indices(node, dimension)).data);
  axis.weights = elements_of(weights).data;
  if (is_present(weights)) axis.taps = static_cast<int>(weights.shape[0]);
  return axis;
}

}  // namespace

bool query_resample(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  // Kernels store their sums or the type of x, and those that sum in float32 also bytes.
  const tenon_dtype given = node.inputs[0].dtype;
  const tenon_dtype result = node.outputs[0].dtype;
  if (result != given && (result != TENON_UINT8 || given == TENON_FLOAT64))
    needs.outputs[0].dtype = given == TENON_FLOAT64 ? TENON_FLOAT64 : TENON_FLOAT32;
  backend::want_dense_tables(node, needs);
  return true;
}

void emit_resample(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const int channel_dimension = x.rank - 3;
  const int column_dimension = x.rank - 1;
  ResampleAxis channels = plain_axis(node, channel_dimension);
  ResampleAxis columns = resampled_axis(node, 1);
  const ResampleAxis rows = resampled_axis(node, 0);
  const int taps = std::max(rows.taps, columns.taps);
  const bool has_few_taps = taps <= kFewTaps && x.dtype != TENON_FLOAT64 && x.dtype != TENON_UINT8;

  const int width = vector_width(size_of(x.dtype));
  const auto both_have_vectors = [&](int dimension) {
    return has_vectors(x, dimension, width) && has_vectors(y, dimension, width);
  };
  ResampledRun run = ResampledRun::kSingle;
  if (both_have_vectors(channel_dimension)) {
    run = ResampledRun::kChannels;
  } else if (columns.first == nullptr && both_have_vectors(column_dimension)) {
    // Columns that stay as they are can play the part of channels.
    std::swap(channels, columns);
    run = ResampledRun::kChannels;
  } else if (has_few_taps && has_vectors(y, column_dimension, kQuad)) {
    run = ResampledRun::kColumns;
  }

  const Indexer images(merge_dimensions({&x, &y}, 0, channel_dimension));
  const Bands bands(
      gpu, {.images = images.count,
            .channel_groups = channels.outputs / (run == ResampledRun::kChannels ? width : 1),
            .rows = rows.outputs,
            .column_groups = columns.outputs / (run == ResampledRun::kColumns ? kQuad : 1),
            .has_inner_channels = channels.y_stride == 1});
  const Kernel kernel = has_few_taps ? few_taps_resample_kernel(x.dtype, run, taps)
                                     : any_taps_resample_kernel(x.dtype, run);
  commands.add({kernel, bands.blocks(), kBlockSize},
               ResampleParams{x.data, elements_of(y), channels, rows, columns, images, bands});
}

}  // namespace tenon::cuda
