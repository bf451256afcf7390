#include "core/model/operators/ml/coupling.hpp"

#include <bit>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

// The Q of the objective, for each row.
Tensor coupling_matrix(const Tensor& beats) {
  const Tensor loses = transpose(beats, 1, 2);
  const Tensor diagonal = sum(loses * loses, {2}, true);
  return map("coupling",
             {beats, loses, diagonal, positions_along(beats, 1), positions_along(beats, 2)},
             beats.dtype,
             [](Expressions in) { return choose(equal(in[3], in[4]), in[2], -in[0] * in[1]); });
}

// Changes each probability in turn, in the rows that have not converged. They are scaled back to a
// sum of 1 only at the end.
Tensor coupling_sweep(const Tensor& q, const Tensor& p) {
  const int64_t classes = p.size(1).fixed();
  Tensor gradient = sum(q * unsqueeze(p, 1), {2});
  Tensor objective = sum(p * gradient, {1}, true);
  const Tensor error =
      reduce(TENON_REDUCE_AMAX, apply(TENON_FN_ABS, {gradient - objective}), {1}, true);
  const Tensor has_converged = apply(TENON_FN_LT, {error, 0.005 / static_cast<double>(classes)});

  Tensor total = full(objective.shape, 1, p.dtype, p.device());
  std::vector<Tensor> changes;
  for (int64_t i = 0; i < classes; ++i) {
    const Tensor row = select(q, 1, i);
    const Tensor curvature = narrow(row, 1, i, 1);
    const Tensor slope = narrow(gradient, 1, i, 1);
    const Tensor change = where(has_converged, 0, (objective / total - slope) / curvature);
    objective = objective + change * (change * curvature + slope * 2);
    gradient = gradient + change * row;
    total = total + change;
    changes.push_back(change);
  }
  return (p + cat(changes, 1)) / total;
}

}  // namespace

Tensor couple_pairs(const Tensor& beats) {
  const int64_t classes = beats.size(1).fixed();
  // A plan cannot end the sweeps early. Random pairs of 2 classes need up to 2, and of 26 up to 7.
  const int sweeps = 2 + 2 * static_cast<int>(std::bit_width(std::uint64_t(classes - 1)));
  const Tensor q = coupling_matrix(beats);
  Tensor p = full({beats.size(0), classes}, 1 / static_cast<double>(classes), q.dtype, q.device());
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    p = coupling_sweep(q, p);
  }
  return p;
}

}  // namespace tenon::core::onnx
