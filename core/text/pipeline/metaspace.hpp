// SentencePiece's marker for spaces, whose settings a pre-tokeniser and a decoder share.
#pragma once

#include <string>

#include "core/text/pipeline/common.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {

struct Metaspace {
  // Which pieces get a marker in front.
  enum class Prepend { always, first, never };

  explicit Metaspace(const Json& json) : marker(json.get<std::string_view>("replacement")) {
    if (count_characters(marker) != 1) malformed("the replacement is not one character");
    // The setting has had three names.
    std::string_view scheme = json.get("add_prefix_space", true) ? "always" : "never";
    scheme = json.get("prepend", json.get("prepend_scheme", scheme));
    if (scheme == "first") {
      prepend = Prepend::first;
    } else if (scheme == "never") {
      prepend = Prepend::never;
    } else if (scheme != "always") {
      unsupported("prepend scheme", scheme);
    }
  }

  std::string marker;
  Prepend prepend = Prepend::always;
};

}  // namespace tenon::core::text::pipeline
