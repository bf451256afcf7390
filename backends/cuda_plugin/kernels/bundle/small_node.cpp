// Describes a node as a task of a bundle, if it is small enough and of a kind that one can do.
#include <bit>
#include <utility>

#include "backends/cuda_plugin/kernels/bundle/bundle.hpp"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

// Work with a thread for each output is spread thinly, unless one block can do it all.
constexpr int kSpreadOutputsPerBlock = 128;
constexpr int kWantedTermsPerThread = 8;

using Operands = std::initializer_list<const tenon_operand*>;

bool can_sum(tenon_dtype dtype) {
  return dtype == TENON_FLOAT32 || dtype == TENON_FLOAT64;
}

// Narrows sizes and strides to int, and remembers whether all fitted. A small view of a huge tensor
// can have strides that do not.
class Narrower {
 public:
  int operator()(std::int64_t value) {
    all_fit_ = all_fit_ && std::in_range<int>(value);
    return static_cast<int>(value);
  }
  bool all_fit() const { return all_fit_; }

 private:
  bool all_fit_ = true;
};

class Builder {
 public:
  Builder(const GpuInfo& gpu, TaskKind kind) : gpu_(gpu) { small_.task.kind = kind; }

  // The outputs are the first `rank` dimensions of operand 0. Absent operands are left out.
  void set_operands(std::span<const tenon_operand* const> operands, int rank) {
    static constexpr tenon_operand kAbsent{};
    const tenon_operand* present[TENON_MAX_OPERANDS];
    std::ranges::fill(present, &kAbsent);
    const auto end = std::copy_if(operands.begin(), operands.end(), present,
                                  [](const auto* operand) { return is_present(*operand); });
    const Dimensions dimensions = merge_dimensions(present, 0, rank);
    rank_fits_ = dimensions.rank <= kMostTaskRank;
    if (!rank_fits_) return;

    Task& task = small_.task;
    task.outputs = narrow_(dimensions.count);
    task.rank = dimensions.rank;
    task.operand_count = static_cast<int>(end - present);
    for (int d = 0; d < task.rank; ++d) {
      task.shape[d] = FastDivmod<int>(dimensions.shape[d]);
    }
    for (int i = 0; i < task.operand_count; ++i) {
      TaskOperand& operand = small_.operands.emplace_back(TaskOperand{elements_of(*present[i])});
      for (int d = 0; d < task.rank; ++d) {
        operand.strides[d] = narrow_(dimensions.strides[i][d]);
      }
    }
  }

  void set_axis(std::int64_t length, std::int64_t first_stride, std::int64_t second_stride = 0) {
    small_.task.length = narrow_(length);
    small_.task.term_strides[0] = narrow_(first_stride);
    small_.task.term_strides[1] = narrow_(second_stride);
  }

  SmallNode& small() { return small_; }

  std::optional<SmallNode> finish_map() {
    const bool fits_a_block = small_.task.outputs <= kBundleThreads;
    return finish(fits_a_block ? kBundleThreads : kSpreadOutputsPerBlock);
  }

  std::optional<SmallNode> finish_sum() {
    Task& task = small_.task;
    if (!fits() || task.length > kMostTermsPerThread * kBundleThreads) return {};
    for (const int stride : task.term_strides) {
      narrow_(std::int64_t{stride} * kMostTermsPerThread * kBundleThreads);
    }
    const int lanes = std::min(divide_up(task.length, kWantedTermsPerThread), kBundleThreads);
    task.lane_bits = std::countr_zero(std::bit_ceil<unsigned>(lanes));
    return finish(kBundleThreads >> task.lane_bits);
  }

 private:
  bool fits() const { return rank_fits_ && narrow_.all_fit(); }

  std::optional<SmallNode> finish(int outputs_per_block) {
    Task& task = small_.task;
    if (!fits()) return {};
    if (task.outputs > gpu_.multiprocessors * outputs_per_block) return {};
    task.outputs_per_block = outputs_per_block;
    task.blocks = divide_up(task.outputs, outputs_per_block);
    // Warps that share an output meet at a barrier, which the whole block must reach.
    const int lanes = 1 << task.lane_bits;
    const int busy_threads = std::min(task.outputs, outputs_per_block) * lanes;
    task.threads = lanes > kWarpSize ? kBundleThreads : round_up(busy_threads, kWarpSize);
    return std::move(small_);
  }

  const GpuInfo& gpu_;
  SmallNode small_{};
  Narrower narrow_;
  bool rank_fits_ = false;
};

std::optional<SmallNode> small_elementwise(const GpuInfo& gpu, const tenon_node& node) {
  Builder builder(gpu, TaskKind::kElementwise);
  std::vector<ScalarInstruction>& instructions = builder.small().instructions;
  instructions.resize(node.params.elementwise->instruction_count);
  const BoundProgram program = bind_program(*node.params.elementwise, node);
  if (translate_for_scalars(program, instructions.data()) > kMostTaskSlots) return {};

  std::vector<const tenon_operand*> operands;
  for (const tenon_operand& input : std::span(node.inputs, node.input_count)) {
    operands.push_back(&input);
  }
  for (const tenon_operand& output : std::span(node.outputs, node.output_count)) {
    operands.push_back(&output);
  }
  builder.set_operands(operands, node.outputs[0].rank);
  return builder.finish_map();
}

std::optional<SmallNode> small_copy(const GpuInfo& gpu, const tenon_node& node) {
  Builder builder(gpu, TaskKind::kGather);
  builder.set_operands(Operands{&node.outputs[0], &node.inputs[0]}, node.outputs[0].rank);
  return builder.finish_map();
}

