#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/ranges.hpp"
#include "core/node/expression.hpp"
#include "core/node/needs.hpp"
#include "core/node/programs.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// It has no sums for tensor cores to speed up. Rotary embeddings make their angles with one, from
// positions that 16 bits cannot hold.
bool is_outer_product(const Node& node) {
  return node.is<tenon_matmul_params>() && node.inputs[kLeft].size(-1) == 1;
}

// One query reads its cache just once, which costs less than converting the cache's whole capacity.
bool decodes_from_cache(const Node& node) {
  return node.is<tenon_attention_params>() && node.inputs[kKeyCounts].defined() &&
         node.inputs[kQuery].size(-2) == 1 && backend_accepts(node);
}

DType requested_type(const Node& node) {
  if (node.precision == Precision::float16) return TENON_FLOAT16;
  return node.precision == Precision::bfloat16 ? TENON_BFLOAT16 : TENON_DTYPE_NONE;
}

// The 16-bit type that a node is to compute with, if any.
DType lowered_type(const Node& node) {
  if (node.traits().factor_count == 0) return TENON_DTYPE_NONE;
  if (node.inputs.front().dtype != TENON_FLOAT32) return TENON_DTYPE_NONE;
  if (is_outer_product(node) || decodes_from_cache(node)) return TENON_DTYPE_NONE;
  return requested_type(node);
}

bool follows_neighbours(const Node& node) {
  return node.traits().low_precision == LowPrecision::follows;
}

bool takes_any_float(const Node& node) {
  if (reduces_numbers(node)) return true;  // As a MapReduce, if its two types come to differ.
  if (node.traits().low_precision != LowPrecision::tolerated) return false;
  // Only a copy may read backwards, and a change of type would make it a conversion.
  return node.inputs.empty() || !runs_backwards(node.inputs.front());
}

