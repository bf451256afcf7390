// GPT-2's alphabet, which spells each byte as a visible character. Latin-1's visible characters
// stand for themselves, and the other bytes take the code points from U+0100 on.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {

struct ByteAlphabet {
  constexpr ByteAlphabet() {
    bytes.fill(-1);
    char32_t next_spare = 0x100;
    for (char32_t byte = 0; byte < codes.size(); ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      codes[byte] = is_visible ? byte : next_spare++;
      bytes[codes[byte]] = static_cast<short>(byte);
    }
  }

  std::array<char32_t, 256> codes{};  // By byte.
  std::array<short, 0x144> bytes{};   // By code point; -1 outside the alphabet.
};

inline constexpr ByteAlphabet kByteAlphabet;

inline void append_byte_level(std::string& out, std::string_view bytes) {
  for (const char byte : bytes) {
    append_character(out, kByteAlphabet.codes[static_cast<unsigned char>(byte)]);
  }
}

// A token with characters outside the alphabet, as an added one may have, stands for itself.
inline void append_bytes_of_token(std::string& out, std::string_view token) {
  const std::size_t start = out.size();
  for (std::size_t i = 0; i < token.size();) {
    const auto [code, size] = character_at(token, i);
    if (code >= kByteAlphabet.bytes.size() || kByteAlphabet.bytes[code] < 0) {
      out.resize(start);
      out += token;
      return;
    }
    out += static_cast<char>(kByteAlphabet.bytes[code]);
    i += size;
  }
}

}  // namespace tenon::core::text::pipeline
