// Operators that look numbers up among categories. Where the answer is a string, they give its
// position among the node's strings, of which the default is the last: see labels.hpp.
#include <array>
#include <cmath>

#include "core/model/operators/ml/support.hpp"
#include "core/node/recording.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

// A binary search, so that memory does not grow with the product of the inputs and the keys.
class KeySearch {
 public:
  explicit KeySearch(const Tensor& keys) : count_(length_of(keys)), nan_position_(count_) {
    if (count_ == 0) malformed("there are no keys");
    // The sort is stable and puts NaN last. So the search ends on the last of equal keys.
    const Sorted sorted = sort(keys, 0, /*descending=*/false);
    keys_ = frozen(sorted.values);
    positions_ = frozen(sorted.indices);
    if (std::isnan(item("keys", select(keys_, 0, -1)).real())) {
      nan_position_ = item("keys", select(positions_, 0, -1)).integer();
    }
  }

  int64_t count() const { return count_; }

  // For each element, the position of the last key that equals it, or else the count. NaN equals
  // NaN.
  Tensor find(const Tensor& wanted) const {
    const bool is_whole = !is_floating(wanted.dtype) && !is_floating(keys_.dtype);
    const Tensor x = to(wanted, is_whole ? TENON_INT64 : TENON_FLOAT64);
    const Tensor keys = placed_like(keys_, x);
    Tensor at = full(x.shape, 0, TENON_INT64, x.device());
    for (int64_t left = count_; left > 1; left -= left / 2) {
      const Tensor middle = at + left / 2;
      at = where(apply(TENON_FN_LE, {index_select(keys, 0, middle), x}), middle, at);
    }
    const Tensor is_found = apply(TENON_FN_EQ, {index_select(keys, 0, at), x});
    const Tensor found = where(is_found, index_select(to(positions_, x.device()), 0, at), count_);
    return is_whole ? found : where(apply(TENON_FN_ISNAN, {x}), nan_position_, found);
  }

 private:
  int64_t count_;
  int64_t nan_position_;
  Tensor keys_;
  Tensor positions_;
};

Implementation positions_among(const Tensor& keys) {
  return [search = KeySearch(keys)](const Call& call) -> Results { return search.find(call[0]); };
}

Tensor default_value(const MlAttributes& attributes, DType dtype) {
  if (const Tensor given = attributes.elements({"default_tensor"}); given.defined()) {
    check_entry_count("default_tensor", length_of(given), 1);
    return to(given, dtype);
  }
  const Scalar number = is_floating(dtype) ? Scalar(attributes.real("default_float", -0.0))
                                           : Scalar(attributes.integer("default_int64", -1));
  return full({1}, number, dtype, host_device());
}

Implementation prepare_label_encoder(const MlAttributes& attributes) {
  // The first version takes integers for positions in its list.
  if (const int64_t count = std::ssize(attributes.texts("classes_strings")); count > 0) {
    return positions_among(iota(count, host_device()));
  }
  const Tensor keys = attributes.required_elements({"keys_floats", "keys_int64s", "keys_tensor"});
  if (const int64_t count = std::ssize(attributes.texts("values_strings")); count > 0) {
    check_entry_count("values_strings", count, length_of(keys));
    return positions_among(keys);
  }
  const Tensor values =
      attributes.required_elements({"values_floats", "values_int64s", "values_tensor"});
  if (length_of(values) != length_of(keys)) {
    malformed("there are ", length_of(keys), " keys, but ", length_of(values), " values");
  }
  const Tensor answers =
      frozen(cat(std::array{values, default_value(attributes, values.dtype)}, 0));
  return [answers, search = KeySearch(keys)](const Call& call) -> Results {
    return index_select(to(answers, call.device()), 0, search.find(call[0]));
  };
}

Implementation prepare_category_mapper(const MlAttributes& attributes) {
  const Tensor keys = attributes.required_elements({"cats_int64s"});
  check_entry_count("cats_strings", std::ssize(attributes.texts("cats_strings")), length_of(keys));
  return positions_among(keys);
}

// Floats are truncated to find their category.
Implementation prepare_one_hot_encoder(const MlAttributes& attributes) {
  const KeySearch search(attributes.required_elements({"cats_int64s"}));
  const bool allows_unknown = attributes.flag("zeros", true);
  return [=](const Call& call) -> Results {
    const Tensor x = call[0];
    const Tensor categories = iota(search.count(), x.device());
    Tensor found = search.find(is_floating(x.dtype) ? apply(TENON_FN_TRUNC, {x}) : x);
    if (!allows_unknown) {
      // The gather changes nothing, but fails for the position that stands for no category.
      const std::string node = OriginScope::label_for("OneHotEncoder");
      const OriginScope origin([&] { return node + ": a value is in none of the categories"; });
      found = index_select(categories, 0, found);
    }
    return to(apply(TENON_FN_EQ, {unsqueeze(found, -1), categories}), TENON_FLOAT32);
  };
}

}  // namespace

MlOperators encoder_operators() {
  return {
      {"ai.onnx.ml.CategoryMapper",
       prepare_category_mapper,
       {"cats_int64s", "cats_strings", "default_int64", "default_string"}},
      {"ai.onnx.ml.LabelEncoder",
       prepare_label_encoder,
       {"classes_strings", "default_float", "default_int64", "default_string", "default_tensor",
        "keys_floats", "keys_int64s", "keys_tensor", "values_floats", "values_int64s",
        "values_strings", "values_tensor"}},
      {"ai.onnx.ml.OneHotEncoder", prepare_one_hot_encoder, {"cats_int64s", "zeros"}},
  };
}

}  // namespace tenon::core::onnx
