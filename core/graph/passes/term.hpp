// Seeing a node's operands as formulas, through the elementwise nodes that made them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/graph/dataflow.hpp"

namespace tenon::core {

// A value with the shape of some operand of the node at `position`. Every tensor that a term leads
// to has that shape too, and still holds the value when that node runs.
class Term {
 public:
  Term(const Dataflow& flow, int position, Tensor stored);

  // What the elementwise node at `position` computes.
  static Term result_of(const Dataflow& flow, int position);

  // Whether it is known to be the result of this operation.
  bool is(tenon_opcode opcode) const { return program_ && instruction().opcode == opcode; }
  Term operator[](int argument) const;

  // Its value, if it is a floating constant.
  std::optional<double> number() const;

  // Where it is stored; undefined for a value inside a program.
  const Tensor& tensor() const { return tensor_; }
  bool is_stored_as(const Tensor& other) const;

  // The node of this kind that made it, if that node could as well run at `position`.
  template <class Kind>
  const Node* made_by() const {
    const Node* node = source();
    return node && node->is<Kind>() ? node : nullptr;
  }

  // Another tensor, as the same node sees it.
  Term with(Tensor stored) const { return {*flow_, position_, std::move(stored)}; }

 private:
  Term(const Dataflow& flow, int position) : flow_(&flow), position_(position) {}

  const Node* source() const;
  const tenon_instruction& instruction() const { return (*program_)[index_]; }
  void look_into(const Node& node, std::vector<Tensor> inputs);

  const Dataflow* flow_;
  int position_;
  Tensor tensor_;
  const ElementwiseProgram* program_ = nullptr;
  std::size_t index_ = 0;
  std::shared_ptr<const std::vector<Tensor>> inputs_;
};

// A term and a number that an operation combines.
struct WithNumber {
  Term term;
  double number;
};

// term + number, in either order.
std::optional<WithNumber> as_shifted(const Term& sum);

// term * number in either order, or a division by the inverse. The number is an ordinary factor.
std::optional<WithNumber> as_scaled(const Term& product);

}  // namespace tenon::core
