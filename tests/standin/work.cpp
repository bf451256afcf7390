#include "tests/standin/work.hpp"

#include <algorithm>
#include <cstring>

#include "backends/common/failure.hpp"
#include "backends/cpu/backend.hpp"

namespace tenon::standin {
namespace {

using backend::Failure;

tenon_backend make_kernels() {
  tenon_backend table{.size = sizeof table};
  cpu::make_backend(nullptr, &table, nullptr);
  table.set_thread_count(nullptr, 1);
  return table;
}

const tenon_backend& kernels() {
  static const tenon_backend table = make_kernels();
  return table;
}

template <class Slot, class... Arguments>
void call_kernels(Slot slot, Arguments... arguments) {
  tenon_message message{};
  const tenon_status status = slot(arguments..., &message);
  if (status != TENON_OK) throw Failure(status, message.text);
}

bool is_conditional(const tenon_node* node) {
  return node->kind == TENON_NODE_CONDITIONAL;
}

// Always takes the last node that is free to run. None passes a conditional node.
std::vector<int> latest_order(std::span<const tenon_node* const> nodes) {
  std::vector<bool> done(nodes.size());
  const auto is_free = [&](int i) {
    const std::span dependencies(nodes[i]->dependencies, nodes[i]->dependency_count);
    return !done[i] && std::ranges::all_of(dependencies, [&](int other) { return done[other]; });
  };
  std::vector<int> order;
  while (order.size() < nodes.size()) {
    const auto rest = nodes.subspan(order.size());
    const auto barrier = std::ranges::find_if(rest, is_conditional);
    int next = static_cast<int>(barrier - nodes.begin());
    if (barrier != rest.begin()) --next;
    while (!is_free(next)) {
      --next;
    }
    done[next] = true;
    order.push_back(next);
  }
  return order;
}

bool has_epilogue(const tenon_node& node, const tenon_epilogue& epilogue) {
  const auto extras = std::span(node.inputs, node.input_count).subspan(2);
  return epilogue.activation != TENON_ACTIVATION_NONE ||
         std::ranges::any_of(extras, [](const auto& x) { return x.dtype != TENON_DTYPE_NONE; });
}

}  // namespace

bool is_fused(const tenon_node& node) {
  switch (node.kind) {
    case TENON_NODE_MAP_REDUCE:
    case TENON_NODE_SOFTMAX:
    case TENON_NODE_NORMALIZE:
    case TENON_NODE_GROUP_NORMALIZE:
    case TENON_NODE_ATTENTION:
    case TENON_NODE_RECURRENT:
    case TENON_NODE_FOREST:
    case TENON_NODE_FFT:
    case TENON_NODE_CHOLESKY:
    case TENON_NODE_SOLVE_TRIANGULAR:
    case TENON_NODE_LU:
    case TENON_NODE_TOP_K:
    case TENON_NODE_COMPACT:
    case TENON_NODE_SUPPRESS:
    case TENON_NODE_RESAMPLE:
    case TENON_NODE_WEIGHTED_GATHER:
    case TENON_NODE_QUANTIZED_MATMUL:
    case TENON_NODE_QUANTIZED_CONVOLUTION:
    case TENON_NODE_BLOCK_MATMUL:
    case TENON_NODE_CONDITIONAL:
    case TENON_NODE_APPEND: return true;
    case TENON_NODE_POOL: return node.params.pool->mode > TENON_POOL_AVERAGE_PADDED;
    case TENON_NODE_MATMUL: return has_epilogue(node, node.params.matmul->epilogue);
    case TENON_NODE_CONVOLUTION: return has_epilogue(node, node.params.convolution->epilogue);
    default: return false;
  }
}

tenon_status query_kernels(const tenon_node& node, tenon_needs& needs) {
  if (node.kind == TENON_NODE_TRANSFER || is_conditional(&node)) return TENON_OK;
  if (node.kind == TENON_NODE_CUSTOM) return TENON_ERROR_UNSUPPORTED;
  return kernels().query(nullptr, &node, &needs);
}

Work::Work(const Memory& memory, std::span<const tenon_node* const> nodes) {
  for (const int i : latest_order(nodes)) {
    const tenon_node& node = *nodes[i];
    calls_.push_back(prepare(memory, node));
    if (node.kind == TENON_NODE_PACK) ++pack_count_;
  }
}

void Work::run() const {
  for (const auto& block : blocks_) {
    if (block->state == Block::State::live) continue;
    throw Failure(TENON_ERROR_INTERNAL, block->state == Block::State::freed
                                            ? "memory was used after its stream had freed it"
                                            : "memory was used before its stream had allocated it");
  }
  for (const auto& call : calls_) {
    call();
  }
}

void* Work::locate(const Memory& memory, const void* address, std::int64_t begin,
                   std::int64_t end) {
  const Memory::Place place = memory.find(address, begin, end);
  blocks_.push_back(place.block);
  return place.data;
}

tenon_operand Work::on_host(const Memory& memory, tenon_operand operand) {
  if (operand.dtype == TENON_DTYPE_NONE) return operand;
  std::int64_t first = 0;
  std::int64_t last = 0;
  for (int dim = 0; dim < operand.rank && operand.packed_format == 0; ++dim) {
    const std::int64_t reach = (operand.shape[dim] - 1) * operand.strides[dim];
    (reach < 0 ? first : last) += reach;
  }
  const auto size = static_cast<std::int64_t>(tenon_dtype_size(operand.dtype));
  operand.data = locate(memory, operand.data, first * size, (last + 1) * size);
  return operand;
}

std::function<void()> Work::prepare(const Memory& memory, const tenon_node& node) {
  if (node.kind == TENON_NODE_TRANSFER) return prepare_transfer(memory, node);
  if (is_conditional(&node)) return prepare_conditional(memory, node);
  std::vector<tenon_operand> operands(node.inputs, node.inputs + node.input_count);
  operands.insert(operands.end(), node.outputs, node.outputs + node.output_count);
  for (tenon_operand& operand : operands) {
    operand = on_host(memory, operand);
  }
  tenon_node moved = node;
  moved.inputs = operands.data();
  moved.outputs = operands.data() + node.input_count;
  moved.dependency_count = 0;
  if (node.workspace_bytes > 0) {
    moved.workspace = locate(memory, node.workspace, 0, node.workspace_bytes);
  }

  const tenon_node* const list = &moved;
  tenon_backend_executable* created = nullptr;
  call_kernels(kernels().executable_create, nullptr, &list, 1, 0, &created);
  const std::shared_ptr<tenon_backend_executable> executable(created, kernels().executable_destroy);
  return [executable] { call_kernels(kernels().executable_launch, executable.get(), nullptr); };
}

std::function<void()> Work::prepare_transfer(const Memory& memory, const tenon_node& node) {
  const bool to_host = node.params.transfer->to_host != 0;
  void* const source = to_host ? on_host(memory, *node.inputs).data : node.inputs->data;
  void* const target = to_host ? node.outputs->data : on_host(memory, *node.outputs).data;
  if (Memory::is_device_address(to_host ? target : source)) {
    throw Failure(TENON_ERROR_INTERNAL, "a transfer has no side in host memory");
  }
  return [=, bytes = node.inputs->shape[0]] { std::memcpy(target, source, bytes); };
}

std::function<void()> Work::prepare_conditional(const Memory& memory, const tenon_node& node) {
  const tenon_conditional_params& params = *node.params.conditional;
  const std::span nodes(params.body, params.body_count);
  if (std::ranges::count(nodes, TENON_NODE_TRANSFER, &tenon_node::kind) > 0) {
    throw Failure(TENON_ERROR_UNSUPPORTED, "a body has a transfer");
  }
  const auto* predicate = static_cast<const bool*>(on_host(memory, *node.inputs).data);
  return [predicate, mode = params.mode, body = Work(memory, nodes)] {
    while (*predicate == (mode != TENON_IF_FALSE)) {
      body.run();
      if (mode != TENON_WHILE_TRUE) break;
    }
  };
}

}  // namespace tenon::standin