// Chooses the float32 temporaries that get 16 bits. Factors are rounded anyway. A result is rounded
// unless it may hold a mask, whose range and precision 16 bits would lose.
class Narrowing {
 public:
  // `types` has an entry for each node. It is cleared for a node that follows its neighbours, such
  // as a pool, if they stay in float32.
  Narrowing(Draft& draft, std::vector<DType>& types) : draft_(draft) {
    keep_wide_for_other_nodes(types);
    for (std::size_t i = 0; i < types.size(); ++i)
      note_readers(draft.nodes[i], types[i]);
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Node& node = draft.nodes[i];
      if (follows_neighbours(node) && !touches_narrowed(node)) types[i] = TENON_DTYPE_NONE;
      if (types[i] != TENON_DTYPE_NONE) propose_result(node, types[i]);
      if (adds_to_hidden_state(node)) propose(node.outputs.front(), requested_type(node));
    }
    keep_wide_for_other_nodes(types);
    keep_mixed_results_wide(types);
    narrow_copies_of_narrowed();
    narrow_sources_of_narrowed();
    narrow_normalized_sources();
  }

  void apply() const {
    for (Node& node : draft_.nodes) {
      for_each_operand(node, [&](Tensor& operand) {
        const auto found = narrowed_.find(operand.storage);
        if (found == narrowed_.end()) return;
        operand.dtype = found->second.dtype;
        operand.storage = found->second.storage;
        draft_.lowered.insert(operand.storage);
      });
      if (reduces_numbers(node) && node.inputs.front().dtype != node.outputs.front().dtype)
        node = with_program(node).value();
    }
  }

 private:
  struct Narrowed {
    DType dtype;
    std::shared_ptr<Storage> storage;
  };

  bool is_narrowed(const Tensor& tensor) const { return narrowed_.contains(tensor.storage); }
  DType type_of(const Tensor& narrowed) const { return narrowed_.at(narrowed.storage).dtype; }

  // A gather may read little of a large table, which is not worth converting.
  bool touches_narrowed(const Node& node) const {
    if (is_narrowed(node.inputs.front())) return true;
    return is_narrowed(node.outputs.front()) && !node.is<tenon_gather_params>();
  }

  void propose(const Tensor& operand, DType dtype) {
    if (!is_temporary(operand) || draft_.constants.contains(operand)) return;
    if (operand.dtype != TENON_FLOAT32 || wide_.contains(operand.storage)) return;
    auto storage = std::make_shared<Storage>(operand.device(), operand.storage->size() / 2);
    narrowed_.emplace(operand.storage, Narrowed{dtype, std::move(storage)});
  }

  void keep_wide(const Tensor& operand) {
    narrowed_.erase(operand.storage);
    wide_.insert(operand.storage);
  }

  void keep_wide_for_other_nodes(const std::vector<DType>& types) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i] != TENON_DTYPE_NONE || takes_any_float(draft_.nodes[i])) continue;
      for_each_operand(draft_.nodes[i], [&](const Tensor& operand) { keep_wide(operand); });
    }
  }

  // A product's result may be concatenated with values of any size, such as masks or coordinates.
  void keep_mixed_results_wide(const std::vector<DType>& types) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Node& node = draft_.nodes[i];
      const Tensor& result = node.outputs.front();
      if (types[i] != TENON_DTYPE_NONE || !partial_results_.contains(result.storage)) continue;
      if (!node.is_copy() || !is_narrowed(node.inputs.front())) keep_wide(result);
    }
  }

  // What is only copied from 16 bits has no more than those.
  void narrow_copies_of_narrowed() {
    std::unordered_map<const Storage*, int> wide_writers;
    for (const Node& node : draft_.nodes)
      for_each_output(node, [&](const Tensor& output) { ++wide_writers[output.storage.get()]; });
    for (const Node& node : draft_.nodes) {
      if (!node.is_copy() || !is_narrowed(node.inputs.front())) continue;
      const Tensor& target = node.outputs.front();
      if (--wide_writers[target.storage.get()] == 0) propose(target, type_of(node.inputs.front()));
    }
  }

  // What is only copied to 16 bits may as well be rounded when it is made.
  void narrow_sources_of_narrowed() {
    std::unordered_map<const Storage*, int> wide_readers;
    for (const Node& node : draft_.nodes)
      for_each_input(node, [&](const Tensor& input) { ++wide_readers[input.storage.get()]; });
    for (std::size_t i = draft_.nodes.size(); i > 0; --i) {
      const Node& node = draft_.nodes[i - 1];
      if (!node.is_copy() || !is_narrowed(node.outputs.front())) continue;
      const Tensor& source = node.inputs.front();
      if (--wide_readers[source.storage.get()] == 0) propose(source, type_of(node.outputs.front()));
    }
  }

  // Whether its results are small, whatever its input.
  bool is_bounded_normalization(const Node& node) const {
    const auto is_small = [&](const Tensor& term) {
      return !term.defined() || is_ordinary_addend(draft_.constants, term);
    };
    return node.is<tenon_normalize_params>() && is_small(node.inputs[kScale]) &&
           is_small(node.inputs[kShift]);
  }

  // So may a normalisation's result that only programs with 16-bit results read, as where it is
  // rotated or modulated.
  void narrow_normalized_sources() {
    std::unordered_set<const Storage*> needed_wide;
    for (const Node& node : draft_.nodes) {
      if (node.is<ElementwiseProgram>() && is_narrowed(node.outputs.front())) continue;
      for_each_input(node, [&](const Tensor& input) { needed_wide.insert(input.storage.get()); });
    }
    for (const Node& node : draft_.nodes) {
      const Tensor& result = node.outputs.front();
      const DType dtype = requested_type(node);
      if (dtype == TENON_DTYPE_NONE || needed_wide.contains(result.storage.get())) continue;
      if (covers_storage(result) && is_bounded_normalization(node)) propose(result, dtype);
    }
  }

  void note_readers(const Node& node, DType dtype) {
    if (node.is<tenon_normalize_params>() || node.is<tenon_group_normalize_params>())
      normalized_.insert(node.inputs[kNormalized].storage);
    if (dtype == TENON_DTYPE_NONE || follows_neighbours(node)) return;
    for (std::size_t input = 0; input < node.traits().factor_count; ++input)
      propose(node.inputs[input], dtype);
  }

  void propose_result(const Node& node, DType dtype) {
    if (follows_neighbours(node)) propose(node.inputs.front(), dtype);
    if (node.epilogue() && may_hold_mask(node)) return;
    const Tensor& result = node.outputs.front();
    if (!is_narrowed(result) && !covers_storage(result) && !normalized_.contains(result.storage))
      partial_results_.insert(result.storage);
    propose(result, dtype);
  }

  // What is normalised is a hidden state, whatever was added to it.
  bool may_hold_mask(const Node& product) const {
    const Tensor& result = product.outputs.front();
    if (is_narrowed(result) || normalized_.contains(result.storage)) return false;
    const auto may_be_mask = [&](const Tensor& addend) {
      return addend.defined() && !is_narrowed(addend) &&
             !is_ordinary_addend(draft_.constants, addend);
    };
    return may_be_mask(product.inputs[kResidual]) || may_be_mask(product.inputs[kBias]);
  }

  // The same for a residual that a product could not take over, as where windows are shifted.
  bool adds_to_hidden_state(const Node& node) const {
    const auto* program = node.as<ElementwiseProgram>();
    if (!program || requested_type(node) == TENON_DTYPE_NONE) return false;
    const auto only_adds = [](const tenon_instruction& instruction) {
      return instruction.opcode <= TENON_OP_STORE || instruction.opcode == TENON_OP_ADD;
    };
    return normalized_.contains(node.outputs.front().storage) &&
           std::ranges::all_of(*program, only_adds) &&
           std::ranges::any_of(node.inputs, [&](const Tensor& x) { return is_narrowed(x); });
  }

  Draft& draft_;
  std::unordered_map<std::shared_ptr<Storage>, Narrowed> narrowed_;
  std::unordered_set<std::shared_ptr<Storage>> wide_;  // Some node needs these in float32.
  std::unordered_set<std::shared_ptr<Storage>> normalized_;
  // Those that would get 16 bits only because a part of them is a lowered node's result.
  std::unordered_set<std::shared_ptr<Storage>> partial_results_;
};

