// Unicode's normal forms, from utf8proc's tables. Its own normaliser orders marks in quadratic
// time.
#pragma once

#include <string>
#include <string_view>

namespace tenon::core::text::pipeline {

struct NormalForm {
  bool is_compatibility;  // The K of NFKC and NFKD.
  bool is_composed;
};

void append_normal_form(std::string& out, std::string_view text, NormalForm form);

}  // namespace tenon::core::text::pipeline
