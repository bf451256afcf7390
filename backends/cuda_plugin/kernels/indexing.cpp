// Chooses the kernels for gather and scatter.
#include "backends/cuda_plugin/kernels/indexing.hpp"

#include <mutex>
#include <set>
#include <string>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"
#include "backends/cuda_plugin/kernels/sort.hpp"

namespace tenon::cuda {
namespace {

// With more than these, a gather's threads would queue for the multiprocessors.
constexpr std::int64_t kManyWordsPerMultiprocessor = 4096;

// One thread walks a line this short in less time than a sort takes.
constexpr std::int64_t kLongestUnsortedLine = 32;

// Searching this many indices, all targets together, takes about as long as sorting them.
constexpr std::int64_t kMostSearchedIndices = 1 << 22;

// The distinct lines of a scatter's indices, along the last dimension.
View index_lines(const tenon_node& node) {
  const tenon_operand& indices = node.inputs[1];
  return View(indices).move_last(node.params.scatter->axis).drop_repeats(indices.rank - 1);
}

bool has_long_lines(const tenon_node& node) {
  return node.inputs[1].shape[node.params.scatter->axis] > kLongestUnsortedLine;
}

bool searches_indices(const tenon_node& node) {
  const tenon_scatter_params& scatter = *node.params.scatter;
  const std::int64_t length =
      std::max<std::int64_t>(node.inputs[1].shape[scatter.axis], kSearchThreads);
  return has_long_lines(node) && scatter.combiner != TENON_COMBINE_ASSIGN &&
         element_count(node.outputs[0]) <= kMostSearchedIndices / length;
}

bool sorts_indices(const tenon_node& node) {
  return has_long_lines(node) && !searches_indices(node);
}

std::int64_t order_bytes(const View& lines) {
  return round_up(element_count(lines) * sizeof(std::int64_t), alignof(SortEntry));
}

// Sorts into the start of the workspace, and returns the order with the shape of `updates`.
View add_index_sort(const tenon_node& node, const View& updates, std::int64_t axis_size,
                    CommandList& commands) {
  const View lines = index_lines(node);
  View order = View(lines).make_row_major();
  order.data = node.workspace;
  order.dtype = TENON_INT64;
  SortRows rows = sort_rows_of(lines, tenon_operand{}, order, /*descending=*/false);
  rows.wrap = axis_size;
  add_sort(rows, tenon_operand{}, order, static_cast<char*>(node.workspace) + order_bytes(lines),
           commands);
  return order.repeat_to(updates.shape);
}

}  // namespace

const char* lasting_label(const tenon_node& node) {
  static std::mutex mutex;
  static auto* const labels = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto known = labels->find(node.label);
  return (known != labels->end() ? known : labels->emplace(node.label).first)->c_str();
}

void emit_gather(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const int axis = node.params.gather->axis;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& indices = node.inputs[1];
  const tenon_operand& y = node.outputs[0];
  const View lines = View(x).resize(axis, y.shape[axis]).restride(axis, 0);
  Dimensions<3> dimensions =
      in_memory_order(merge_dimensions({&lines, &y, &indices}, 0, y.rank), 1);

  // Where one index picks a whole row, the row moves in wide words.
  const std::int64_t axis_bytes = stride_of(x, axis) * size_of(x.dtype);
  int word_bytes = size_of(x.dtype);
  if (dimensions.strides[2][dimensions.rank - 1] == 0) {
    Dimensions<3> wide = dimensions;
    const int wide_bytes = widen_words(wide, elements_of(x), elements_of(y));
    if (axis_bytes % wide_bytes == 0) {
      dimensions = wide;
      word_bytes = wide_bytes;
    }
  }
  const bool is_large = dimensions.count > gpu.multiprocessors * kManyWordsPerMultiprocessor;
  const int words = is_large ? kManyGatheredWords : 1;
  Dimensions<3> part = dimensions;
  part.shape[0] = divide_up(dimensions.shape[0], words);
  part.count = dimensions.count / dimensions.shape[0] * part.shape[0];
  const auto step = [&](int operand) { return part.shape[0] * part.strides[operand][0]; };
  commands.allow_faults();
  commands.add({gather_kernel(word_bytes, words), divide_up(part.count, kBlockSize), kBlockSize},
               GatherParams{.x = x.data,
                            .y = y.data,
                            .indices = elements_of(indices),
                            .axis_size = x.shape[axis],
                            .axis_stride = axis_bytes / word_bytes,
                            .words = Indexer(part),
                            .label = lasting_label(node),
                            .part_step = {step(0), step(1), step(2)},
                            .all_words = dimensions.count});
}

bool query_scatter(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  if (sorts_indices(node)) {
    const View lines = index_lines(node);
    const std::int64_t length = lines.shape[lines.rank - 1];
    needs.workspace_bytes =
        order_bytes(lines) + sort_workspace_bytes(element_count(lines) / length, length);
  }
  const tenon_combiner combiner = node.params.scatter->combiner;
  return (combiner >= TENON_COMBINE_SUM && combiner <= TENON_COMBINE_MIN) ||
         combiner == TENON_COMBINE_ASSIGN;
}

void emit_scatter(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const int axis = node.params.scatter->axis;
  const View updates = View(node.inputs[0]).move_last(axis);
  const View indices = View(node.inputs[1]).move_last(axis);
  const View y = View(node.outputs[0]).move_last(axis);
  const int last = y.rank - 1;
  const View order = sorts_indices(node) ? add_index_sort(node, updates, y.shape[last], commands)
                                         : View(tenon_operand{});

  ScatterParams params{elements_of(y),
                       elements_of(updates),
                       elements_of(indices),
                       node.params.scatter->combiner,
                       y.shape[last],
                       updates.shape[last],
                       stride_of(y, last),
                       stride_of(updates, last),
                       stride_of(indices, last),
                       static_cast<const std::int64_t*>(order.data)};
  params.lines = Indexer(merge_dimensions({&updates, &y, &indices, &order}, 0, last));
  params.label = lasting_label(node);
  params.line_count = FastDivmod<std::int64_t>(params.lines.count);
  commands.allow_faults();
  if (searches_indices(node)) {
    return commands.add(
        {scatter_by_search_kernel(backend::widened(y.dtype)), element_count(y), kSearchThreads},
        params);
  }
  const std::int64_t threads = params.lines.count * (sorts_indices(node) ? params.length : 1);
  commands.add(
      {scatter_kernel(backend::widened(y.dtype)), divide_up(threads, kBlockSize), kBlockSize},
      params);
}

}  // namespace tenon::cuda
