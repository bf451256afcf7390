// What classifiers and regressors do with their raw scores, which are [rows, columns].
#pragma once

#include "core/model/operators/ml/support.hpp"

namespace tenon::core::onnx {

// In the order of TreeEnsemble's numbers for them.
enum class PostTransform { none, softmax, logistic, softmax_zero, probit };

// From the attribute that names it.
PostTransform post_transform_of(const MlAttributes& attributes);
Limit known_post_transform();

Tensor transformed(const Tensor& scores, PostTransform transform);

// What the one score of a model of two classes is. It speaks for the second class.
enum class BinaryScore {
  probability,  // The first class has 1 - s.
  margin,       // The first class has -s.
};

// A column for each of the two classes. The softmaxes are ignored, as in ONNX Runtime, and the
// logistic function takes any score for a margin.
Tensor both_classes(const Tensor& score, BinaryScore kind, PostTransform transform);

// A classifier's labels. Strings are known by their positions.
class Classes {
 public:
  explicit Classes(const MlAttributes& attributes);

  int64_t count() const { return length_of(labels_); }

  // The outputs of a classifier. The label is that of the first column with the most `merit`.
  Results choose_best(const Tensor& merit, const Tensor& scores) const;
  // The same for two classes, where the second wins if its `merit` is above the threshold.
  Results choose_above(double threshold, const Tensor& merit, const Tensor& scores) const;

 private:
  Results with_labels(const Tensor& positions, const Tensor& scores) const;

  Tensor labels_;
};

}  // namespace tenon::core::onnx
