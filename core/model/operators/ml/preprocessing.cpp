// Operators that scale, fill in, pick and join features.
#include <cmath>

#include "core/model/operators/ml/support.hpp"

namespace tenon::core::onnx {
namespace {

// A list with one entry, or one for each feature, made ready to broadcast against `x`.
Tensor per_feature(std::string_view name, const Tensor& list, const Tensor& x) {
  if (length_of(list) == 1) return placed_like(view(list, {}), x);
  if (x.rank() == 0 || x.size(-1) != length_of(list)) {
    refuse("'", name, "' has ", length_of(list), " entries, but the input is ", x.shape);
  }
  return placed_like(list, x);
}

Implementation prepare_scaler(const MlAttributes& attributes) {
  const Tensor offset = attributes.elements({"offset"});
  const Tensor scale = attributes.elements({"scale"});
  return [=](const Call& call) -> Results {
    Tensor x = as_floats(call[0]);
    if (length_of(offset) > 0) x = x - per_feature("offset", offset, x);
    if (length_of(scale) > 0) x = x * per_feature("scale", scale, x);
    return to(x, TENON_FLOAT32);
  };
}

enum class Norm { max, l1, l2 };

std::vector<std::string> norm_names() {
  return {"MAX", "L1", "L2"};
}

// The maximum is that of the signed values, and not of their magnitudes.
Tensor row_norms(const Tensor& x, Norm kind) {
  if (kind == Norm::max) return reduce(TENON_REDUCE_AMAX, x, {-1}, true);
  return norm(x, kind == Norm::l1 ? 1 : 2, {-1}, true);
}

Implementation prepare_normalizer(const MlAttributes& attributes) {
  const Norm kind{attributes.choice("norm", norm_names())};
  return [=](const Call& call) -> Results {
    const Tensor x = as_floats(feature_rows(call));
    const Tensor y = map("normalize", {x, row_norms(x, kind)}, TENON_FLOAT32, [](Expressions in) {
      return choose(equal(in[1], 0), in[0], in[0] / in[1]);
    });
    return view(y, call.shape_only(0).shape);
  };
}

Implementation prepare_imputer(const MlAttributes& attributes) {
  const Tensor imputed =
      attributes.required_elements({"imputed_value_floats", "imputed_value_int64s"});
  const bool is_for_floats = is_floating(imputed.dtype);
  const Scalar replaced = is_for_floats ? Scalar(attributes.real("replaced_value_float", 0))
                                        : Scalar(attributes.integer("replaced_value_int64", 0));
  return [=](const Call& call) -> Results {
    const Tensor x = call[0];
    if (is_floating(x.dtype) != is_for_floats) {
      refuse("the imputed values are ", imputed, ", but the input is ", x);
    }
    const Tensor is_missing = std::isnan(replaced.real()) ? apply(TENON_FN_ISNAN, {x})
                                                          : apply(TENON_FN_EQ, {x, replaced});
    const char* name = is_for_floats ? "imputed_value_floats" : "imputed_value_int64s";
    return where(is_missing, per_feature(name, imputed, x), x);
  };
}

Implementation prepare_binarizer(const MlAttributes& attributes) {
  const double threshold = attributes.real("threshold", 0);
  return [=](const Call& call) -> Results {
    const Tensor x = call[0];
    return to(apply(TENON_FN_GT, {as_floats(x), threshold}), x.dtype);
  };
}

// The indices are one list, whatever their shape. A vector gives a matrix of one row.
Results run_array_feature_extractor(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 1);
  const Tensor indices = call[1];
  return index_select(x.rank() == 1 ? unsqueeze(x, 0) : x, -1, reshape(indices, {indices.numel()}));
}

// Each input is cut, or padded with zeros, to its stated width.
Implementation prepare_feature_vectorizer(const MlAttributes& attributes) {
  const std::vector<int64_t> widths = attributes.integers("inputdimensions");
  for (const int64_t width : widths) {
    if (width < 0 || width > INT32_MAX) malformed("'inputdimensions' holds ", width);
  }
  return [=](const Call& call) -> Results {
    require_length("inputdimensions", widths.size(), call.input_count());
    std::vector<Tensor> parts;
    parts.reserve(widths.size());
    for (std::size_t input = 0; input < widths.size(); ++input) {
      const Tensor x = with_least_rank(call, input, 1);
      const Tensor rows = to(as_matrix(x, x.rank() == 1 ? 0 : 1), TENON_FLOAT32);
      parts.push_back(pad(rows, {0, 0}, {0, widths[input] - rows.size(1)}, 0));
    }
    return cat(parts, 1);
  };
}

// Gives the tensor that the maps would hold. The output's port has the keys.
Implementation prepare_zip_map(const MlAttributes& attributes) {
  const int64_t keys = std::ssize(attributes.texts("classlabels_strings")) +
                       std::ssize(attributes.integers("classlabels_int64s"));
  return [=](const Call& call) -> Results {
    const Tensor scores = feature_rows(call);
    if (scores.size(1) != keys) refuse("there are ", keys, " labels for the scores ", scores.shape);
    return to(scores, TENON_FLOAT32);
  };
}

}  // namespace

MlOperators preprocessing_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor",
       [](const MlAttributes&) -> Implementation { return run_array_feature_extractor; }},
      {"ai.onnx.ml.Binarizer", prepare_binarizer, {"threshold"}},
      {"ai.onnx.ml.FeatureVectorizer", prepare_feature_vectorizer, {"inputdimensions"}},
      {"ai.onnx.ml.Imputer",
       prepare_imputer,
       {"imputed_value_floats", "imputed_value_int64s", "replaced_value_float",
        "replaced_value_int64"}},
      {"ai.onnx.ml.Normalizer", prepare_normalizer, {"norm"}, {one_of("norm", norm_names())}},
      {"ai.onnx.ml.Scaler", prepare_scaler, {"offset", "scale"}},
      {"ai.onnx.ml.ZipMap", prepare_zip_map, {"classlabels_int64s", "classlabels_strings"}},
  };
}

}  // namespace tenon::core::onnx
