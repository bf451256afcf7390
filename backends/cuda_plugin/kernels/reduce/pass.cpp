#include "backends/cuda_plugin/kernels/reduce/pass.hpp"

#include <bit>

#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kBlocksPerMultiprocessor = 8;
constexpr int kCoalescedLanes = 8;
constexpr int kLeastStepsPerLane = 4;
constexpr int kLeastStepsPerLaneOfPart = 16;
constexpr int kMostStepsPerLane = 4096;  // Bounds the rounding error of a running sum.

// The dimensions with row-major strides for operand i.
Dimensions<2> with_dense(Dimensions<2> dimensions, int i) {
  std::int64_t stride = 1;
  for (int d = dimensions.rank - 1; d >= 0; --d) {
    dimensions.strides[i][d] = stride;
    stride *= dimensions.shape[d];
  }
  return dimensions;
}

}  // namespace

tenon_dtype total_type(tenon_dtype dtype) {
  return dtype == TENON_BOOL ? TENON_INT64 : backend::widened(dtype);
}

Pass::Pass(const GpuInfo& gpu, tenon_combiner combiner, const Dimensions<2>& kept,
           const Dimensions<1>& reduced)
    : gpu_(gpu), kept_(in_memory_order(kept, 0)), reduced_(in_memory_order(reduced, 0)) {
  const std::int64_t kept_step = kept_.strides[0][kept_.rank - 1];
  params_.combiner = combiner;
  params_.is_across = kept_step == 1 && reduced_.strides[0][reduced_.rank - 1] != 1;
  params_.kept = QuadIndexer(kept_, params_.is_across ? kQuad : 1);
  params_.reduced = QuadIndexer(reduced_, params_.is_across ? 1 : kQuad);
  params_.lanes = choose_lanes();
  blocks_ = divide_up(params_.kept.count, kBlockSize / params_.lanes);

  // When quads run across the reduction, each block leaves many totals for the second pass, so
  // there are fewer parts.
  const std::int64_t most_parts = wanted_blocks() / blocks_ / (params_.is_across ? 2 : 1);
  const std::int64_t steps = params_.reduced.count;
  const std::int64_t parts =
      std::max(std::min(most_parts, steps / params_.lanes / kLeastStepsPerLaneOfPart),
               divide_up(steps, params_.lanes * kMostStepsPerLane));
  params_.part_size = divide_up(steps, parts);
  params_.parts = FastDivmod<std::int64_t>(divide_up(steps, params_.part_size));
}

std::int64_t Pass::wanted_blocks() const {
  return gpu_.multiprocessors * kBlocksPerMultiprocessor;
}

bool Pass::fills_gpu() const {
  return blocks_ >= wanted_blocks();
}

int Pass::choose_lanes() const {
  const auto power_of_two = [](std::int64_t least, std::int64_t most) {
    return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min(least, most)));
  };
  const std::int64_t items = params_.kept.count;
  const std::int64_t steps = params_.reduced.count;
  const std::int64_t wanted_threads = wanted_blocks() * kBlockSize;
  const int useful = power_of_two(
      std::min(divide_up(wanted_threads, items), divide_up(steps, kLeastStepsPerLane)), kBlockSize);
  // Neighbouring threads must read neighbouring quads, whichever way those run. Memory reaches its
  // full speed only in long runs.
  if (params_.is_across) {
    const bool is_large = items * steps > wanted_threads * kLeastStepsPerLaneOfPart;
    const int side_by_side = power_of_two(items, is_large ? kBlockSize : kCoalescedLanes);
    return std::min(useful, kBlockSize / side_by_side);
  }
  const int least = steps > kBlockSize ? 2 * kCoalescedLanes : kCoalescedLanes;
  return std::max(useful, power_of_two(steps, least));
}

// The workspace holds the parts' totals and then their positions, each in this many bytes.
std::int64_t Pass::partial_bytes() const {
  return parts() == 1 ? 0 : parts() * kept_.count * sizeof(std::int64_t);
}

std::int64_t Pass::workspace_bytes() const {
  return 2 * partial_bytes();
}

Pass Pass::second_pass() const {
  Pass second(gpu_, combiner(), with_dense(kept_, 0), {1, parts(), {parts()}, {{kept_.count}}});
  second.params_.earlier_positions = params_.positions;
  second.params_.part_stride = kept_.count;
  second.params_.parts = FastDivmod<std::int64_t>(1);
  second.params_.part_size = second.params_.reduced.count;
  return second;
}

void Pass::add(const Elements& x, const Elements& y, CommandList& commands) {
  params_.x = params_.is_across ? quads_of(x, kept_, 0) : quads_of(x, reduced_, 0);
  const std::span others = params_.is_across ? std::span(reduced_.strides[0], reduced_.rank)
                                             : std::span(kept_.strides[0], kept_.rank);
  for (const std::int64_t stride : others) {
    if (stride % kQuad != 0) params_.x.is_vector = false;
  }
  params_.y = {y, false, kept_.strides[1][kept_.rank - 1]};
  commands.add({reduce_kernel(total_type(x.dtype), finds_positions(combiner())), blocks_ * parts(),
                kBlockSize},
               params_);
}

void Pass::add_parts(const Elements& x, const Elements& totals, CommandList& commands) const {
  Pass pass = *this;
  pass.kept_ = with_dense(kept_, 1);
  pass.params_.kept = QuadIndexer(pass.kept_, params_.kept.width);
  pass.params_.part_stride = kept_.count;
  pass.add(x, totals, commands);
}

void Pass::add_last(const Elements& x, const Elements& y, std::int64_t count,
                    CommandList& commands) {
  params_.divisor = combiner() == TENON_COMBINE_MEAN ? count : 0;
  params_.positions = static_cast<std::int64_t*>(y.data);
  add(x, finds_positions(combiner()) ? Elements{} : y, commands);
}

void Pass::add_all(const Elements& x, const Elements& y, std::int64_t count, void* workspace,
                   CommandList& commands) const {
  Pass first = *this;
  if (parts() == 1) return first.add_last(x, y, count, commands);

  const Elements totals{workspace, total_type(x.dtype)};
  first.params_.positions =
      reinterpret_cast<std::int64_t*>(static_cast<char*>(workspace) + partial_bytes());
  first.add_parts(x, totals, commands);
  first.second_pass().add_last(totals, y, count, commands);
}

}  // namespace tenon::cuda
