#include "core/text/utf8.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace tenon::core::text {
namespace {

// A row of the Unicode Standard's table of well-formed byte sequences.
struct SequenceForm {
  std::size_t size;  // 0 if nothing starts with the byte.
  unsigned char lowest_second = 0x80;
  unsigned char highest_second = 0xBF;
};

SequenceForm form_led_by(unsigned char lead) {
  if (lead < 0x80) return {1};
  if (lead < 0xC2 || lead > 0xF4) return {0};
  if (lead < 0xE0) return {2};
  if (lead == 0xE0) return {3, 0xA0, 0xBF};
  if (lead == 0xED) return {3, 0x80, 0x9F};
  if (lead < 0xF0) return {3};
  if (lead == 0xF0) return {4, 0x90, 0xBF};
  if (lead == 0xF4) return {4, 0x80, 0x8F};
  return {4};
}

// How many of the first bytes fit the form, counting the lead.
std::size_t count_fitting(std::string_view bytes, const SequenceForm& form) {
  const std::size_t limit = std::min(form.size, bytes.size());
  if (limit < 2) return 1;
  const auto second = static_cast<unsigned char>(bytes[1]);
  if (second < form.lowest_second || second > form.highest_second) return 1;
  std::size_t count = 2;
  while (count < limit && is_continuation(bytes[count])) {
    ++count;
  }
  return count;
}

void skip_ascii_words(std::string_view& bytes) {
  for (std::uint64_t word = 0; bytes.size() > sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    if (word & 0x8080808080808080) return;
  }
}

}  // namespace

std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

Utf8Check check_utf8(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    skip_ascii_words(rest);
    const SequenceForm form = form_led_by(rest[0]);
    const std::size_t fitting = count_fitting(rest, form);
    if (fitting != form.size) {
      return {bytes.size() - rest.size(), fitting, form.size > 0 && fitting == rest.size()};
    }
    rest.remove_prefix(fitting);
  }
  return {bytes.size(), 0, false};
}

}  // namespace tenon::core::text
