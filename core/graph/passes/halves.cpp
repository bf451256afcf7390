// Removes the concatenation in x * cos + cat(-x2, x1) * sin, the "rotate half" of rotary
// embeddings.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/passes/passes.hpp"
#include "core/node/expression.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr int64_t kLeastHalfWidth = 8;  // Shorter runs would not fill a vector.

// x[..., 2 * n] as [..., 2, n].
Tensor in_halves(Tensor x) {
  x.shape.back() /= 2;
  x.shape.insert(x.rank() - 1, 2);
  x.strides.insert(x.strides.size() - 1, x.strides.back() * x.shape.back());
  return x;
}

// A single token's rotation is left as it is, for a backend to fuse with the appends to its caches.
bool has_rows_to_halve(const Node& node) {
  const Tensor& output = node.outputs.front();
  if (output.rank() == 0 || output.rank() >= TENON_MAX_RANK) return false;
  const Size width = output.shape.back();
  if (width.is_symbolic() || width % 2 != 0 || width < 2 * kLeastHalfWidth) return false;
  return std::ranges::none_of(
      node.inputs, [&](const Tensor& input) { return without_repeats(input).numel() == width; });
}

// The positions of the nodes that make each half of the rows of `joined`, for the node
// at `position` alone.
std::optional<std::array<int, 2>> makers_of_halves(const Dataflow& flow, int position,
                                                   const Tensor& joined) {
  const Dataflow::Positions& writers = flow.writers(joined);
  if (writers.back() >= position || flow.readers(joined).size() != 1 || !is_temporary(joined) ||
      !covers_storage(joined)) {
    return std::nullopt;
  }
  std::array<int, 2> makers{};
  for (const int half : {0, 1}) {
    const Tensor part = select(in_halves(joined), -2, half);
    const auto found = std::ranges::find_if(writers, [&](int writer) {
      return same_view(flow[writer].outputs.front(), part) && flow.can_delay(writer, position);
    });
    if (found == writers.end()) return std::nullopt;
    makers[half] = *found;
  }
  return makers;
}

// The reader, computing both halves of its input `index` for each element, and choosing one.
Node with_choice(Draft& draft, const Node& reader, std::size_t index, const Node& first,
                 const Node& second) {
  const Tensor output = in_halves(reader.outputs.front());
  ProgramBuilder builder;
  const auto load = [&](const Tensor& x) { return builder.load(expand(x, output.shape)); };
  const auto value_of = [&](const Node& maker) {
    std::vector<Expression> inputs;
    for (const Tensor& input : maker.inputs)
      inputs.push_back(load(unsqueeze(input, -2)));
    return narrow(builder.include(*maker.as<ElementwiseProgram>(), inputs),
                  maker.outputs.front().dtype);
  };
  const Tensor is_first = draft.constants.derive([&] {
    return apply(TENON_FN_EQ, {unsqueeze(iota(2, output.device()), 1), 0});
  });
  const Expression condition = load(is_first);
  const Expression if_first = value_of(first);
  const Expression joined = choose(condition, if_first, value_of(second));

  std::vector<Expression> inputs;
  for (std::size_t i = 0; i < reader.inputs.size(); ++i)
    inputs.push_back(i == index ? joined : load(in_halves(reader.inputs[i])));
  return builder.finish(reader.label, builder.include(*reader.as<ElementwiseProgram>(), inputs),
                        output);
}

// Both halves are computed for every element, so only a copy beside a negation is worth it.
bool is_copy_and_negation(const Dataflow& flow, const Tensor& joined) {
  const auto copies = [&](int writer) { return flow[writer].is_copy(); };
  const auto negates = [&](int writer) {
    const ElementwiseProgram* program = flow[writer].as<ElementwiseProgram>();
    return program && program->size() == 3 && (*program)[1].opcode == TENON_OP_NEG;
  };
  const Dataflow::Positions& writers = flow.writers(joined);
  return writers.size() == 2 && std::ranges::any_of(writers, copies) &&
         std::ranges::any_of(writers, negates);
}

bool choose_between_halves_at(Dataflow& flow, int position) {
  const Node& reader = flow[position];
  // On the CPU the choice costs more than the two passes that it saves.
  if (!reader.is<ElementwiseProgram>() || !reader.device().is_asynchronous()) return false;
  for (std::size_t index = 0; index < reader.inputs.size(); ++index) {
    const Tensor& joined = reader.inputs[index];
    if (!is_copy_and_negation(flow, joined) || !has_rows_to_halve(reader)) continue;
    if (std::ranges::count(reader.inputs, joined.storage, &Tensor::storage) != 1) continue;
    const auto makers = makers_of_halves(flow, position, joined);
    if (!makers) continue;
    const auto [first, second] = *makers;
    Node chooser = with_choice(flow.draft(), reader, index, flow[first], flow[second]);
    if (!flow.try_replace(position, std::move(chooser))) continue;
    flow.remove(first);
    flow.remove(second);
    return true;
  }
  return false;
}

}  // namespace

void choose_between_halves(Dataflow& flow) {
  flow.rewrite(choose_between_halves_at);
}

}  // namespace tenon::core
