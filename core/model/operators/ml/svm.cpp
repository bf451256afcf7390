// Support vector machines, as LIBSVM evaluates them. They compute in float64, because a squared
// distance is a difference of large products, and a score is a sum of terms of both signs.
#include <algorithm>

#include "core/model/operators/ml/coupling.hpp"
#include "core/model/operators/ml/scores.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

std::vector<std::string> kernel_names() {
  return {"LINEAR", "POLY", "RBF", "SIGMOID"};
}

Tensor float64_rows(const Call& call) {
  return to(feature_rows(call), TENON_FLOAT64);
}

// Support vectors, with their kernel function and a row of coefficients for each sum over them.
class SupportVectors {
 public:
  SupportVectors(const MlAttributes& attributes, int64_t count, int64_t sums)
      : kernel_(Kernel{attributes.choice("kernel_type", kernel_names())}),
        vectors_(in_rows("support_vectors", attributes.elements({"support_vectors"}), count)),
        coefficients_(in_rows("coefficients", attributes.elements({"coefficients"}), sums)) {
    check_entry_count("coefficients", length_of(coefficients_), sums * count);
    const std::vector<float> parameters = attributes.reals("kernel_params");
    if (parameters.empty()) return;
    check_entry_count("kernel_params", std::ssize(parameters), 3);
    gamma_ = parameters[0];
    offset_ = parameters[1];
    degree_ = parameters[2];
  }

  // The [rows, sums] of kernel values times coefficients, over the vectors from `first` up to
  // `end`. A block of them at a time bounds the memory.
  Tensor weighted_sums(const Tensor& x, int64_t first, int64_t end) const {
    constexpr int64_t kVectorsPerBlock = 512;
    if (x.size(1) != vectors_.size(1)) {
      refuse("the support vectors have ", vectors_.size(1), " features, but the input is ",
             x.shape);
    }
    Tensor total;
    for (int64_t start = first; start < end; start += kVectorsPerBlock) {
      const int64_t count = std::min(kVectorsPerBlock, end - start);
      const Tensor values = kernel_values(x, placed_like(narrow(vectors_, 0, start, count), x));
      const Tensor part =
          linear(values, placed_like(narrow(coefficients_, 1, start, count), x), {});
      total = total.defined() ? total + part : part;
    }
    if (total.defined()) return total;
    return full({x.size(0), coefficients_.size(0)}, 0, x.dtype, x.device());
  }

 private:
  enum class Kernel { linear, polynomial, radial, sigmoid };

  Tensor kernel_values(const Tensor& x, const Tensor& vectors) const {
    Tensor dots = linear(x, vectors, {});
    switch (kernel_) {
      case Kernel::polynomial: return apply(TENON_FN_POW, {dots * gamma_ + offset_, degree_});
      case Kernel::sigmoid: return apply(TENON_FN_TANH, {dots * gamma_ + offset_});
      case Kernel::radial: {
        const Tensor distances = sum(x * x, {1}, true) + sum(vectors * vectors, {1}) - dots * 2;
        return apply(TENON_FN_EXP, {distances * -gamma_});
      }
      default: return dots;
    }
  }

  Kernel kernel_;
  Tensor vectors_;
  Tensor coefficients_;
  double gamma_ = 0;
  double offset_ = 0;
  double degree_ = 0;
};

// A machine without support vectors has a row of weights for each score, and one rho for them all.
auto linear_machine(const MlAttributes& attributes, int64_t score_count) {
  const Tensor weights =
      in_rows("coefficients", attributes.elements({"coefficients"}), score_count);
  const Tensor rho = attributes.required_elements({"rho"});
  check_entry_count("rho", length_of(rho), 1);
  return
      [=](const Tensor& x) { return linear(x, placed_like(weights, x), {}) + placed_like(rho, x); };
}

// A machine for each pair of classes i < j, in the order (0, 1), (0, 2), ..., (1, 2), ...
class OneVersusOne {
 public:
  OneVersusOne(const MlAttributes& attributes, int64_t classes)
      : classes_(classes),
        starts_(class_starts(attributes, classes)),
        vectors_(attributes, starts_.back(), classes - 1),
        rho_(attributes.elements({"rho"})),
        platt_slopes_(attributes.elements({"prob_a"})),
        platt_offsets_(attributes.elements({"prob_b"})) {
    const int64_t pairs = classes * (classes - 1) / 2;
    check_entry_count("rho", length_of(rho_), pairs);
    check_entry_count("prob_b", length_of(platt_offsets_), length_of(platt_slopes_));
    if (has_probabilities()) check_entry_count("prob_a", length_of(platt_slopes_), pairs);
    make_tables();
  }

  bool has_probabilities() const { return length_of(platt_slopes_) > 0; }

  // [rows, pairs]. A positive one speaks for the earlier class.
  Tensor pair_scores(const Tensor& x) const {
    std::vector<Tensor> parts;
    parts.reserve(classes_);
    for (int64_t i = 0; i < classes_; ++i) {
      parts.push_back(vectors_.weighted_sums(x, starts_[i], starts_[i + 1]));
    }
    const Tensor sums = cat(parts, 1);
    return index_select(sums, 1, to(earlier_sums_, x.device())) +
           index_select(sums, 1, to(later_sums_, x.device())) + placed_like(rho_, x);
  }

  // [rows, classes].
  Tensor votes(const Tensor& scores) const {
    return sum(as_wins(to(apply(TENON_FN_GT, {scores, 0}), TENON_FLOAT32)), {2});
  }

