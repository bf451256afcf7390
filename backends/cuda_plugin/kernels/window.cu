// Direct convolution in two or three dimensions, with any strides. It runs what the implicit GEMM
// declines, such as depthwise convolutions in float64. A thread slides the window for one output.
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/window.hpp"

namespace tenon::cuda {
namespace {

// The taps of one window along one axis.
class Taps {
 public:
  __device__ Taps(const SlidingWindow& sliding, const Offsets<kPlaceCount>& place, int axis)
      : axis_(sliding.axes[axis]),
        origin_(place[kPlaceSpace + axis] * axis_.stride - axis_.pad_before) {}

  __device__ int64_t count() const { return axis_.taps; }
  __device__ bool is_inside(int64_t tap) const {
    return position(tap) >= 0 && position(tap) < axis_.size;
  }
  __device__ int64_t offset(int64_t tap) const { return position(tap) * axis_.x_stride; }

 private:
  __device__ int64_t position(int64_t tap) const { return origin_ + tap * axis_.dilation; }

  const WindowAxis& axis_;
  int64_t origin_;
};

template <class Element, class T>
__global__ void convolve_directly(const __grid_constant__ DirectConvolutionParams p) {
  const SlidingWindow& sliding = p.sliding;
  grid_dependency_sync();
  if (thread_index() >= sliding.outputs.count) return;
  const Offsets place = sliding.outputs.offsets(thread_index());
  const Taps depth(sliding, place, 0), height(sliding, place, 1), width(sliding, place, 2);
  const int64_t channel = place[kPlaceChannel];
  const int64_t first_input = p.group_outputs.divide(channel).quotient * p.group_inputs;
  const Element* const planes = static_cast<const Element*>(p.x) +
                                place[kPlaceImage] * sliding.x_image_stride +
                                first_input * sliding.x_channel_stride;
  const int64_t* const strides = p.weight_strides;
  const Element* const filter = static_cast<const Element*>(p.weight) + channel * strides[0];

  T sum = 0;
  for (int64_t d = 0; d < depth.count(); ++d) {
    for (int64_t h = 0; h < height.count(); ++h) {
      for (int64_t w = 0; w < width.count(); ++w) {
        const bool is_inside = depth.is_inside(d) && height.is_inside(h) && width.is_inside(w);
        const Element* const x = planes + depth.offset(d) + height.offset(h) + width.offset(w);
        const Element* const weight = filter + d * strides[2] + h * strides[3] + w * strides[4];
        for (int64_t c = 0; c < p.group_inputs; ++c) {
          const T input = is_inside ? static_cast<T>(x[c * sliding.x_channel_stride]) : 0;
          sum += input * static_cast<T>(weight[c * strides[1]]);
        }
      }
    }
  }
  int64_t residual_offset = 0;
  for (int d = 0; d < 2 + kSpaceRank; ++d) {
    residual_offset += place[kPlaceImage + d] * p.residual_strides[d];
  }
  store(p.y, place[kPlaceOffset],
        apply_epilogue(sum, p.bias, channel * p.bias_stride, p.residual, residual_offset,
                       p.epilogue));
}

}  // namespace

Kernel direct_convolution_kernel(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT16: return address_of(convolve_directly<__half, float>);
    case TENON_BFLOAT16: return address_of(convolve_directly<__nv_bfloat16, float>);
    case TENON_FLOAT32: return address_of(convolve_directly<float, float>);
    default: return address_of(convolve_directly<double, double>);
  }
}

}  // namespace tenon::cuda