// A lowered temporary, with the order of dimensions and the repeats of `x`.
Tensor lowered_like(Draft& draft, const Tensor& x, DType dtype) {
  const Tensor distinct = without_repeats(x);
  Tensor result = temporary({distinct.numel()}, dtype, x.device());
  draft.lowered.insert(result.storage);
  result.shape = x.shape;
  result.strides = x.strides;
  const Dims order = dims_by_stride(x);
  Size stride = 1;
  for (int i = x.rank() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    if (x.strides[dim] != 0) result.strides[dim] = stride;
    stride *= distinct.shape[dim];
  }
  return result;
}

bool result_has_type_of_factors(const Node& node) {
  return !node.epilogue() && !node.is<Resample>() && is_floating(node.outputs.front().dtype);
}

void append_with_conversions(Draft& draft, Node node, DType dtype) {
  std::vector<Node>& nodes = draft.nodes;
  for (std::size_t i = 0; i < node.traits().factor_count; ++i) {
    if (node.inputs[i].dtype == dtype) continue;
    const Tensor wide = std::exchange(node.inputs[i], lowered_like(draft, node.inputs[i], dtype));
    nodes.push_back(conversion(node.label, without_repeats(node.inputs[i]), without_repeats(wide)));
  }

  const Tensor output = node.outputs.front();
  const bool converts_output = output.dtype != dtype && result_has_type_of_factors(node);
  if (converts_output) node.outputs.front() = lowered_like(draft, output, dtype);
  nodes.push_back(node);
  if (converts_output) nodes.push_back(conversion(node.label, output, node.outputs.front()));
}

}  // namespace

void lower_precision(Draft& draft) {
  std::vector<DType> types;
  types.reserve(draft.nodes.size());
  for (const Node& node : draft.nodes)
    types.push_back(lowered_type(node));
  if (std::ranges::count(types, TENON_DTYPE_NONE) == std::ssize(types)) return;
  Narrowing(draft, types).apply();

  std::vector<Node> nodes = std::exchange(draft.nodes, {});
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (types[i] == TENON_DTYPE_NONE) {
      draft.nodes.push_back(std::move(nodes[i]));
    } else {
      append_with_conversions(draft, std::move(nodes[i]), types[i]);
    }
  }
}

}  // namespace tenon::core
