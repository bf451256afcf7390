// Classification losses.
#include "core/model/operators/support.hpp"
#include "core/ops/normalize.hpp"

namespace tenon::core::onnx {
namespace {

// Of log_probabilities[N, classes, ...], and the node's targets and class weights.
Tensor negative_log_likelihood(const Call& call, const Tensor& log_probabilities) {
  const Tensor given = call[1];
  const Tensor counts = call.attributes().has("ignore_index")
                            ? apply(TENON_FN_NE, {given, call.attributes().integer("ignore_index")})
                            : full(given.shape, true, TENON_BOOL, call.device());
  const Tensor targets = where(counts, given, 0);
  Tensor weights = to(counts, log_probabilities.dtype);
  if (call.has(2)) weights = weights * index_select(call[2], 0, targets);
  const Tensor picked = squeeze(gather(log_probabilities, 1, unsqueeze(targets, 1)), {1});
  Tensor loss = where(counts, 0 - picked * weights, 0);

  const std::string reduction = call.attributes().text("reduction", "mean");
  if (reduction != "none") loss = sum(loss, {});
  if (reduction == "mean") loss = loss / sum(weights, {});
  return to(loss, call.shape_only(0).dtype);
}

Results run_negative_log_likelihood(const Call& call) {
  return negative_log_likelihood(call, at_least_float32(call[0]));
}

Results run_softmax_cross_entropy(const Call& call) {
  const Tensor log_probabilities = log_softmax(at_least_float32(call[0]), 1);
  return {negative_log_likelihood(call, log_probabilities),
          to(log_probabilities, call.shape_only(0).dtype)};
}

Operator loss(std::string_view name, Implementation run) {
  return {.name = name,
          .since = 12,
          .run = std::move(run),
          .limits = {one_of("reduction", {"mean", "sum", "none"})}};
}

}  // namespace

Operators loss_operators() {
  return {
      loss("NegativeLogLikelihoodLoss", run_negative_log_likelihood),
      loss("SoftmaxCrossEntropyLoss", run_softmax_cross_entropy),
  };
}

}  // namespace tenon::core::onnx
