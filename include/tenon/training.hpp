// Losses and dropout, as in torch.nn.functional.
#pragma once

#include <tenon/elementwise.hpp>
#include <tenon/nn.hpp>
#include <tenon/random.hpp>
#include <tenon/shape.hpp>
#include <tenon/tensor.hpp>

#include <string>

namespace tenon {

// What a loss function makes of the losses of the single cases.
enum class Reduction { mean, sum, none };

namespace detail {

inline Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? losses.sum() : losses.mean();
}

// Losses do not broadcast: [N, 1] against [N] would silently compare every pair of cases.
inline void check_target_shape(const char* op, const Tensor& target, const Shape& wanted) {
  if (target.shape() == wanted) return;
  throw Error(ErrorCode::invalid_argument, op + (": the target must be " + to_string(wanted) +
                                                 ", not " + to_string(target.shape())));
}

}  // namespace detail

inline Tensor mse_loss(const Tensor& x, const Tensor& target,
                       Reduction reduction = Reduction::mean) {
  detail::check_target_shape("mse_loss", target, x.shape());
  return detail::reduce_losses(square(x - target), reduction);
}

inline Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                               Reduction reduction = Reduction::mean) {
  detail::check_target_shape("binary_cross_entropy_with_logits", target, logits.shape());
  return detail::reduce_losses(lerp(softplus(logits), softplus(-logits), target), reduction);
}

// log_probabilities[N, C, ...] and the classes target[N, ...], or else [C] and one class. Cases
// whose class is -100 are left out.
inline Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target,
                       Reduction reduction = Reduction::mean) {
  constexpr int kIgnored = -100;
  const int dim = log_probabilities.dim() > 1 ? 1 : 0;
  detail::check_target_shape("nll_loss", target, log_probabilities.select(dim, 0).shape());
  if (is_floating_point(target.dtype())) {
    throw Error(ErrorCode::invalid_argument, "nll_loss: the classes must be integers");
  }
  const Tensor given = target.to(DType::int64);
  const Tensor counts = given != kIgnored;
  // Any other negative class is put out of range, since an index would count from the end.
  const Tensor shifted = where(given < 0, given - log_probabilities.size(dim), given);
  const Tensor classes = where(counts, shifted, 0).unsqueeze(dim);
  const Tensor losses = where(counts, -gather(log_probabilities, dim, classes).squeeze(dim), 0);
  if (reduction != Reduction::mean) return detail::reduce_losses(losses, reduction);
  // The sum of many losses overflows float16.
  const Tensor wide = losses.dtype() == DType::float16 ? losses.to(DType::float32) : losses;
  return (wide.sum() / counts.sum()).to(losses.dtype());
}

// The target holds classes, as for nll_loss, or probabilities in the shape of the logits.
inline Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                            Reduction reduction = Reduction::mean) {
  const int dim = logits.dim() > 1 ? 1 : 0;
  const Tensor log_probabilities = log_softmax(logits, dim);
  if (!is_floating_point(target.dtype())) return nll_loss(log_probabilities, target, reduction);
  detail::check_target_shape("cross_entropy", target, logits.shape());
  return detail::reduce_losses(-(target * log_probabilities).sum(dim), reduction);
}

// Zeroes each element with probability `p`, and scales the rest to keep the mean.
inline Tensor dropout(const Tensor& x, double p = 0.5, bool train = true,
                      const Generator& generator = {}) {
  if (!(p >= 0 && p <= 1)) {
    throw Error(ErrorCode::invalid_argument, "dropout: p must be between 0 and 1");
  }
  if (!train) return x;
  const Tensor is_kept = rand(x.shape(), x.device(), generator) >= p;
  return where(is_kept, x * (p < 1 ? 1 / (1 - p) : 0), 0);
}

}  // namespace tenon
