#include "backends/cuda_plugin/kernels/quantized/activations.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/copy.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr std::int64_t kFoundBytes = round_up(sizeof(FoundRanges), 256);

char* bytes_in(void* workspace) {
  return static_cast<char*>(workspace) + kFoundBytes;
}

bool is_flat(const QuantizeParams& params) {
  return params.quads.rank == 1 && params.quads.row_size % kQuad == 0 && params.source.is_vector &&
         params.target.is_vector;
}

}  // namespace

Activations::Activations(const tenon_operand& a, std::int64_t groups, const Quantization& given)
    : elements_(elements_of(a)), given_(given) {
  const std::int64_t channels = a.shape[1] / groups;
  const std::int64_t group_stride = groups > 1 ? channels * a.strides[1] : 0;
  if (a.rank == 2) {
    shape_ = {1, 1, a.shape[0], groups, channels};
    strides_ = {0, 0, stride_of(a, 0), group_stride, stride_of(a, 1)};
  } else {
    shape_ = {a.shape[0], a.shape[2], a.shape[3], groups, channels};
    strides_ = {stride_of(a, 0), stride_of(a, 2), stride_of(a, 3), group_stride, stride_of(a, 1)};
  }
}

std::int64_t Activations::workspace_bytes() const {
  return kFoundBytes + shape_[kImage] * padded_strides()[kImage];
}

// The depthwise kernel reads whole quads, which must not pass the end of a.
bool Activations::is_ready() const {
  const auto is_whole = [](std::int64_t stride) { return stride % kChunkBytes == 0; };
  return elements_.dtype != TENON_FLOAT32 && is_aligned(elements_.data, kChunkBytes) &&
         strides_[kChannel] == 1 && shape_[kChannel] % kQuad == 0 &&
         std::all_of(strides_.begin(), strides_.begin() + kChannel, is_whole);
}

Activations::Sizes Activations::padded_strides() const {
  Sizes strides{};
  strides[kChannel] = 1;
  strides[kGroup] = round_up(shape_[kChannel], kChunkBytes);
  for (int d = kAcross; d >= 0; --d) {
    strides[d] = strides[d + 1] * shape_[d + 1];
  }
  return strides;
}

tenon_operand Activations::view(void* data, tenon_dtype dtype, const Sizes& strides) const {
  return {data, shape_.data(), strides.data(), kRank, dtype};
}

bool Activations::has_whole_rows() const {
  return is_aligned(elements_.data, kChunkBytes) && strides_[kChannel] == 1 &&
         shape_[kChannel] % kChunkBytes == 0 &&
         strides_[kAcross] * size_of(elements_.dtype) % kChunkBytes == 0;
}

QuantizeParams Activations::describe_quantize(const GpuInfo& gpu, void* workspace) const {
  const Sizes strides = padded_strides();
  const tenon_operand source = view(elements_.data, elements_.dtype, strides_);
  const tenon_operand target = view(bytes_in(workspace), TENON_UINT8, strides);
  const Dimensions<2> merged = merge_dimensions({&source, &target}, 0, kRank);
  const QuadIndexer quads(merged);
  const auto ranges = std::min<std::int64_t>(
      {divide_up(quads.count, kRangeThreads), 2 * gpu.multiprocessors, kMostRanges});
  return {.quads = quads,
          .source = quads_of(elements_, merged, 0),
          .target = quads_of(elements_of(target), merged, 1),
          .given = given_,
          .found = static_cast<FoundRanges*>(workspace),
          .range_count = is_dynamic() ? static_cast<int>(ranges) : 0};
}

std::span<const Range> Activations::find_ranges(const GpuInfo& gpu, void* workspace,
                                                CommandList& commands) const {
  const QuantizeParams params = describe_quantize(gpu, workspace);
  commands.add({find_ranges_kernel(is_flat(params)), params.range_count, kRangeThreads}, params);
  return {params.found->of_blocks, static_cast<std::size_t>(params.range_count)};
}

Activations::Bytes Activations::prepare(const GpuInfo& gpu, void* workspace,
                                        CommandList& commands) const {
  constexpr int kBlocksPerSm = 4;
  if (is_ready()) return {static_cast<const char*>(elements_.data), strides_, given_};
  Bytes bytes{bytes_in(workspace), padded_strides(), given_};
  if (elements_.dtype != TENON_FLOAT32) {
    add_copy(view(elements_.data, elements_.dtype, strides_),
             view(bytes_in(workspace), elements_.dtype, bytes.strides), commands);
    return bytes;
  }

  const QuantizeParams params = describe_quantize(gpu, workspace);
  if (is_dynamic()) {
    find_ranges(gpu, workspace, commands);
    bytes.quantization = {&params.found->scale, &params.found->zero, false};
  }
  const auto blocks = std::min<std::int64_t>(divide_up(params.quads.count, kBlockSize),
                                             kBlocksPerSm * gpu.multiprocessors);
  commands.add({quantize_kernel(is_flat(params)), blocks, kBlockSize}, params);
  return bytes;
}

}  // namespace tenon::cuda
