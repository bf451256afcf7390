#include <optional>
#include <utility>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/node/expression.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// Up to this many elements, computing a broadcast value over and over costs less than a kernel.
constexpr int64_t kMostElementsToRecompute = 4096;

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
  Expression value = builder.include(*producer.as<ElementwiseProgram>(), values);
  // Fusion removes the producer's store, but must keep its wrapping or rounding. If the consumer is
  // a copy, its own store does that.
  if (!consumer.is_copy() && !draft.lowered.contains(made.storage)) {
    value = narrow(value, made.dtype);
  }

  values.clear();
  for (std::size_t i = 0; i < consumer.inputs.size(); ++i)
    values.push_back(i == index ? value : builder.load(consumer.inputs[i]));
  const std::string& label = consumer.is_conversion() ? producer.label : consumer.label;
  return builder.finish(label, builder.include(*consumer.as<ElementwiseProgram>(), values),
                        consumer.outputs.front());
}

std::optional<Node> fused(const Draft& draft, const Node& producer, const Node& consumer,
                          std::size_t index) {
  if (auto node = substitute(draft, producer, consumer, index)) return node;
  const auto reindexed = reindex(consumer, consumer.inputs[index], producer.outputs.front());
  return reindexed ? substitute(draft, producer, *reindexed, index) : std::nullopt;
}

using Worthwhile = bool (*)(const Dataflow& flow, const Node& producer, const Node& consumer);

bool is_fill(const Dataflow& /*flow*/, const Node& producer, const Node& /*consumer*/) {
  return producer.inputs.empty() && producer.as<ElementwiseProgram>()->size() == 2;
}

bool saves_a_kernel(const Dataflow& flow, const Node& producer, const Node& consumer) {
  const Tensor& made = producer.outputs.front();
  const Size count = consumer.outputs.front().numel();
  if (flow.readers(made).size() > 1) return false;
  const bool is_small = !count.is_symbolic() && count <= kMostElementsToRecompute;
  return is_small || producer.is_conversion() || count.hint() <= made.numel().hint();
}

template <Worthwhile is_worthwhile>
bool fuse_an_input(Dataflow& flow, int position) {
  const Node& consumer = flow[position];
  if (!consumer.is<ElementwiseProgram>()) return false;
  for (std::size_t index = 0; index < consumer.inputs.size(); ++index) {
    const auto source = flow.producer(consumer.inputs[index], position);
    if (!source || !flow[*source].is<ElementwiseProgram>()) continue;
    if (!is_worthwhile(flow, flow[*source], consumer) || !flow.can_delay(*source, position))
      continue;

    auto node = fused(flow.draft(), flow[*source], consumer, index);
    if (!node || !flow.try_replace(position, std::move(*node))) continue;
    if (flow.readers(flow[*source].outputs.front()).empty()) flow.remove(*source);
    return true;
  }
  return false;
}

}  // namespace

void inline_fills(Dataflow& flow) {
  flow.rewrite(fuse_an_input<is_fill>);
}

void fuse_elementwise(Dataflow& flow) {
  flow.rewrite(fuse_an_input<saves_a_kernel>);
}

}  // namespace tenon::core
