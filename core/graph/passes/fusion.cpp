// Has a node with a program compute one of its inputs, in place of the elementwise node that stored
// it. A reduction takes part as a program that only loads.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/node/expression.hpp"
#include "core/node/programs.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// Up to this many elements, computing a broadcast value over and over costs less than a kernel.
constexpr int64_t kMostElementsToRecompute = 4096;
// An accelerator does this much work, in additions, in the time that it takes to start a kernel.
constexpr int64_t kCostOfLaunch = 1 << 23;
// So little work for each element hides behind the time of moving it.
constexpr int64_t kCostOfMoving = 4;
// A reduction this small can share its kernel with other nodes, but only as a plain one.
constexpr int64_t kMostTermsToKeepPlain = 512;
// The same for a float64 one on an accelerator, if its terms are costly.
constexpr int64_t kMostCostlyTermsToKeepPlain = 16384;
constexpr std::size_t kMostReadersToCopyInto = 4;

// A rough figure for one element, in additions.
int64_t arithmetic_cost(const Node& node) {
  constexpr int64_t kFunctionCost = 16;
  int64_t cost = 0;
  for (const tenon_instruction& instruction : *program_of(node)) {
    const tenon_opcode opcode = instruction.opcode;
    const bool is_slow =
        opcode >= TENON_OP_SQRT || (opcode >= TENON_OP_DIV && opcode <= TENON_OP_POW);
    if (opcode > TENON_OP_CONSTANT) cost += is_slow ? kFunctionCost : 1;
  }
  return cost;
}

// The same for loading its inputs from a cache.
int64_t loading_cost(const Node& node) {
  int64_t bytes = 0;
  for (const Tensor& input : node.inputs)
    bytes += input.element_size();
  return bytes / 2;
}

double distinct_bytes(const Tensor& view) {
  return static_cast<double>(without_repeats(view).numel().hint()) * view.element_size();
}

// The consumer, computing its input `index` as the producer would have.
std::optional<Node> substitute(const Draft& draft, const Node& producer, const Node& consumer,
                               std::size_t index) {
  const Tensor& made = producer.outputs.front();
  ProgramBuilder builder;
  std::vector<Expression> values;
  for (const Tensor& input : producer.inputs) {
    const auto seen = remap(consumer.inputs[index], made, input);
    if (!seen) return std::nullopt;
    values.push_back(builder.load(*seen));
  }
  Expression value = builder.include(*program_of(producer), values);
  // Fusion removes the producer's store, but must keep its wrapping or rounding. If the consumer is
  // a copy, its own store does that.
  if (!consumer.is_copy() && !draft.lowered.contains(made.storage)) {
    value = narrow(value, made.dtype);
  }

  values.clear();
  for (std::size_t i = 0; i < consumer.inputs.size(); ++i)
    values.push_back(i == index ? value : builder.load(consumer.inputs[i]));
  const std::string& label = consumer.is_conversion() ? producer.label : consumer.label;
  Node node = builder.finish(label, builder.include(*program_of(consumer), values),
                             consumer.outputs.front());
  if (producer.precision == consumer.precision) node.precision = consumer.precision;
  if (const MapReduce* reduction = consumer.as<MapReduce>()) {
    if (node.inputs.empty()) return std::nullopt;  // Only its inputs have the reduced dimensions.
    node.params = MapReduce{*program_of(node), reduction->combiner};
  }
  return node;
}

std::optional<Node> fused(const Draft& draft, const Node& producer, const Node& reader,
                          std::size_t index) {
  std::optional<Node> consumer = with_program(reader);
  if (auto node = substitute(draft, producer, *consumer, index)) return node;
  const Tensor& made = producer.outputs.front();
  if (const auto reindexed = reindex(*consumer, consumer->inputs[index], made)) {
    if (auto node = substitute(draft, producer, *reindexed, index)) return node;
  }
  for (const Tensor& input : producer.inputs) {
    if (!split_dims(*consumer, consumer->inputs[index], made, input)) return std::nullopt;
  }
  return substitute(draft, producer, *consumer, index);
}

bool can_take_producers(const Node& node) {
  if (!reduces_numbers(node)) return program_of(node) != nullptr;
  const Size count = node.inputs.front().numel();
  return count.is_symbolic() || count > kMostTermsToKeepPlain;
}

// An accelerator reduces few terms with few threads, but would compute them with a thread for each.
bool is_better_spread_out(const Node& producer, const Node& consumer) {
  if (!reduces_numbers(consumer) || !consumer.device().is_asynchronous()) return false;
  const Tensor& terms = consumer.inputs.front();
  if (terms.dtype != TENON_FLOAT64 || terms.numel().is_symbolic()) return false;
  return terms.numel() <= kMostCostlyTermsToKeepPlain && arithmetic_cost(producer) > kCostOfMoving;
}

