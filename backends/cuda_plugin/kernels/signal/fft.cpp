// Cuts an FFT into stages. A frame that fits in shared memory needs only one.
#include "backends/cuda_plugin/kernels/signal/fft.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

using backend::Complex;

constexpr int kFftBlockPoints = 1024;
// With several stages, a block needs a few neighbouring columns to read whole sectors.
constexpr int kLongestPartialColumn = kFftBlockPoints / 4;

// The radices of each stage.
std::vector<std::vector<int>> stages_of(std::int64_t points) {
  const int longest = points <= kLongestFftColumn ? kLongestFftColumn : kLongestPartialColumn;
  std::vector<std::vector<int>> stages(1);
  int size = 1;
  for (const int radix : backend::find_radices(points).value_or(backend::Radices())) {
    if (size * radix > longest) {
      stages.emplace_back();
      size = 1;
    }
    stages.back().push_back(radix);
    size *= radix;
  }
  return stages;
}

// An odd number of whole frames keeps a warp, which moves them one by one, out of its own banks.
int block_width(const GpuInfo& gpu, int size, std::int64_t columns, bool are_whole_frames) {
  const int most = std::max(kFftBlockPoints / size, 1);
  if (!are_whole_frames) return most;
  const auto width = std::min<std::int64_t>(most, divide_up(columns, gpu.multiprocessors));
  return static_cast<int>(width % 2 == 0 ? width - 1 : width);
}

template <class T>
void set_passes(FftStage<T>& stage, std::span<const int> radices) {
  const std::int64_t length = stage.operands.length();
  int done = 1;  // The product of the radices so far.
  stage.pass_count = 0;
  for (const int radix : radices) {
    stage.passes[stage.pass_count++] = {
        .radix = radix,
        .butterflies = FastDivmod<int>(stage.size.value * stage.width.value / radix),
        .run = FastDivmod<int>(done * stage.width.value),
        .twiddle_step = length / stage.size.value * done,
        .radix_step = length / radix};
    done *= radix;
  }
}

// The workspace holds the roots, and then up to two arrays that the stages write in turn.
template <class T>
void add_fft(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  auto* const roots = static_cast<Complex*>(node.workspace);
  FftStage<T> stage{
      .operands = backend::FftOperands<T>(node, kLongestFftColumn),
      .frames = Indexer(merge_dimensions({node.inputs, node.outputs}, 0, node.inputs->rank - 2)),
      .roots = roots};
  const std::int64_t length = stage.operands.length();
  const std::int64_t points = stage.operands.points();
  commands.add({fft_roots_kernel(), divide_up(length, kBlockSize), kBlockSize},
               RootsParams{roots, length});

  Complex* const first = roots + length;
  std::int64_t done = 1;
  for (const std::vector<int>& radices : stages_of(points)) {
    const int size = std::accumulate(radices.begin(), radices.end(), 1, std::multiplies());
    const std::int64_t columns = stage.frames.count * points / size;
    stage.from = stage.to;
    stage.to = nullptr;
    if (done * size < points) {
      stage.to = stage.from == first ? first + stage.frames.count * points : first;
    }
    stage.size = FastDivmod<int>(size);
    stage.results = FastDivmod<int>(size == points ? stage.operands.results() : size);
    stage.width = FastDivmod<int>(block_width(gpu, size, columns, size == points));
    stage.columns = FastDivmod<std::int64_t>(points / size);
    stage.run = FastDivmod<std::int64_t>(done);
    stage.twiddle_step = length / points * done;
    set_passes(stage, radices);
    const int shared_bytes = 2 * size * stage.width.value * sizeof(Complex);
    commands.add({fft_stage_kernel(node.inputs[0].dtype), divide_up(columns, stage.width.value),
                  kBlockSize, shared_bytes},
                 stage);
    done *= size;
  }
}

}  // namespace

bool query_fft(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  const std::int64_t length = backend::fft_length(node);
  if (!backend::find_radices(length)) return false;
  const std::int64_t points = backend::FftOperands<float>(node, kLongestFftColumn).points();
  const std::int64_t frames = element_count(node.inputs[0], 0, node.inputs[0].rank - 2);
  const auto arrays = std::min<std::int64_t>(std::ssize(stages_of(points)) - 1, 2);
  needs.workspace_bytes = (length + arrays * frames * points) * sizeof(Complex);
  return true;
}

void emit_fft(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  if (node.inputs[0].dtype == TENON_FLOAT64) return add_fft<double>(gpu, node, commands);
  add_fft<float>(gpu, node, commands);
}

}  // namespace tenon::cuda
