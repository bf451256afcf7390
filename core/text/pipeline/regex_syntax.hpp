// Translates a tokenizer's regexes for PCRE2, which gives some of their syntax another meaning.
#pragma once

#include <string>
#include <string_view>

namespace tenon::core::text::pipeline {

// The engine that a regex was written for. Files of version 1.0 know only the first.
enum class RegexSyntax { oniguruma, fancy_regex };

// Refuses, by name, what it cannot translate.
std::string translate_regex(std::string_view regex, RegexSyntax syntax);

}  // namespace tenon::core::text::pipeline