  // [rows, classes], by Platt's scaling of each pair.
  Tensor probabilities(const Tensor& scores) const {
    constexpr double kLeast = 1e-7;
    const Tensor exponent =
        scores * placed_like(platt_slopes_, scores) + placed_like(platt_offsets_, scores);
    const Tensor earlier = apply(TENON_FN_SIGMOID, {apply(TENON_FN_NEG, {exponent})});
    return couple_pairs(as_wins(apply(TENON_FN_CLAMP, {earlier, kLeast, 1 - kLeast})));
  }

 private:
  // Where each class's support vectors start, and where the last one's end.
  static std::vector<int64_t> class_starts(const MlAttributes& attributes, int64_t classes) {
    const std::vector<int64_t> counts = attributes.integers("vectors_per_class");
    check_entry_count("vectors_per_class", std::ssize(counts), classes);
    std::vector<int64_t> starts{0};
    for (const int64_t count : counts) {
      if (count < 0 || count > INT32_MAX) malformed("a class has ", count, " support vectors");
      starts.push_back(starts.back() + count);
    }
    return starts;
  }

  // A class has a sum against each other class, in their order.
  void make_tables() {
    std::vector<int64_t> earlier_sums;
    std::vector<int64_t> later_sums;
    std::vector<int64_t> pairs(classes_ * classes_);
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        pairs[i * classes_ + j] = pairs[j * classes_ + i] = std::ssize(earlier_sums);
        earlier_sums.push_back(i * (classes_ - 1) + j - 1);
        later_sums.push_back(j * (classes_ - 1) + i);
      }
    }
    earlier_sums_ = frozen_integers(earlier_sums);
    later_sums_ = frozen_integers(later_sums);
    pairs_ = view(frozen_integers(pairs), {classes_, classes_});
  }

  // From the earlier class's share of each pair, the share of class i against j as [rows, i, j].
  Tensor as_wins(const Tensor& earlier) const {
    const Tensor shares = index_select(earlier, 1, to(pairs_, earlier.device()));
    return map("pairs", {shares, positions_along(shares, 1), positions_along(shares, 2)},
               shares.dtype, [](Expressions in) {
                 const Expression of_later = choose(in[1] > in[2], 1 - in[0], in[0].constant(0));
                 return choose(in[1] < in[2], in[0], of_later);
               });
  }

  int64_t classes_;
  std::vector<int64_t> starts_;
  SupportVectors vectors_;
  Tensor rho_;
  Tensor platt_slopes_;
  Tensor platt_offsets_;
  Tensor earlier_sums_;  // For each pair, a position among the sums of all the classes.
  Tensor later_sums_;
  Tensor pairs_;  // The number of the pair that two classes make.
};

Implementation prepare_svm_classifier(const MlAttributes& attributes) {
  const Classes classes(attributes);
  const PostTransform transform = post_transform_of(attributes);
  const std::vector<int64_t> counts = attributes.integers("vectors_per_class");
  if (std::ranges::count(counts, 0) == std::ssize(counts)) {
    if (!attributes.reals("prob_a").empty()) malformed("'prob_a' needs support vectors");
    return [=, machine = linear_machine(attributes, classes.count())](const Call& call) {
      const Tensor scores = machine(float64_rows(call));
      return classes.choose_best(scores, transformed(scores, transform));
    };
  }
  return [=, machine = OneVersusOne(attributes, classes.count())](const Call& call) {
    const Tensor pairs = machine.pair_scores(float64_rows(call));
    Tensor scores;
    if (machine.has_probabilities()) {
      scores = transformed(machine.probabilities(pairs), transform);
    } else if (classes.count() == 2) {
      scores = both_classes(pairs, BinaryScore::margin, transform);
    } else {
      scores = transformed(pairs, transform);
    }
    // The label follows the votes, even against the probabilities.
    return classes.choose_best(machine.votes(pairs), scores);
  };
}

std::function<Tensor(const Tensor&)> regression_machine(const MlAttributes& attributes) {
  const int64_t count = attributes.integer("n_supports", 0);
  if (count == 0) return linear_machine(attributes, 1);
  const SupportVectors vectors(attributes, count, 1);
  const Tensor rho = attributes.elements({"rho"});
  check_entry_count("rho", length_of(rho), 1);
  return [=](const Tensor& x) { return vectors.weighted_sums(x, 0, count) + placed_like(rho, x); };
}

Implementation prepare_svm_regressor(const MlAttributes& attributes) {
  const PostTransform transform = post_transform_of(attributes);
  const bool is_one_class = attributes.flag("one_class");
  return [=, machine = regression_machine(attributes)](const Call& call) -> Results {
    Tensor score = machine(float64_rows(call));
    if (is_one_class) score = where(apply(TENON_FN_GT, {score, 0}), 1.0, -1.0);
    return to(transformed(score, transform), TENON_FLOAT32);
  };
}

}  // namespace

MlOperators svm_operators() {
  const std::vector<Limit> limits{known_post_transform(), one_of("kernel_type", kernel_names())};
  return {
      {"ai.onnx.ml.SVMClassifier",
       prepare_svm_classifier,
       {"classlabels_ints", "classlabels_strings", "coefficients", "kernel_params", "kernel_type",
        "post_transform", "prob_a", "prob_b", "rho", "support_vectors", "vectors_per_class"},
       limits},
      {"ai.onnx.ml.SVMRegressor",
       prepare_svm_regressor,
       {"coefficients", "kernel_params", "kernel_type", "n_supports", "one_class", "post_transform",
        "rho", "support_vectors"},
       limits},
  };
}

}  // namespace tenon::core::onnx