using Worthwhile = bool (*)(const Dataflow& flow, const Node& producer, const Tensor& read);

bool is_fill(const Dataflow& /*flow*/, const Node& producer, const Tensor& /*read*/) {
  return producer.inputs.empty() && program_of(producer)->size() == 2;
}

// Whether running the producer `count` times, more often than it has elements, beats storing them.
bool is_cheap_to_repeat(const Node& producer, Size count) {
  if (producer.is_conversion()) return true;
  if (!count.is_symbolic() && count <= kMostElementsToRecompute) return true;
  if (!producer.device().is_asynchronous()) return false;
  const int64_t cost = arithmetic_cost(producer) + loading_cost(producer);
  return cost <= kCostOfMoving || (!count.is_symbolic() && count <= kCostOfLaunch / cost);
}

bool saves_a_kernel(const Dataflow& flow, const Node& producer, const Tensor& read) {
  const Tensor& made = producer.outputs.front();
  if (flow.readers(made).size() > 1) return false;
  return read.numel().hint() <= made.numel().hint() || is_cheap_to_repeat(producer, read.numel());
}

template <Worthwhile is_worthwhile>
bool fuse_an_input(Dataflow& flow, int position) {
  const Node& consumer = flow[position];
  if (!can_take_producers(consumer)) return false;
  for (std::size_t index = 0; index < consumer.inputs.size(); ++index) {
    const auto source = flow.producer(consumer.inputs[index], position);
    if (!source || !flow[*source].is<ElementwiseProgram>()) continue;
    if (!is_worthwhile(flow, flow[*source], consumer.inputs[index])) continue;
    if (is_better_spread_out(flow[*source], consumer)) continue;
    if (!flow.can_delay(*source, position)) continue;

    auto node = fused(flow.draft(), flow[*source], consumer, index);
    if (!node || !flow.try_replace(position, std::move(*node))) continue;
    if (flow.readers(flow[*source].outputs.front()).empty()) flow.remove(*source);
    return true;
  }
  return false;
}

// Whether the readers would move no more bytes, each reading the producer's inputs for itself.
bool saves_traffic(const Dataflow& flow, const Node& producer) {
  const Tensor& made = producer.outputs.front();
  double read_back = 0;
  for (const int reader : flow.readers(made)) {
    for (const Tensor& input : flow[reader].inputs) {
      if (input.storage != made.storage) continue;
      if (input.numel().hint() > made.numel().hint()) return false;
      read_back += distinct_bytes(input);
    }
  }
  double loaded = 0;
  for (const Tensor& input : producer.inputs)
    loaded += distinct_bytes(input);
  const double stored = distinct_bytes(made);
  return read_back / stored * loaded <= loaded + stored + read_back;
}

// The reader, computing for itself every view that it has of the producer's result.
std::optional<Node> without_reading(const Draft& draft, const Node& producer, Node reader) {
  const Tensor& made = producer.outputs.front();
  for (;;) {
    const auto read = std::ranges::find(reader.inputs, made.storage, &Tensor::storage);
    if (read == reader.inputs.end()) return reader;
    std::optional<Node> node = fused(draft, producer, reader, read - reader.inputs.begin());
    if (!node || !draft.allows(*node)) return std::nullopt;
    reader = std::move(*node);
  }
}

bool copy_into_readers(Dataflow& flow, int position) {
  const Node& producer = flow[position];
  if (!producer.is<ElementwiseProgram>() || arithmetic_cost(producer) > kCostOfMoving) return false;
  const Dataflow::Positions& readers = flow.readers(producer.outputs.front());
  if (readers.size() < 2 || readers.size() > kMostReadersToCopyInto) return false;
  // A copy may yet be removed, but not once it computes.
  const auto takes_it = [&](int reader) {
    return can_take_producers(flow[reader]) && !flow[reader].is_copy();
  };
  if (!std::ranges::all_of(readers, takes_it) || !saves_traffic(flow, producer)) return false;
  if (flow.producer(producer.outputs.front(), readers.front()) != position) return false;
  if (!flow.can_delay(position, readers.back())) return false;

  std::vector<std::pair<int, Node>> changes;
  for (const int reader : readers) {
    std::optional<Node> node = without_reading(flow.draft(), producer, flow[reader]);
    if (!node) return false;
    changes.emplace_back(reader, std::move(*node));
  }
  for (auto& [reader, node] : changes)
    flow.replace(reader, std::move(node));
  flow.remove(position);
  return true;
}

}  // namespace

void inline_fills(Dataflow& flow) {
  flow.rewrite(fuse_an_input<is_fill>);
}

void fuse_elementwise(Dataflow& flow) {
  flow.rewrite(fuse_an_input<saves_a_kernel>);
}

void recompute_cheap_values(Dataflow& flow) {
  flow.rewrite(copy_into_readers);
}

}  // namespace tenon::core
