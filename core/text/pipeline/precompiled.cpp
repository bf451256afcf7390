#include "core/text/pipeline/precompiled.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  int bit_count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) malformed("precompiled_charsmap is not Base64");
    bits = bits << 6 | value;
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      bytes += static_cast<char>(bits >> bit_count);
    }
  }
  return bytes;
}

struct DartsUnit {
  std::uint32_t bits;

  bool has_leaf() const { return bits >> 8 & 1; }
  std::uint32_t value() const { return bits & 0x7FFFFFFF; }
  std::uint32_t label() const { return bits & 0x800000FF; }
  std::uint32_t offset() const { return bits >> 10 << (bits & 0x200 ? 8 : 0); }
};

[[noreturn]] void refuse_damaged_map() {
  malformed("precompiled_charsmap is damaged");
}

std::size_t first_grapheme_size(std::string_view text) {
  utf8proc_int32_t state = 0;
  Character previous = character_at(text, 0);
  std::size_t size = previous.size;
  while (size < text.size()) {
    const Character next = character_at(text, size);
    if (utf8proc_grapheme_break_stateful(previous.code, next.code, &state)) break;
    size += next.size;
    previous = next;
  }
  return size;
}

}  // namespace

// The map is the trie's size in bytes, the trie, and then the replacements.
Precompiled::Precompiled(const Json& json) {
  const std::string map = decode_base64(json.get<std::string_view>("precompiled_charsmap"));
  std::uint32_t trie_bytes = 0;
  if (map.size() < sizeof trie_bytes) refuse_damaged_map();
  std::memcpy(&trie_bytes, map.data(), sizeof trie_bytes);
  units_.resize(std::min<std::size_t>(trie_bytes, map.size() - sizeof trie_bytes) /
                sizeof units_[0]);
  if (units_.empty() || units_.size() * sizeof units_[0] != trie_bytes) refuse_damaged_map();
  std::memcpy(units_.data(), map.data() + sizeof trie_bytes, trie_bytes);
  replacements_ = map.substr(sizeof trie_bytes + trie_bytes);
  if (check_utf8(replacements_).invalid > 0) refuse_damaged_map();

  for (char byte = ' '; byte <= '~'; ++byte) {
    is_plain_[byte] = !look_up({&byte, 1});
  }
}

void Precompiled::operator()(std::string& out, std::string_view text) const {
  while (true) {
    const std::size_t unchanged = count_unchanged(text);
    out += text.substr(0, unchanged);
    text.remove_prefix(unchanged);
    if (text.empty()) return;
    const std::size_t size = first_grapheme_size(text);
    append_grapheme(out, text.substr(0, size));
    text.remove_prefix(size);
  }
}

// The last of a run of plain bytes is left out, since a mark may follow it.
std::size_t Precompiled::count_unchanged(std::string_view text) const {
  const auto is_plain = [&](char byte) { return is_plain_[static_cast<unsigned char>(byte)]; };
  const std::size_t count = std::ranges::find_if_not(text, is_plain) - text.begin();
  return count > 0 && count < text.size() ? count - 1 : count;
}

// This is how `tokenizers` applies the map. SentencePiece itself takes the longest key.
void Precompiled::append_grapheme(std::string& out, std::string_view grapheme) const {
  constexpr std::size_t kLongestReplacedWhole = 5;
  if (grapheme.size() <= kLongestReplacedWhole) {
    if (const auto replacement = look_up(grapheme)) {
      out += *replacement;
      return;
    }
    out += grapheme.substr(0, character_at(grapheme, 0).size);
    grapheme.remove_prefix(character_at(grapheme, 0).size);
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, character_at(grapheme, 0).size);
    out += look_up(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

std::optional<std::string_view> Precompiled::look_up(std::string_view text) const {
  const auto unit_at = [&](std::size_t position) {
    if (position >= units_.size()) refuse_damaged_map();
    return DartsUnit{units_[position]};
  };
  std::size_t position = unit_at(0).offset();
  for (const unsigned char byte : text) {
    position ^= byte;
    const DartsUnit unit = unit_at(position);
    if (byte == 0 || unit.label() != byte) break;
    position ^= unit.offset();
    if (!unit.has_leaf()) continue;
    const std::size_t start = unit_at(position).value();
    if (start > replacements_.size() || is_continuation(replacements_[start])) refuse_damaged_map();
    return replacements_.c_str() + start;
  }
  return std::nullopt;
}

}  // namespace tenon::core::text::pipeline
