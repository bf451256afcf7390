// The handle of a tokenizer, and text as the C API passes it.
#pragma once

#include <tenon/c/tokenizer.h>

#include <string_view>

#include "core/capi/support.hpp"
#include "core/text/tokenizer.hpp"

struct tenon_tokenizer : tenon::core::Handle<tenon::core::text::Tokenizer> {};

namespace tenon::core {

// An empty text may be null.
inline std::string_view text_from_c(const char* text, std::size_t bytes) {
  return bytes == 0 ? std::string_view() : std::string_view(required(text, "the text"), bytes);
}

}  // namespace tenon::core
