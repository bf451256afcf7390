// Sets up direct convolution.
#include "backends/cuda_plugin/kernels/window.hpp"

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// Where dimension d of [N, C, space...] falls once space has kSpaceRank dimensions.
int padded_dimension(const tenon_operand& operand, int d) {
  return d < 2 ? d : d + 2 + kSpaceRank - operand.rank;
}

void copy_strides(const tenon_operand& operand, std::int64_t (&strides)[2 + kSpaceRank]) {
  for (int d = 0; is_present(operand) && d < operand.rank; ++d) {
    strides[padded_dimension(operand, d)] = operand.strides[d];
  }
}

}  // namespace

SlidingWindow describe_sliding(const tenon_operand& x, const tenon_operand& y,
                               const tenon_window& window, int width) {
  SlidingWindow sliding{{{1, 0, 1, 1, 1, 0, 0}}, x.strides[0], x.strides[1]};
  for (int d = 2; d < x.rank; ++d) {
    const int s = d - 2;
    sliding.axes[padded_dimension(x, d) - 2] = {
        x.shape[d],         x.strides[d],         window.size[s],     window.stride[s],
        window.dilation[s], window.pad_before[s], window.pad_after[s]};
  }
  Dimensions<kPlaceCount> places{y.rank, element_count(y), {}, {}};
  for (int d = 0; d < y.rank; ++d) {
    places.shape[d] = y.shape[d];
    places.strides[kPlaceOffset][d] = stride_of(y, d);
    places.strides[kPlaceImage + padded_dimension(y, d)][d] = 1;
  }
  places = in_memory_order(places, kPlaceOffset);
  const bool has_inner_channels = places.strides[kPlaceChannel][y.rank - 1] == 1;
  sliding.outputs = QuadIndexer(places, has_inner_channels ? width : 1);
  return sliding;
}

void add_direct_convolution(const tenon_node& node, const tenon_operand& weight,
                            CommandList& commands) {
  const tenon_convolution_params& convolution = *node.params.convolution;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  DirectConvolutionParams params{x.data,
                                 weight.data,
                                 elements_of(node.inputs[2]),
                                 elements_of(node.inputs[3]),
                                 elements_of(y),
                                 convolution.epilogue,
                                 weight.shape[1],
                                 FastDivmod<std::int64_t>(weight.shape[0] / convolution.groups),
                                 stride_of(node.inputs[2], 0)};
  copy_strides(weight, params.weight_strides);
  copy_strides(node.inputs[3], params.residual_strides);
  params.sliding = describe_sliding(x, y, convolution.window, 1);
  commands.add(
      {direct_convolution_kernel(x.dtype), divide_up(element_count(y), kBlockSize), kBlockSize},
      params);
}

}  // namespace tenon::cuda
