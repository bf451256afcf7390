// The layouts that GEMM operands are asked to have, and the pack node that produces them.
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/convolution/depthwise.hpp"
#include "backends/cuda_plugin/kernels/convolution/narrow.hpp"
#include "backends/cuda_plugin/kernels/copy.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/gemm/stem.hpp"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"
#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {
namespace {

AlignedLayout packed_layout(const tenon_operand& operand, std::uint64_t format) {
  if (format == kPackedFilters) return {operand, 1};
  return {operand, operand.rank - 2, operand.rank - 2};
}

}  // namespace

AlignedLayout::AlignedLayout(const tenon_operand& operand, int dimension, int repeating_dimensions)
    : view(operand) {
  std::int64_t stride = round_up(operand.shape[dimension], elements_per_chunk(operand));
  view.restride(dimension, 1);
  for (int d = operand.rank - 1; d >= 0; --d) {
    if (d == dimension || (d < repeating_dimensions && operand.strides[d] == 0)) continue;
    view.restride(d, stride);
    stride *= operand.shape[d];
  }
  bytes = stride * size_of(operand.dtype);
}

void AlignedLayout::wish(tenon_operand_needs& needs) const {
  std::copy_n(view.strides, view.rank, needs.strides);
}

void want_packed(const tenon_operand& operand, tenon_operand_needs& needs, PackedFormat format) {
  needs.packed_format = format;
  needs.packed_bytes = packed_layout(operand, format).bytes;
}

View unpacked(const tenon_operand& operand) {
  return operand.packed_format == 0 ? View(operand)
                                    : packed_layout(operand, operand.packed_format).view;
}

std::optional<std::int64_t> pixel_pitch(const tenon_operand& operand) {
  if (!is_present(operand)) return 0;
  const View pixels = View(operand).resize(1, 1);
  const Dimensions<1> merged = merge_dimensions({&pixels}, 0, pixels.rank);
  if (merged.rank > 1) return std::nullopt;
  return merged.strides[0][0];
}

void want_pixel_rows(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (is_present(operand) && !(backend::has_unit_stride(operand, 1) && pixel_pitch(operand))) {
    backend::want_channels_last(operand, needs);
  }
}

void want_aligned_pixels(const tenon_operand& x, tenon_operand_needs& needs) {
  if (!has_aligned_runs(x, 1, elements_per_chunk(x))) AlignedLayout(x, 1).wish(needs);
}

GemmOutput convolution_output(const tenon_node& node, std::int64_t channels) {
  const auto channel_quads = [&](const tenon_operand& operand, int dimension) {
    Quads quads = quads_of(operand, dimension);
    if (channels % kQuad != 0) quads.is_vector = false;
    return quads;
  };
  const tenon_operand& residual = node.inputs[3];
  const tenon_operand& y = node.outputs[0];
  return {channel_quads(y, 1),
          channel_quads(node.inputs[2], 0),
          channel_quads(residual, 1),
          pixel_pitch(y).value_or(0),
          pixel_pitch(residual).value_or(0),
          node.params.convolution->epilogue};
}

void add_clear(void* data, std::int64_t bytes, CommandList& commands) {
  commands.add([=](CUstream stream) {
    check(driver().cuMemsetD8Async(device_address(data), 0, bytes, stream), "clear GPU memory");
  });
}

bool has_whole_octets(const GemmParams& gemm) {
  const auto suits = [&](const Quads& matrix, std::int64_t pitch, GemmOperand operand) {
    for (int d = 0; d < gemm.batch.rank; ++d) {
      const auto& axis = gemm.batch.axes[d];
      if (axis.size.value > 1 && axis.strides[operand] % kOctet != 0) return false;
    }
    return matrix.dtype == gemm.a.elements.dtype && matrix.step == 1 && pitch % kOctet == 0 &&
           is_aligned(matrix.data, kChunkBytes);
  };
  const GemmOutput& output = gemm.output;
  return gemm.n % kOctet == 0 && suits(output.y, output.y_pitch, kOperandY) &&
         (output.residual.dtype == TENON_DTYPE_NONE ||
          suits(output.residual, output.residual_pitch, kResidual));
}

bool query_epilogue(const tenon_node& node, const tenon_epilogue& epilogue, tenon_needs& needs) {
  if (node.inputs[0].dtype != TENON_FLOAT64) {
    for (tenon_operand_needs* operand : {&needs.inputs[2], &needs.inputs[3], &needs.outputs[0]}) {
      if (operand->dtype == TENON_FLOAT64) operand->dtype = TENON_FLOAT32;
    }
  }
  return backend::is_known_activation(epilogue.activation);
}

void emit_pack(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const std::uint64_t format = node.params.pack->format;
  if (static_cast<std::uint16_t>(format) == kPackedRowPairs) return add_pair_rows(node, commands);
  if (static_cast<std::uint16_t>(format) == kPackedBands) return add_pack_bands(node, commands);
  if (format == kPackedTaps) return add_pack_taps(node, commands);
  if (format >= kFirstQuantizedFormat) return add_quantized_pack(node, commands);
  AlignedLayout layout = packed_layout(x, format);
  layout.view.data = node.outputs[0].data;
  if (format == kPackedFilters && x.shape[1] % elements_per_chunk(x) != 0) {
    add_clear(layout.view.data, layout.bytes, commands);
  }
  const int repeating = format == kPackedColumns ? x.rank - 2 : 0;
  add_copy(View(x).drop_repeats(repeating), layout.view.drop_repeats(repeating), commands);
}

}  // namespace tenon::cuda
