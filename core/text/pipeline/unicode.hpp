// Classes of characters, as `tokenizers` sees them. Its parts come with tables of different Unicode
// versions, and a character that is newer than a part's table belongs to no class there.
#pragma once

#include <string>
#include <string_view>

namespace tenon::core::text::pipeline {

// The property White_Space.
inline bool is_white_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) ||
         code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

std::string_view trim_left(std::string_view text);
std::string_view trim_right(std::string_view text);

// In the current version: \p{L}, \p{N}, and \w as Unicode's standard for regexes defines it.
bool is_letter(char32_t code);
bool is_number(char32_t code);
bool is_word_character(char32_t code);
void append_lowercase(std::string& text, char32_t code);

// BERT's classes, which are those of Unicode 8.
bool is_control(char32_t code);      // Cc, Cf and Co.
bool is_punctuation(char32_t code);  // \p{P}, and the symbols of ASCII.
bool is_nonspacing_mark(char32_t code);
bool is_cjk_ideograph(char32_t code);

// Marks and normal forms are those of Unicode 9. The second function is right only for marks,
// punctuation, format characters, and characters that decompose.
bool is_mark(char32_t code);
bool is_newer_than_unicode_9(char32_t code);

}  // namespace tenon::core::text::pipeline
