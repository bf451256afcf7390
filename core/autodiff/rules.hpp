// The derivative of each kind of node. A rule computes with ordinary ops, so it runs on every
// backend, is fused like any other work, and can itself be differentiated.
#pragma once

#include <bitset>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core::autodiff {

// One node's step in a backward pass.
struct Backward {
  // As it was dispatched. If it updates floats in place, their old values are one more input.
  const Node& node;
  // The gradient for each output, which must not be written to. At least one is defined, and the
  // others stand for zeros.
  std::vector<Tensor> cotangents;
  std::bitset<TENON_MAX_OPERANDS> wanted;  // The inputs that need a gradient.
  // The rule fills in those. Each is of any floating type and broadcasts to its input's shape, or
  // stays undefined if it is zero. It is linear in the cotangents, which jvp relies on.
  std::vector<Tensor> gradients;

  const Tensor& input(std::size_t index = 0) const { return node.inputs[index]; }
  const Tensor& output(std::size_t index = 0) const { return node.outputs[index]; }
  const Tensor& cotangent() const { return cotangents.front(); }
  template <class Kind>
  const Kind& params() const {
    return *node.as<Kind>();
  }
};

// The floats whose values a rule reads. Of the others it sees the type, shape and device. Integers
// and bools are always kept.
enum class Saves { nothing, inputs, outputs, both };

struct Rule {
  void (*pull_back)(Backward& step) = nullptr;  // Null if the node has no derivative.
  Saves saves = Saves::nothing;
};

Rule rule_for(const Node& node);

// Differentiates the nodes that `spell` dispatches in place of the step's, which it is given with
// new outputs. It needs the inputs saved.
void pull_back_through(Backward& step, void (*spell)(const Node& node));

// The rules, by their files in core/autodiff/rules.

bool is_affine(const ElementwiseProgram& program);
void pull_back_program(Backward& step);

void pull_back_reduce(Backward& step);
void pull_back_scan(Backward& step);
void pull_back_softmax(Backward& step);

void pull_back_matmul(Backward& step);
void pull_back_convolution(Backward& step);
void pull_back_pool(Backward& step);

void pull_back_gather(Backward& step);
void pull_back_scatter(Backward& step);
void pull_back_append(Backward& step);
void pull_back_sort(Backward& step);

void pull_back_fft(Backward& step);

void pull_back_cholesky(Backward& step);
void pull_back_solve_triangular(Backward& step);
void pull_back_lu(Backward& step);

void pull_back_log_gamma_draw(Backward& step);

void pull_back_custom(Backward& step);

}  // namespace tenon::core::autodiff
