// Chooses among the kernels for softmax and normalisation, by the rows' length, number and layout.
#include "backends/cuda_plugin/kernels/rows/rows.hpp"

#include <bit>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"
#include "backends/cuda_plugin/kernels/narrow_rows.hpp"

namespace tenon::cuda {
namespace {

constexpr int kThreadsForShortRows = 128;
constexpr int kThreadsPerMultiprocessor = 1024;

bool rows_are_in_phase(const RowParams& params) {
  const auto phase = [](const Quads& quads) {
    return reinterpret_cast<std::uintptr_t>(quads.data) / size_of(quads.dtype) % kQuad;
  };
  const auto keeps_phase = [](const auto& axis) {
    return (axis.strides[0] - axis.strides[1]) % kQuad == 0;
  };
  return phase(params.x) == phase(params.y) &&
         std::all_of(params.rows.axes, params.rows.axes + params.rows.rank, keeps_phase);
}

RowParams describe_rows(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  RowParams params{quads_of(x, -1), quads_of(y, -1)};
  params.rows = Indexer(in_memory_order(merge_dimensions({&x, &y}, 0, x.rank - 1), 1));
  params.length = element_count(x) / params.rows.count;
  params.is_in_phase = rows_are_in_phase(params);
  return params;
}

template <class Test>
bool any_operand(const RowParams& params, Test test) {
  return test(params.x) || test(params.y) || test(params.weight) || test(params.bias);
}

bool is_double(const Quads& quads) {
  return quads.dtype == TENON_FLOAT64;
}

bool has_dense_floats(const RowParams& params) {
  return !any_operand(params, [](const Quads& quads) {
    return quads.data != nullptr && (quads.step != 1 || is_double(quads));
  });
}

bool has_aligned_quads(const RowParams& params) {
  const auto is_unaligned = [](const Quads& quads) {
    return quads.data != nullptr && !quads.is_vector;
  };
  return params.length % kQuad == 0 && !any_operand(params, is_unaligned);
}

bool has_even_rows(const RowParams& params, int longest) {
  return params.length >= kWarpSize && params.length <= longest && params.rows.rank == 1 &&
         has_dense_floats(params);
}

bool has_long_rows(const RowParams& params) {
  return params.length > kLongestShortRow && params.length <= kLongestLongRow &&
         params.is_in_phase && has_dense_floats(params);
}

bool has_rows_side_by_side(const GpuInfo& gpu, const RowParams& params) {
  const auto& strides = params.rows.axes[params.rows.rank - 1].strides;
  return params.y.step != 1 && strides[1] == 1 && params.length <= kLongestStridedRow &&
         params.rows.count >= gpu.multiprocessors * kWarpSize && !is_double(params.x);
}

bool has_many_narrow_rows(const GpuInfo& gpu, const RowParams& params) {
  const auto suits = [&](const Quads& quads, int operand) {
    return are_many_narrow_rows(gpu, quads, params.rows.count, params.length,
                                params.rows.axes[0].strides[operand]);
  };
  return params.rows.rank == 1 && has_dense_floats(params) && suits(params.x, 0) &&
         suits(params.y, 1);
}

void add_narrow_rows(const RowParams& params, Kernel kernel, CommandList& commands) {
  commands.add(narrow_rows_launch(kernel, params.rows.count, params.length), params);
}

void add_short_softmax(const GpuInfo& gpu, RowParams params, CommandList& commands) {
  const int quads = params.length / kQuad;
  const std::int64_t spare = gpu.multiprocessors * kThreadsPerMultiprocessor / params.rows.count;
  const std::int64_t wanted = std::max<std::int64_t>(divide_up(quads, kMostQuadsPerLane), spare);
  const int lanes = std::bit_ceil<unsigned>(std::clamp<int>(wanted, kMostEdges, kWarpSize));
  params.lanes = FastDivmod<int>(lanes);
  commands.add({short_softmax_kernel(params.x.dtype, divide_up(quads, lanes), params.logarithm),
                divide_up(params.rows.count * lanes, kShortRowThreads), kShortRowThreads},
               params);
}

void add_strided_softmax(RowParams params, CommandList& commands) {
  const int lanes = std::bit_ceil<unsigned>(divide_up(params.length, kMostStridedValues));
  const int threads = std::clamp(lanes * 2 * kWarpSize, kShortRowThreads, kMostRowThreads);
  params.lanes = FastDivmod<int>(lanes);
  commands.add(
      {strided_softmax_kernel(params.x.dtype, divide_up(params.length, lanes), params.logarithm),
       divide_up(params.rows.count, threads / lanes), threads},
      params);
}

// A row that would crowd the L2 cache between the passes is spread over the shared memory of a
// cluster. So are rows too few to fill the GPU.
void add_long_rows(const GpuInfo& gpu, RowParams params, Kernel kernel, CommandList& commands) {
  constexpr int kRunLength = kLongRowQuadsInFlight * kQuad;
  constexpr int kKeptBytes = 192;  // For each thread, if the multiprocessor has that much.
  const int thread_run_bytes = kRunLength * size_of(params.x.dtype);
  const int room =
      std::min(kKeptBytes, gpu.shared_bytes / kThreadsPerMultiprocessor) / thread_run_bytes;

  // Where rows are many, small blocks leave fewer threads idle.
  const std::int64_t lanes = divide_up(params.length, kRunLength);
  int most_threads = kMostRowThreads;
  if (params.rows.count * lanes > 4 * gpu.multiprocessors * kThreadsPerMultiprocessor) {
    most_threads = std::bit_ceil<unsigned>(
        std::clamp<int>(divide_up(lanes, room + 1), kWarpSize, kMostRowThreads));
  }
  const int threads = std::min<std::int64_t>(round_up(lanes, kWarpSize), most_threads);
  const int runs = divide_up(lanes, threads);

  int blocks = 1;
  if (runs > 1) {
    const int spare = gpu.multiprocessors / params.rows.count;
    const int needed = divide_up(runs - 1, std::max(room, 1));
    blocks = std::min({std::max(needed, spare), runs, gpu.max_cluster_size});
  }
  params.blocks = FastDivmod<int>(blocks);
  params.lanes = FastDivmod<int>(blocks * threads);
  params.kept_runs = std::min(room, divide_up(runs, blocks));
  commands.add({kernel, params.rows.count * blocks, threads,
                params.kept_runs * threads * thread_run_bytes, blocks},
               params);
}

// The threads that share a register-resident row. Edges cost the same however many quads a lane
// takes, so in unaligned rows it takes more.
int lanes_to_normalize(int length, bool is_aligned) {
  if (length > kLongestShortRow) return divide_up(length, kLongestShortRow) * kWarpSize;
  const int quads_per_lane = is_aligned ? 4 : 6;
  const int least = is_aligned ? 4 : kMostEdges;
  const int wanted = divide_up(length, quads_per_lane * kQuad);
  return std::bit_ceil<unsigned>(std::clamp(wanted, least, kWarpSize));
}

// The grid has no more blocks than can be resident, and each loops over rows.
void add_register_normalize(const GpuInfo& gpu, const RowParams& params, CommandList& commands) {
  const bool is_aligned = has_aligned_quads(params);
  const int lanes = lanes_to_normalize(params.length, is_aligned);
  const int quads = divide_up(params.length, lanes * kQuad);
  const bool is_short = lanes <= kWarpSize;
  const int threads = is_short ? kShortRowThreads : lanes;
  const int resident = is_short ? short_normalize_blocks(gpu.architecture, lanes, quads, is_aligned)
                                : kMostRowThreads / threads;
  const int multiple = is_aligned || is_short ? 1 : kQuad;
  const std::int64_t sets =
      std::min<std::int64_t>(divide_up(params.rows.count, threads / lanes * multiple),
                             std::max(gpu.multiprocessors * resident / multiple, 1));
  commands.add({register_normalize_kernel(lanes, quads, is_aligned), sets * multiple, threads},
               params);
}

void add_rows(const GpuInfo& gpu, RowParams params, Kernel (*kernel)(bool, int),
              CommandList& commands) {
  const bool in_doubles = any_operand(params, is_double);
  // While the GPU has threads to spare, a thread for each quad answers soonest.
  const std::int64_t quads = divide_up(params.length, kQuad);
  const bool is_small =
      quads <= kMostRowThreads &&
      quads * params.rows.count <= gpu.multiprocessors * kThreadsPerMultiprocessor;
  const int cached_quads = in_doubles || is_small ? 1 : kMostCachedQuads;
  const int wanted = std::min<std::int64_t>(divide_up(quads, cached_quads), kMostRowThreads);
  const int lanes =
      wanted <= kWarpSize ? std::bit_ceil<unsigned>(wanted) : round_up(wanted, kWarpSize);
  const int threads = lanes <= kWarpSize ? kThreadsForShortRows : lanes;
  params.lanes = FastDivmod<int>(lanes);
  commands.add(
      {kernel(in_doubles, cached_quads), divide_up(params.rows.count, threads / lanes), threads},
      params);
}

}  // namespace

// Long rows with gaps between their elements are faster between two transposes.
bool query_rows(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& x = node.inputs[0];
  if (x.rank > 0 && x.shape[x.rank - 1] > kLongestStridedRow) {
    backend::want_unit_inner_stride(x, needs.inputs[0]);
    backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
  }
  return true;
}

void emit_softmax(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  RowParams params = describe_rows(node);
  params.logarithm = node.params.softmax->logarithm != 0;
  if (has_many_narrow_rows(gpu, params)) {
    return add_narrow_rows(params, narrow_softmax_kernel(params.x.dtype, params.logarithm),
                           commands);
  }
  if (has_long_rows(params)) {
    return add_long_rows(gpu, params, long_softmax_kernel(params.x.dtype), commands);
  }
  if (has_rows_side_by_side(gpu, params)) return add_strided_softmax(params, commands);
  if (params.is_in_phase && has_even_rows(params, kLongestShortRow)) {
    return add_short_softmax(gpu, params, commands);
  }
  add_rows(gpu, params, softmax_kernel, commands);
}

void emit_normalize(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const auto is_fixed = [](const tenon_operand& operand) {
    return !is_present(operand) || backend::is_constant(operand);
  };
  RowParams params = describe_rows(node);
  params.weight = quads_of(node.inputs[1], 0);
  params.bias = quads_of(node.inputs[2], 0);
  params.has_constant_weights = is_fixed(node.inputs[1]) && is_fixed(node.inputs[2]);
  params.reverses_rows = commands.reverses_row_order();
  params.center = node.params.normalize->center != 0;
  params.epsilon = node.params.normalize->epsilon;

  if (has_many_narrow_rows(gpu, params)) {
    return add_narrow_rows(params, narrow_normalize_kernel(), commands);
  }
  // A few wide rows are better shared among more threads.
  const int longest =
      params.rows.count < gpu.multiprocessors ? kLongestShortRow : kLongestRegisterRow;
  if (has_even_rows(params, longest)) return add_register_normalize(gpu, params, commands);
  if (params.length > kLongestRegisterRow && has_long_rows(params)) {
    return add_long_rows(gpu, params, long_normalize_kernel(params.x.dtype), commands);
  }
  add_rows(gpu, params, normalize_kernel, commands);
}

}  // namespace tenon::cuda
