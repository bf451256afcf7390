// The vocabulary that the operators of ai.onnx.ml are written in.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {

// A node's attributes, with the tensors among them.
class MlAttributes : public Attributes {
 public:
  MlAttributes(Attributes attributes, std::span<const Tensor> tensors)
      : Attributes(std::move(attributes)), tensors_(tensors) {}

  // Those of a tensor, or of a list of floats or integers, as a frozen vector. The node may have
  // only one of the names. With none of them, the result is undefined.
  Tensor elements(std::initializer_list<std::string_view> names) const;
  // The same, but one is required.
  Tensor required_elements(std::initializer_list<std::string_view> names) const;

  // The position among `words` of a string attribute, which a limit has checked. 0 if it is absent.
  int choice(std::string_view name, const std::vector<std::string>& words) const;

 private:
  std::span<const Tensor> tensors_;
};

struct MlOperator {
  std::string_view name;
  Implementation (*prepare)(const MlAttributes& attributes);
  std::vector<std::string_view> attributes;  // Any other is refused.
  std::vector<Limit> limits;
};

using MlOperators = std::vector<MlOperator>;

// Null for a step of another domain, or one whose op the program has registered.
const MlOperator* ml_operator_of(const Step& step);

// The families, each in its file.
MlOperators encoder_operators();
MlOperators linear_operators();
MlOperators preprocessing_operators();
MlOperators svm_operators();
MlOperators tree_operators();

// CPU tensors that plans take for constants.
Tensor frozen(const Tensor& on_host);
Tensor frozen_integers(std::span<const int64_t> values);

// The length of a vector, which is 0 if it is undefined.
int64_t length_of(const Tensor& vector);
// The elements of a vector, of which there are none if it is undefined.
std::vector<double> reals_of(const Tensor& vector);

// Refuses a list of another length.
void check_entry_count(std::string_view list, int64_t length, int64_t wanted);
// A list as a matrix of this many rows, which it must fill.
Tensor in_rows(std::string_view list, const Tensor& vector, int64_t rows);

// A table of the step's, with the type and the device of `x`.
Tensor placed_like(const Tensor& table, const Tensor& x);

// An input as [rows, features]. A vector is one row.
Tensor feature_rows(const Call& call, std::size_t input = 0);

}  // namespace tenon::core::onnx
