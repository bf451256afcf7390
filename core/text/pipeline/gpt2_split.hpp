// GPT-2's regex, matched by hand: most byte-level models use it, and it would take most of their
// time in PCRE2.
#pragma once

#include <array>
#include <string_view>

#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline::gpt2 {

inline constexpr std::string_view kRegex =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

enum class Kind : char { other, letter, number, space, beyond_ascii };

inline constexpr std::array<Kind, 256> kKindOfByte = [] {
  std::array<Kind, 256> kinds{};
  for (int byte = 0; byte < 256; ++byte) {
    if ((byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z')) kinds[byte] = Kind::letter;
    if (byte >= '0' && byte <= '9') kinds[byte] = Kind::number;
    if (byte == ' ' || (byte >= '\t' && byte <= '\r')) kinds[byte] = Kind::space;
    if (byte >= 0x80) kinds[byte] = Kind::beyond_ascii;
  }
  return kinds;
}();

inline Kind kind_of_byte(char byte) {
  return kKindOfByte[static_cast<unsigned char>(byte)];
}

inline Kind kind_at(std::string_view text, std::size_t offset) {
  const Kind kind = kind_of_byte(text[offset]);
  if (kind != Kind::beyond_ascii) return kind;
  const char32_t code = character_at(text, offset).code;
  if (is_letter(code)) return Kind::letter;
  if (is_number(code)) return Kind::number;
  return is_white_space(code) ? Kind::space : Kind::other;
}

inline std::size_t end_of_run(std::string_view text, std::size_t offset, Kind kind) {
  while (offset < text.size()) {
    if (kind_of_byte(text[offset]) == kind) {
      ++offset;
    } else if (!is_ascii(text[offset]) && kind_at(text, offset) == kind) {
      offset += character_at(text, offset).size;
    } else {
      break;
    }
  }
  return offset;
}

// The size of the match at the start of the text, which is not empty.
inline std::size_t first_word_size(std::string_view text) {
  if (text[0] == '\'') {
    for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.starts_with(contraction)) return contraction.size();
    }
  }
  const std::size_t start = text[0] == ' ' && text.size() > 1 ? 1 : 0;
  const Kind kind = kind_at(text, start);
  const std::size_t end = end_of_run(text, start, kind);
  if (kind != Kind::space || end == text.size()) return end;
  // A run of white space leaves its last character to what follows, unless it has only one.
  const std::size_t last = end - character_before(text, end).size;
  return last > 0 ? last : end;
}

}  // namespace tenon::core::text::pipeline::gpt2
