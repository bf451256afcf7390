// One layer of a language model, as exporters write it: learnt positions, a causal mask made from
// sizes, a cache that is concatenated, and key heads that are repeated for the queries.
#pragma once

#include <tenon/tenon.hpp>

#include "tests/formats/onnx_writer.hpp"

namespace tenon::test {

inline constexpr std::int64_t kVocabulary = 13;
inline constexpr std::int64_t kKeyHeads = 2;
inline constexpr std::int64_t kHeadWidth = 16;
inline constexpr std::int64_t kMostPositions = 700;

inline GraphSpec small_decoder() {
  constexpr std::int64_t kRepeats = 3;
  constexpr std::int64_t kWidth = kKeyHeads * kRepeats * kHeadWidth;
  const Generator generator(7);
  const auto matrix = [&](const std::string& name, std::int64_t rows, std::int64_t columns) {
    return weight(name, randn({rows, columns}, {}, generator) * 0.2);
  };
  const auto list = [](const std::string& name, const Shape& values) {
    return weight(name, tensor(values));
  };
  const Names cache_sizes{"batch", std::to_string(kKeyHeads), "past", std::to_string(kHeadWidth)};
  const Message swap_heads = attribute("perm", Shape{0, 2, 1, 3});

  GraphSpec graph{
      .inputs = {port("input_ids", DType::int64, {"batch", "new"}),
                 port("past.key", DType::float32, cache_sizes),
                 port("past.value", DType::float32, cache_sizes)},
      .outputs = {untyped("logits"), untyped("present.key"), untyped("present.value")},
      .weights = {matrix("words", kVocabulary, kWidth), matrix("places", kMostPositions, kWidth),
                  matrix("query.w", kWidth, kWidth), matrix("key.w", kWidth, kWidth / kRepeats),
                  matrix("value.w", kWidth, kWidth / kRepeats), matrix("head", kWidth, kVocabulary),
                  list("by_heads", {0, 0, -1, kHeadWidth}), list("joined", {0, 0, -1}),
                  list("repeats", {1, 1, kRepeats, 1, 1}), list("axis_1", {1}), list("axis_2", {2}),
                  list("all_heads", {0, kKeyHeads * kRepeats, -1, kHeadWidth}),
                  weight("zero", full({}, 0)), weight("one", full({}, 1)),
                  weight("two", full({}, 2)), weight("open", zeros({})),
                  weight("shut", full({}, -1e30)), weight("scale", full({}, 0.25))}};
  const auto add = [&](const Messages& nodes) {
    graph.nodes.insert(graph.nodes.end(), nodes.begin(), nodes.end());
  };

  add({node("Shape", {"input_ids"}, {"new_shape"}), node("Gather", {"new_shape", "one"}, {"new"}),
       node("Shape", {"past.key"}, {"past_shape"}), node("Gather", {"past_shape", "two"}, {"past"}),
       node("Add", {"past", "new"}, {"total"}),
       node("Range", {"past", "total", "one"}, {"positions"}),
       node("Range", {"zero", "total", "one"}, {"seen"}),
       node("Unsqueeze", {"positions", "axis_1"}, {"rows"}),
       node("LessOrEqual", {"seen", "rows"}, {"is_visible"}),
       node("Where", {"is_visible", "open", "shut"}, {"mask"}),
       node("Gather", {"words", "input_ids"}, {"word"}),
       node("Gather", {"places", "positions"}, {"place"}), node("Add", {"word", "place"}, {"x"})});
  for (const std::string name : {"query", "key", "value"}) {
    add({node("MatMul", {"x", name + ".w"}, {name + ".flat"}),
         node("Reshape", {name + ".flat", "by_heads"}, {name + ".split"}),
         node("Transpose", {name + ".split"}, {name}, {swap_heads})});
    if (name == "query") continue;
    add({node("Concat", {"past." + name, name}, {"present." + name}, {attribute("axis", -2)}),
         node("Unsqueeze", {"present." + name, "axis_2"}, {name + ".once"}),
         node("Expand", {name + ".once", "repeats"}, {name + ".repeated"}),
         node("Reshape", {name + ".repeated", "all_heads"}, {name + ".all"})});
  }
  add({node("Transpose", {"key.all"}, {"columns"}, {attribute("perm", Shape{0, 1, 3, 2})}),
       node("MatMul", {"query", "columns"}, {"products"}),
       node("Mul", {"products", "scale"}, {"scores"}), node("Add", {"scores", "mask"}, {"masked"}),
       node("Softmax", {"masked"}, {"shares"}), node("MatMul", {"shares", "value.all"}, {"mixed"}),
       node("Transpose", {"mixed"}, {"by_token"}, {swap_heads}),
       node("Reshape", {"by_token", "joined"}, {"state"}),
       node("MatMul", {"state", "head"}, {"logits"})});
  return graph;
}

}  // namespace tenon::test
