#include "core/graph/passes/term.hpp"

#include <utility>

#include "core/graph/passes/ranges.hpp"
#include "core/graph/remap.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

std::optional<WithNumber> split_number(const Term& term, tenon_opcode commutative) {
  if (!term.is(commutative)) return std::nullopt;
  const Term left = term[0];
  const Term right = term[1];
  if (const auto number = right.number()) return WithNumber{left, *number};
  if (const auto number = left.number()) return WithNumber{right, *number};
  return std::nullopt;
}

}  // namespace

Term::Term(const Dataflow& flow, int position, Tensor stored)
    : flow_(&flow), position_(position), tensor_(std::move(stored)) {
  const Node* node = made_by<ElementwiseProgram>();
  if (!node) return;
  std::vector<Tensor> inputs;
  for (const Tensor& input : node->inputs) {
    const auto seen = remap(tensor_, node->outputs.front(), input);
    if (!seen) return;
    inputs.push_back(*seen);
  }
  look_into(*node, std::move(inputs));
}

Term Term::result_of(const Dataflow& flow, int position) {
  Term term(flow, position);
  const Node& node = flow[position];
  if (node.is<ElementwiseProgram>()) term.look_into(node, node.inputs);
  return term;
}

void Term::look_into(const Node& node, std::vector<Tensor> inputs) {
  program_ = node.as<ElementwiseProgram>();
  index_ = program_->back().arguments[0];
  inputs_ = std::make_shared<const std::vector<Tensor>>(std::move(inputs));
}

Term Term::operator[](int argument) const {
  const std::size_t index = instruction().arguments[argument];
  const tenon_instruction& made = (*program_)[index];
  if (made.opcode == TENON_OP_LOAD) return with((*inputs_)[made.operand]);
  Term inner = *this;
  inner.tensor_ = {};
  inner.index_ = index;
  return inner;
}

std::optional<double> Term::number() const {
  if (!is(TENON_OP_CONSTANT) || !is_floating(instruction().type)) return std::nullopt;
  return instruction().constant.real;
}

bool Term::is_stored_as(const Tensor& other) const {
  return tensor_.defined() && same_view(tensor_, other);
}

const Node* Term::source() const {
  if (!tensor_.defined()) return nullptr;
  const auto producer = flow_->producer(tensor_, position_);
  return producer && flow_->can_delay(*producer, position_) ? &(*flow_)[*producer] : nullptr;
}

std::optional<WithNumber> as_shifted(const Term& sum) {
  return split_number(sum, TENON_OP_ADD);
}

std::optional<WithNumber> as_scaled(const Term& product) {
  std::optional<WithNumber> scaled = split_number(product, TENON_OP_MUL);
  if (product.is(TENON_OP_DIV)) {
    const auto divisor = product[1].number();
    if (divisor && *divisor != 0) scaled = WithNumber{product[0], 1 / *divisor};
  }
  return scaled && is_ordinary_factor(scaled->number) ? scaled : std::nullopt;
}

}  // namespace tenon::core
