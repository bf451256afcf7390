// What becomes of each of the cases of ONNX 1.22, in groups of shell patterns for their names after
// "test_". A case that starts or stops passing must move, here and in docs/models.md.
#pragma once

#include <vector>

namespace tenon::test {

enum class Outcome {
  right,
  different,
  refused,
  runs,  // Right or different, by chance.
};

struct CaseGroup {
  const char* reason;
  Outcome outcome;
  int count;
  std::vector<const char*> patterns;
};

// A case belongs to the first group that has a pattern for it.
inline std::vector<CaseGroup> case_groups() {
  return {
      {"PyTorch and ONNX Runtime agree on another answer",
       Outcome::different,
       3,
       {"maxunpool_export_with_output_shape", "resize_downsample_scales_cubic_align_corners",
        "resize_downsample_scales_linear_align_corners"}},
      {"the answer holds NumPy's random numbers",
       Outcome::runs,
       10,
       {"bernoulli*", "training_dropout", "training_dropout_default*", "training_dropout_mask"}},
      {"a function of another domain comes spelt out",
       Outcome::right,
       11,
       {"flexattention*_expanded*"}},
      {"a port has a type that Tenon lacks",
       Outcome::refused,
       190,
       {"cast*FLOAT[48]E*", "cast*INT[24]*", "*quantizelinear_e[45]m*",
        "*quantizelinear_float4e2m1", "*quantizelinear_*int[24]", "equal_string*", "regex_*",
        "string_*", "strnormalizer_*", "ai_onnx_ml_label_encoder_*"}},
      {"a port is a sequence or an optional",
       Outcome::refused,
       29,
       {"identity_opt", "identity_sequence", "if_opt", "if_seq", "loop*_seq*",
        "optional_get_element_optional_*", "optional_get_element_sequence",
        "optional_has_element_empty_optional_input", "optional_has_element_optional_input",
        "optional_has_element_tensor_input", "sequence_insert_*", "sequence_map_*",
        "split_to_sequence_*"}},
      {"the operator is of another domain",
       Outcome::refused,
       18,
       {"adagrad*", "adam*", "*momentum*", "flexattention*"}},
      {"the operator prepares images or text",
       Outcome::refused,
       16,
       {"image_decoder_*", "tfidfvectorizer_*"}},
      {"nothing is in the way", Outcome::right, 1488, {"*"}},
  };
}

}  // namespace tenon::test
