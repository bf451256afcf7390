// GPT-2's regex, matched by hand: most byte-level models use it, and PCRE2 would take most of their
// time.
#pragma once

#include <string_view>

#include "core/text/pipeline/pre_tokenizers.hpp"

namespace tenon::core::text::pipeline {

inline constexpr std::string_view kGpt2Regex =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Passes on each match of it.
void split_as_gpt2(Piece piece, const PieceSink& next);

}  // namespace tenon::core::text::pipeline
