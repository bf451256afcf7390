// Passes that keep the length of a carried cache out of the sizes of nodes, so that the same
// executable serves every token.
#include <algorithm>
#include <optional>
#include <utility>

#include "core/graph/passes/passes.hpp"
#include "core/node/expression.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr int kKeyDim = 2;  // Of keys and values.
constexpr int kMaskKeyDim = 3;

// Builds a draft's nodes anew, with copies before some. The layers of a model share their copies.
class Rewriter {
 public:
  explicit Rewriter(Draft& draft) : draft_(draft) {}

  void keep(Node node) {
    for (const Tensor& output : node.outputs) {
      std::erase_if(copies_,
                    [&](const auto& copy) { return copy.first.storage == output.storage; });
    }
    draft_.nodes.push_back(std::move(node));
  }

  // A tensor of this shape, at least as large as `source`, whose first elements are a copy of it.
  Tensor copy_of(const Tensor& source, const Shape& shape) {
    for (const auto& [original, copy] : copies_) {
      if (same_view(original, source) && copy.shape == shape) return copy;
    }
    const Tensor distinct = without_repeats(source);
    Tensor copy = temporary(without_repeats({nullptr, source.dtype, shape, source.strides}).shape,
                            source.dtype, source.device());
    Tensor start = copy;
    start.shape = distinct.shape;
    draft_.nodes.push_back(conversion("cache", start, distinct));
    return copies_.emplace_back(source, broadcast_to("cache", copy, shape)).second;
  }

  Tensor as_data(Size length, Device& device) {
    for (const auto& [size, data] : lengths_) {
      if (size == length) return data;
    }
    Tensor data;
    for (Node& node : record([&] { data = as_tensor(length, device); }))
      draft_.nodes.push_back(std::move(node));
    return lengths_.emplace_back(length, data).second;
  }

 private:
  Draft& draft_;
  std::vector<std::pair<Tensor, Tensor>> copies_;
  std::vector<std::pair<Size, Tensor>> lengths_;
};

// The capacity of the cache whose first positions these keys or values are, if they are.
std::optional<Size> capacity_of(const Tensor& x, std::span<const Node* const> appends) {
  for (const Node* append : appends) {
    const Tensor& cache = append->outputs.front();
    if (cache.storage != x.storage) continue;
    const int axis = append->as<tenon_append_params>()->axis;
    const bool is_start = x.offset == cache.offset && x.strides[kKeyDim] == cache.strides[axis];
    Tensor whole = x;
    whole.shape[kKeyDim] = cache.shape[axis];
    if (is_start && byte_range(cache).contains(byte_range(whole))) return cache.shape[axis];
  }
  return std::nullopt;
}

void count_keys(Rewriter& rewriter, Node& node, std::span<const Node* const> appends) {
  const Size length = node.inputs[kKey].shape[kKeyDim];
  // With key counts, `causal` would mean another diagonal.
  const bool is_causal = node.as<tenon_attention_params>()->causal != 0;
  if (!length.grows() || is_causal || node.inputs[kKeyCounts].defined()) return;
  const auto capacity = capacity_of(node.inputs[kKey], appends);
  if (!capacity || capacity != capacity_of(node.inputs[kValue], appends) || length > *capacity)
    return;

  node.inputs[kKey].shape[kKeyDim] = *capacity;
  node.inputs[kValue].shape[kKeyDim] = *capacity;
  if (Tensor& mask = node.inputs[kMask]; mask.defined()) {
    Shape shape = mask.shape;
    shape[kMaskKeyDim] = *capacity;
    mask = rewriter.copy_of(mask, shape);
  }
  const Size batch = node.inputs[kQuery].shape[0];
  node.inputs[kKeyCounts] = expand(rewriter.as_data(length, node.device()), {batch});
}

// Whether it is the model's own work, on operands that keep their shapes as the cache grows.
bool is_worth_isolating(const Draft& draft, const Node& node) {
  bool has_variable_input = false;
  bool keeps_shapes = true;
  for_each_input(node, [&](const Tensor& input) {
    has_variable_input = has_variable_input || !draft.constants.contains(input);
    keeps_shapes = keeps_shapes && std::ranges::none_of(input.shape, &Size::grows);
  });
  for_each_output(node, [&](const Tensor& output) { keeps_shapes &= !grows(output); });
  return has_variable_input && keeps_shapes && !node.is_copy();
}

}  // namespace

void attend_to_capacity(Draft& draft) {
  if (!any_grows(draft.nodes)) return;
  const std::vector<Node> nodes = std::exchange(draft.nodes, {});
  std::vector<const Node*> appends;
  Rewriter rewriter(draft);
  for (const Node& original : nodes) {
    if (original.is<tenon_append_params>()) appends.push_back(&original);
    Node node = original;
    if (node.is<tenon_attention_params>()) count_keys(rewriter, node, appends);
    rewriter.keep(std::move(node));
  }
}

void isolate_growth(Draft& draft) {
  if (!any_grows(draft.nodes)) return;
  Rewriter rewriter(draft);
  for (Node& node : std::exchange(draft.nodes, {})) {
    if (is_worth_isolating(draft, node)) {
      for_each_input(node, [&](Tensor& input) {
        if (grows(input)) input = rewriter.copy_of(input, input.shape);
      });
    }
    rewriter.keep(std::move(node));
  }
}

}  // namespace tenon::core