std::optional<SmallNode> small_gather(const GpuInfo& gpu, const tenon_node& node) {
  const int axis = node.params.gather->axis;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const View lines = View(x).restride(axis, 0);
  Builder builder(gpu, TaskKind::kGather);
  builder.set_operands(Operands{&y, &lines, &node.inputs[1]}, y.rank);
  builder.set_axis(x.shape[axis], stride_of(x, axis));
  builder.small().task.label = lasting_label(node);
  return builder.finish_map();
}

std::optional<SmallNode> small_append(const GpuInfo& gpu, const tenon_node& node) {
  const int axis = node.params.append->axis;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const View written = View(y).resize(axis, x.shape[axis]);
  static constexpr std::int64_t kRepeated[TENON_MAX_RANK] = {};
  tenon_operand start = node.inputs[1];
  start.strides = kRepeated;

  Builder builder(gpu, TaskKind::kAppend);
  builder.set_operands(Operands{&written, &x, &start}, y.rank);
  builder.set_axis(y.shape[axis], stride_of(y, axis));
  builder.small().task.appended = static_cast<int>(x.shape[axis]);
  builder.small().task.label = lasting_label(node);
  return builder.finish_map();
}

std::optional<SmallNode> small_reduce(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_combiner combiner = node.params.reduce->combiner;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const Dimensions reduced = merge_dimensions({&x}, y.rank, x.rank);
  const bool adds = combiner == TENON_COMBINE_SUM || combiner == TENON_COMBINE_MEAN;
  if (!adds || !can_sum(y.dtype) || reduced.rank > 1) return {};
  Builder builder(gpu, TaskKind::kReduce);
  builder.small().task.is_mean = combiner == TENON_COMBINE_MEAN;
  builder.set_operands(Operands{&y, &x}, y.rank);
  builder.set_axis(reduced.count, reduced.strides[0][0]);
  std::optional<SmallNode> small = builder.finish_sum();
  // A generated kernel is quicker for more. It sums in another order, so the choice must not
  // depend on the node's neighbours.
  if (small && y.dtype == TENON_FLOAT32 && small->task.blocks > 1) return {};
  return small;
}

std::optional<SmallNode> small_matmul(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& a = node.inputs[0];
  const View b = unpacked(node.inputs[1]);
  const tenon_operand& y = node.outputs[0];
  const auto differs = [&](const tenon_operand& x) { return is_present(x) && x.dtype != y.dtype; };
  if (!can_sum(y.dtype) || std::any_of(node.inputs, node.inputs + node.input_count, differs))
    return {};
  if (node.params.matmul->epilogue.activation != TENON_ACTIVATION_NONE) return {};

  const int columns = y.rank - 1;
  const View rows_of_a = View(a).restride(columns, 0);
  const View columns_of_b = View(b).restride(columns - 1, 0);
  std::array<std::int64_t, TENON_MAX_RANK> bias_strides{};
  bias_strides[columns] = stride_of(node.inputs[2], 0);
  tenon_operand bias = node.inputs[2];
  bias.strides = bias_strides.data();

  Builder builder(gpu, TaskKind::kDot);
  builder.set_operands(Operands{&y, &rows_of_a, &columns_of_b, &bias, &node.inputs[3]}, y.rank);
  builder.set_axis(a.shape[columns], stride_of(a, -1), stride_of(b, -2));
  return builder.finish_sum();
}

std::optional<SmallNode> small_scatter(const GpuInfo& gpu, const tenon_node& node) {
  const auto [axis, combiner] = *node.params.scatter;
  const View updates = View(node.inputs[0]).move_last(axis);
  const View indices = View(node.inputs[1]).move_last(axis);
  const View y = View(node.outputs[0]).move_last(axis);
  if (!can_sum(y.dtype) || indices.dtype != TENON_INT64 || combiner != TENON_COMBINE_SUM) return {};

  const int last = y.rank - 1;
  const View update_lines = View(updates).restride(last, 0);
  const View index_lines = View(indices).restride(last, 0);
  Builder builder(gpu, TaskKind::kSearch);
  builder.set_operands(Operands{&y, &update_lines, &index_lines, &y}, y.rank);
  builder.set_axis(updates.shape[last], stride_of(updates, last), stride_of(indices, last));
  builder.small().task.positions = FastDivmod<int>(y.shape[last]);
  builder.small().task.label = lasting_label(node);
  return builder.finish_sum();
}

}  // namespace

std::optional<SmallNode> as_small_node(const GpuInfo& gpu, const tenon_node& node) {
  if (node.output_count == 0) return {};
  const tenon_operand& written = node.kind == TENON_NODE_APPEND ? node.inputs[0] : node.outputs[0];
  if (element_count(written) > gpu.multiprocessors * kBundleThreads) return {};
  switch (node.kind) {
    case TENON_NODE_ELEMENTWISE: return small_elementwise(gpu, node);
    case TENON_NODE_COPY: return small_copy(gpu, node);
    case TENON_NODE_GATHER: return small_gather(gpu, node);
    case TENON_NODE_APPEND: return small_append(gpu, node);
    case TENON_NODE_REDUCE: return small_reduce(gpu, node);
    case TENON_NODE_MATMUL: return small_matmul(gpu, node);
    case TENON_NODE_SCATTER: return small_scatter(gpu, node);
    default: return {};
  }
}

}  // namespace tenon::cuda
