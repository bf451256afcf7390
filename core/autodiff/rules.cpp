#include "core/autodiff/rules.hpp"

#include <variant>

#include "core/autodiff/tape.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/factories.hpp"

namespace tenon::core::autodiff {
namespace {

void pull_back_transfer(Backward& step) {
  step.gradients[0] = to(step.cotangent(), step.input().device());
}

void pull_back_decomposition(Backward& step) {
  pull_back_through(step, decompose);
}

constexpr Rule kNoRule;
// Recomputes the node in simpler ones, and so keeps none of their values until it is needed.
constexpr Rule kByDecomposition{pull_back_decomposition, Saves::inputs};

// A combination that is linear needs no values.
Saves saves_for(tenon_combiner combiner) {
  const bool is_linear = combiner == TENON_COMBINE_SUM || combiner == TENON_COMBINE_MEAN ||
                         combiner == TENON_COMBINE_ASSIGN;
  return is_linear ? Saves::nothing : Saves::both;
}

// No op takes the running maximum or minimum of floats.
Rule scan_rule(tenon_combiner combiner) {
  if (combiner != TENON_COMBINE_SUM && combiner != TENON_COMBINE_PRODUCT) return kNoRule;
  return {pull_back_scan, saves_for(combiner)};
}

// Only the optimiser moves an activation into a product of floats.
Rule product_rule(void (*pull_back)(Backward&), const tenon_epilogue& epilogue) {
  return epilogue.activation == TENON_ACTIVATION_NONE ? Rule{pull_back, Saves::inputs} : kNoRule;
}

// A row for each kind of core/node/kinds.hpp. The build fails if one is missing.
// clang-format off
struct RuleTable {
  Rule operator()(const ElementwiseProgram& program) const {
    return {pull_back_program, is_affine(program) ? Saves::nothing : Saves::both};
  }
  Rule operator()(const tenon_reduce_params& p) const { return {pull_back_reduce, saves_for(p.combiner)}; }
  Rule operator()(const tenon_scan_params& p) const { return scan_rule(p.combiner); }
  Rule operator()(const tenon_softmax_params&) const { return {pull_back_softmax, Saves::outputs}; }
  Rule operator()(const tenon_matmul_params& p) const { return product_rule(pull_back_matmul, p.epilogue); }
  Rule operator()(const tenon_convolution_params& p) const { return product_rule(pull_back_convolution, p.epilogue); }
  Rule operator()(const tenon_pool_params&) const { return {pull_back_pool, Saves::inputs}; }
  Rule operator()(const tenon_gather_params&) const { return {pull_back_gather}; }
  Rule operator()(const tenon_scatter_params& p) const { return {pull_back_scatter, saves_for(p.combiner)}; }
  Rule operator()(const tenon_append_params&) const { return {pull_back_append}; }
  Rule operator()(const tenon_sort_params&) const { return {pull_back_sort}; }
  Rule operator()(const tenon_top_k_params&) const { return {pull_back_sort}; }
  Rule operator()(const tenon_fft_params&) const { return {pull_back_fft, Saves::inputs}; }
  Rule operator()(const Cholesky&) const { return {pull_back_cholesky, Saves::outputs}; }
  Rule operator()(const tenon_solve_triangular_params&) const { return {pull_back_solve_triangular, Saves::both}; }
  Rule operator()(const Lu&) const { return {pull_back_lu, Saves::outputs}; }
  Rule operator()(const LogGammaDraw&) const { return {pull_back_log_gamma_draw, Saves::both}; }
  Rule operator()(const Transfer&) const { return {pull_back_transfer}; }
  Rule operator()(const Custom&) const { return {pull_back_custom, Saves::both}; }

  Rule operator()(const tenon_normalize_params&) const { return kByDecomposition; }
  Rule operator()(const tenon_group_normalize_params&) const { return kByDecomposition; }
  Rule operator()(const tenon_attention_params&) const { return kByDecomposition; }
  Rule operator()(const tenon_block_matmul_params&) const { return kByDecomposition; }
  Rule operator()(const Resample&) const { return kByDecomposition; }
  Rule operator()(const tenon_weighted_gather_params&) const { return kByDecomposition; }

  // These are step functions of their floats.
  Rule operator()(const tenon_quantized_matmul_params&) const { return kNoRule; }
  Rule operator()(const tenon_quantized_convolution_params&) const { return kNoRule; }
  Rule operator()(const tenon_forest_params&) const { return kNoRule; }
  // A model that is being differentiated spells its steps out instead.
  Rule operator()(const tenon_recurrent_params&) const { return kNoRule; }
  // These read no floats, or give none.
  Rule operator()(const tenon_random_params&) const { return kNoRule; }
  Rule operator()(const tenon_compact_params&) const { return kNoRule; }
  Rule operator()(const tenon_suppress_params&) const { return kNoRule; }
  // Only the optimiser makes these.
  Rule operator()(const MapReduce&) const { return kNoRule; }
  Rule operator()(const tenon_pack_params&) const { return kNoRule; }
};
// clang-format on

}  // namespace

Rule rule_for(const Node& node) {
  return std::visit(RuleTable(), node.params);
}

void pull_back_through(Backward& step, void (*spell)(const Node& node)) {
  Node node = step.node;
  Tape tape;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (step.wanted[i]) node.inputs[i] = tape.add_variable(node.inputs[i]);
  }
  for (Tensor& output : node.outputs)
    output = empty_like(output);
  {
    const ObserverScope observing(&tape);
    spell(node);
  }
  const std::vector<Tensor> gradients = tape.pull_back(node.outputs, step.cotangents);
  auto gradient = gradients.begin();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (step.wanted[i]) step.gradients[i] = *gradient++;
  }
}

}  // namespace tenon::core::autodiff
