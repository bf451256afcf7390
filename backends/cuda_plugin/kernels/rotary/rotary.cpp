// Finds the nodes of a graph that the rotary kernel can run. Exporters spell a rotation as
// x * cos + cat(-x2, x1) * sin, which reaches the backend as three nodes: a negation and a copy,
// which fill the halves of the concatenation, and a program for the rest.
#include "backends/cuda_plugin/kernels/rotary/rotary.hpp"

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/program_forms.hpp"

namespace tenon::cuda {
namespace {

constexpr std::size_t kNodesOfRotation = 3;
constexpr std::size_t kMostRotaryNodes = 8;  // Two rotations and two appends.
constexpr std::int64_t kMostRotaryElements = 1 << 16;

bool is_half_of_rotation(const tenon_node& node) {
  return node.kind == TENON_NODE_COPY || is_negation(node);
}

// Takes nodes one at a time, for as long as they can be parts of rotations or appends.
class RotaryFusion {
 public:
  explicit RotaryFusion(tenon_dtype dtype) : dtype_(dtype) {}

  // If it returns false, this object must not be used again.
  bool add(const tenon_node& node) {
    if (is_half_of_rotation(node)) {
      halves_.push_back(&node);
      return true;
    }
    if (node.kind == TENON_NODE_APPEND) return add_append(node);
    const std::optional<SumOfProducts> sum = as_sum_of_products(node);
    return sum && !sum->subtracts && add_rotation(node, *sum);
  }

  // Whether the nodes so far can be one kernel.
  bool is_complete() const { return has_rotation_ && halves_.empty() && !accesses_.race(); }

  RotaryParams params() const { return params_; }

 private:
  RotaryTask* add_task(const tenon_operand& x) {
    const std::int64_t width = x.shape[x.rank - 1];
    const bool suits = width % 2 == 0 && element_count(x) <= kMostRotaryElements;
    if (!suits || params_.task_count == RotaryParams::kMostTasks) return nullptr;
    RotaryTask& task = params_.tasks[params_.task_count++];
    task.rows = static_cast<int>(element_count(x) / width);
    task.half_width = FastDivmod<int>(width / 2);
    return &task;
  }

  // The operand as rows of one or two halves of the task's heads.
  std::optional<PitchedRows> rows(const RotaryTask& task, const tenon_operand& operand,
                                  int halves = 2) const {
    return as_rows(operand, dtype_, task.rows, std::int64_t{halves} * task.half_width.value);
  }

  // Has the kernel read an operand, if it is such rows.
  bool read(const RotaryTask& task, const tenon_operand& operand, PitchedRows& found,
            int halves = 2) {
    const std::optional<PitchedRows> pitched = rows(task, operand, halves);
    if (pitched) found = *pitched;
    accesses_.read(operand);
    return pitched.has_value();
  }

  // The waiting node that fills half 0 of `turned` by a negation, or half 1 by a copy; or null.
  const tenon_node* find_half(const RotaryTask& task, const tenon_operand& turned, int half) const {
    std::optional<PitchedRows> target = rows(task, turned);
    if (!target) return nullptr;
    target->data += std::int64_t{half} * task.half_width.value * size_of(dtype_);
    const auto found = std::ranges::find_if(halves_, [&](const tenon_node* node) {
      return is_negation(*node) == (half == 0) && are_same(rows(task, node->outputs[0], 1), target);
    });
    return found != halves_.end() ? *found : nullptr;
  }

  bool add_rotation(const tenon_node& node, const SumOfProducts& sum) {
    RotaryTask* const task = add_task(node.outputs[0]);
    if (task == nullptr) return false;
    const auto factor = [&](int i) -> const tenon_operand& { return node.inputs[sum.inputs[i]]; };
    // Factors 0 and 1 make one product, and 2 and 3 the other. Any may be the concatenation.
    for (int turned = 0; turned < 4; ++turned) {
      const tenon_node* const negation = find_half(*task, factor(turned), 0);
      const tenon_node* const copy = find_half(*task, factor(turned), 1);
      const std::optional<PitchedRows> y = rows(*task, node.outputs[0]);
      if (negation == nullptr || copy == nullptr || !y) continue;
      std::erase(halves_, negation);
      std::erase(halves_, copy);
      has_rotation_ = true;
      task->rounds_products = sum.rounds_products;
      task->turned = rows(*task, factor(turned)).value_or(PitchedRows{});
      task->y = *y;
      accesses_.write(factor(turned));
      accesses_.write(node.outputs[0]);
      return read(*task, factor(turned ^ 1), task->sines) &&
             read(*task, factor(turned ^ 2), task->x) &&
             read(*task, factor(turned ^ 3), task->cosines) &&
             read(*task, negation->inputs[0], task->negated, 1) &&
             read(*task, copy->inputs[0], task->copied, 1);
    }
    return false;
  }

  // The rotation whose result is `x`, or else a new task that only reads it; or null.
  RotaryTask* task_that_gives(const tenon_operand& x) {
    for (RotaryTask& task : std::span(params_.tasks, params_.task_count)) {
      if (task.cache.data == nullptr && are_same(rows(task, x), task.y)) return &task;
    }
    RotaryTask* const task = add_task(x);
    return task != nullptr && read(*task, x, task->x) ? task : nullptr;
  }

  bool add_append(const tenon_node& node) {
    const int axis = node.params.append->axis;
    const tenon_operand& x = node.inputs[0];
    const tenon_operand& cache = node.outputs[0];
    RotaryTask* const task = task_that_gives(x);
    if (task == nullptr) return false;
    const std::optional<PitchedRows> target = rows(*task, View(cache).resize(axis, x.shape[axis]));
    if (!target) return false;
    task->cache = *target;
    task->start = static_cast<const std::int64_t*>(node.inputs[1].data);
    task->appended = x.shape[axis];
    task->capacity = cache.shape[axis];
    task->position_bytes = stride_of(cache, axis) * size_of(dtype_);
    task->label = lasting_label(node);
    accesses_.read(node.inputs[1]);
    accesses_.write(cache);
    return true;
  }

  tenon_dtype dtype_;
  RotaryParams params_{};
  Accesses accesses_;
  std::vector<const tenon_node*> halves_;  // Those that no rotation has yet claimed.
  bool has_rotation_ = false;
};

void add_rotary(RotaryParams params, tenon_dtype dtype, CommandList& commands) {
  int blocks = 0;
  for (RotaryTask& task : std::span(params.tasks, params.task_count)) {
    task.first_block = blocks;
    blocks += divide_up(task.rows * task.half_width.value, kRotaryThreads);
  }
  commands.allow_faults();
  commands.add({rotary_kernel(dtype), blocks, kRotaryThreads}, params);
}

}  // namespace

std::size_t emit_rotary(Nodes nodes, CommandList& commands) {
  const tenon_node& first = *nodes[0];
  if (nodes.size() < kNodesOfRotation) return 0;
  if (!is_half_of_rotation(first) && first.kind != TENON_NODE_APPEND) return 0;
  const tenon_dtype dtype = first.outputs[0].dtype;
  if (backend::widened(dtype) != TENON_FLOAT32) return 0;

  RotaryFusion fusion(dtype);
  RotaryParams longest{};
  std::size_t taken = 0;
  for (std::size_t i = 0; i < std::min(nodes.size(), kMostRotaryNodes) && fusion.add(*nodes[i]);
       ++i) {
    if (!fusion.is_complete()) continue;
    longest = fusion.params();
    taken = i + 1;
  }
  if (taken > 0) add_rotary(longest, dtype, commands);
  return taken;
}

}  // namespace tenon::cuda
