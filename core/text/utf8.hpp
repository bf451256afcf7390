// Stepping through UTF-8, and checking it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tenon::core::text {

inline constexpr std::string_view kReplacementCharacter = "\uFFFD";

inline bool is_ascii(char byte) {
  return static_cast<unsigned char>(byte) < 0x80;
}

inline bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

struct Character {
  char32_t code;
  std::size_t size;  // In bytes.
};

// The character that starts at `offset`. The text must be well-formed.
inline Character character_at(std::string_view text, std::size_t offset) {
  const char32_t lead = static_cast<unsigned char>(text[offset]);
  const auto tail = [&](std::size_t i) { return static_cast<char32_t>(text[offset + i] & 0x3F); };
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xE0) return {(lead & 0x1F) << 6 | tail(1), 2};
  if (lead < 0xF0) return {(lead & 0x0F) << 12 | tail(1) << 6 | tail(2), 3};
  return {(lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3), 4};
}

// The character that ends at `offset`. The text must be well-formed.
inline Character character_before(std::string_view text, std::size_t offset) {
  do {
    --offset;
  } while (is_continuation(text[offset]));
  return character_at(text, offset);
}

std::size_t count_characters(std::string_view text);

inline void append_character(std::string& text, char32_t code) {
  const auto append_tail = [&](int shift) {
    text += static_cast<char>(0x80 | (code >> shift & 0x3F));
  };
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  if (code < 0x800) {
    text += static_cast<char>(0xC0 | code >> 6);
  } else if (code < 0x10000) {
    text += static_cast<char>(0xE0 | code >> 12);
    append_tail(6);
  } else {
    text += static_cast<char>(0xF0 | code >> 18);
    append_tail(12);
    append_tail(6);
  }
  append_tail(0);
}

// Where a string of bytes stops being UTF-8.
struct Utf8Check {
  std::size_t valid;    // How many bytes are well-formed.
  std::size_t invalid;  // How many after those one U+FFFD stands for: a "maximal subpart".
  bool is_incomplete;   // Those end the string, and more bytes could make them a character.
};

Utf8Check check_utf8(std::string_view bytes);

}  // namespace tenon::core::text
