#include "core/text/pipeline/normal_forms.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

struct Decomposed {
  utf8proc_int32_t code;
  int combining_class;  // 0 for a starter.
};

void decompose(char32_t code, NormalForm form, std::vector<Decomposed>& out) {
  constexpr int kLongest = 18;  // That of U+FDFA.
  const auto original = static_cast<utf8proc_int32_t>(code);
  if (is_newer_than_unicode_9(code)) {
    out.push_back({original, 0});
    return;
  }
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_DECOMPOSE | (form.is_compatibility ? UTF8PROC_COMPAT : 0));
  utf8proc_int32_t parts[kLongest];
  const utf8proc_ssize_t count =
      utf8proc_decompose_char(original, parts, kLongest, options, nullptr);
  for (utf8proc_ssize_t i = 0; i < count; ++i) {
    out.push_back({parts[i], utf8proc_get_property(parts[i])->combining_class});
  }
}

void order_marks(std::vector<Decomposed>& characters) {
  const auto is_starter = [](Decomposed character) { return character.combining_class == 0; };
  for (auto begin = characters.begin(); begin != characters.end();) {
    const auto end = std::find_if(begin, characters.end(), is_starter);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, &Decomposed::combining_class);
    begin = std::find_if_not(end, characters.end(), is_starter);
  }
}

std::optional<utf8proc_int32_t> compose_pair(utf8proc_int32_t starter, utf8proc_int32_t next) {
  // utf8proc takes this vowel for a trailing consonant, and drops it.
  constexpr utf8proc_int32_t kHangulOYae = 0x11A7;
  if (next == kHangulOYae) return std::nullopt;
  utf8proc_int32_t pair[] = {starter, next};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const bool composes = utf8proc_normalize_utf32(pair, 2, options) == 1;
  if (!composes || is_newer_than_unicode_9(pair[0])) return std::nullopt;
  return pair[0];
}

void compose(std::vector<Decomposed>& characters) {
  Decomposed* starter = nullptr;
  std::size_t kept = 0;
  for (const Decomposed next : characters) {
    if (starter) {
      const Decomposed& previous = characters[kept - 1];
      const bool reaches = &previous == starter || previous.combining_class < next.combining_class;
      if (const auto composed = reaches ? compose_pair(starter->code, next.code) : std::nullopt) {
        starter->code = *composed;
        continue;
      }
    }
    if (next.combining_class == 0) starter = &characters[kept];
    characters[kept++] = next;
  }
  characters.resize(kept);
}

}  // namespace

void append_normal_form(std::string& out, std::string_view text, NormalForm form) {
  std::vector<Decomposed> characters;
  while (!text.empty()) {
    // ASCII stays as it is, but its last letter may compose with what follows.
    std::size_t ascii = std::ranges::find_if_not(text, is_ascii) - text.begin();
    if (ascii > 0 && ascii < text.size()) --ascii;
    out += text.substr(0, ascii);
    text.remove_prefix(ascii);

    characters.clear();
    while (!text.empty() && (characters.empty() || !is_ascii(text[0]))) {
      const Character character = character_at(text, 0);
      decompose(character.code, form, characters);
      text.remove_prefix(character.size);
    }
    order_marks(characters);
    if (form.is_composed) compose(characters);
    for (const Decomposed character : characters) {
      append_character(out, character.code);
    }
  }
}

}  // namespace tenon::core::text::pipeline
