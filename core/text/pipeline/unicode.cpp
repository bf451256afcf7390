#include "core/text/pipeline/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

// utf8proc knows no character's age. These ranges hold every mark, punctuation mark, format
// character and decomposing character of the versions named, and no other of those kinds.
constexpr CodeRange kAddedInUnicode9[] = {
    {0x08D4, 0x08E2},   {0x1DFB, 0x1DFB},   {0x2E43, 0x2E44},   {0xA8C5, 0xA8C5},
    {0x1123E, 0x1123E}, {0x11435, 0x1144F}, {0x1145B, 0x1145D}, {0x11660, 0x1166C},
    {0x11C2F, 0x11CB6}, {0x1E000, 0x1E02A}, {0x1E944, 0x1E95F}, {0x1F23B, 0x1F23B}};
constexpr CodeRange kAddedInUnicode10To15[] = {
    {0x061D, 0x061D},   {0x07FD, 0x07FD},   {0x0890, 0x08D3},   {0x09FD, 0x09FE},
    {0x0A76, 0x0A76},   {0x0AFA, 0x0AFF},   {0x0B55, 0x0B55},   {0x0C04, 0x0C3C},
    {0x0C77, 0x0C77},   {0x0C84, 0x0C84},   {0x0CF3, 0x0D00},   {0x0D3B, 0x0D3C},
    {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},   {0x0ECE, 0x0ECE},   {0x1715, 0x1715},
    {0x180F, 0x180F},   {0x1ABF, 0x1ACE},   {0x1B7D, 0x1B7E},   {0x1CF7, 0x1CF7},
    {0x1DF6, 0x1DFA},   {0x2E45, 0x2E5D},   {0x32FF, 0x32FF},   {0xA7F2, 0xA7F4},
    {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},   {0xAB69, 0xAB69},   {0x10781, 0x107BA},
    {0x10D24, 0x10F89}, {0x11070, 0x11074}, {0x110C2, 0x110CD}, {0x11145, 0x11146},
    {0x111CE, 0x111CF}, {0x11241, 0x11241}, {0x1133B, 0x1133B}, {0x1145A, 0x1145A},
    {0x1145E, 0x1145E}, {0x116B9, 0x116B9}, {0x1182C, 0x11B09}, {0x11D31, 0x11FFF},
    {0x12FF1, 0x13455}, {0x16E97, 0x16F4F}, {0x16F7F, 0x16F87}, {0x16FE2, 0x16FF1},
    {0x1CF00, 0x1CF46}, {0x1E030, 0x1E4EF}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9}};

// The blocks that BERT puts spaces around. It leaves out the start of Extension E.
constexpr CodeRange kCjkIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                        {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                        {0x2F800, 0x2FA1F}};

// The joiners, and the circled and squared letters, which are symbols and yet alphabetic.
constexpr CodeRange kOtherWordCharacters[] = {
    {0x200C, 0x200D}, {0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};

bool contains(std::span<const CodeRange> ranges, char32_t code) {
  if (code < ranges.front().first) return false;
  const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::last);
  return range != ranges.end() && range->first <= code;
}

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

// Some characters have changed their category since.
utf8proc_category_t category_in_unicode_8(char32_t code) {
  switch (code) {
    case 0x166D:
    case 0x111C9: return UTF8PROC_CATEGORY_PO;
    case 0x1734:
    case 0x1171E: return UTF8PROC_CATEGORY_MN;
    case 0x1885:
    case 0x1886: return UTF8PROC_CATEGORY_LO;
    case 0xA9BD: return UTF8PROC_CATEGORY_MC;
    default: return category_of(code);
  }
}

bool is_between(utf8proc_category_t category, utf8proc_category_t first, utf8proc_category_t last) {
  return category >= first && category <= last;
}

bool is_in_unicode_8(char32_t code) {
  return !contains(kAddedInUnicode9, code) && !is_newer_than_unicode_9(code);
}

}  // namespace

std::string_view trim_left(std::string_view text) {
  while (!text.empty()) {
    const Character first = character_at(text, 0);
    if (!is_white_space(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view trim_right(std::string_view text) {
  while (!text.empty()) {
    const Character last = character_before(text, text.size());
    if (!is_white_space(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

bool is_letter(char32_t code) {
  return is_between(category_of(code), UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_number(char32_t code) {
  if (code < 0x80) return code >= '0' && code <= '9';
  return is_between(category_of(code), UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_word_character(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return is_between(category, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || contains(kOtherWordCharacters, code);
}

void append_lowercase(std::string& text, char32_t code) {
  constexpr char32_t kDottedCapitalI = 0x130;  // The one letter whose lower case is two characters.
  append_character(text, utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
  if (code == kDottedCapitalI) text += "\u0307";
}

bool is_control(char32_t code) {
  if (code < 0x80) return code < ' ' || code == 0x7F;
  return is_between(category_of(code), UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) &&
         is_in_unicode_8(code);
}

bool is_punctuation(char32_t code) {
  if (code < 0x80) {
    return (code >= '!' && code <= '/') || (code >= ':' && code <= '@') ||
           (code >= '[' && code <= '`') || (code >= '{' && code <= '~');
  }
  return is_between(category_in_unicode_8(code), UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) &&
         is_in_unicode_8(code);
}

bool is_nonspacing_mark(char32_t code) {
  return code >= 0x300 && category_in_unicode_8(code) == UTF8PROC_CATEGORY_MN &&
         is_in_unicode_8(code);
}

bool is_cjk_ideograph(char32_t code) {
  return contains(kCjkIdeographs, code);
}

bool is_mark(char32_t code) {
  // These have changed their category since Unicode 9.
  if (code == 0x1CF2 || code == 0x1CF3) return true;
  if (code == 0x111C9) return false;
  return is_between(category_of(code), UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) &&
         !is_newer_than_unicode_9(code);
}

bool is_newer_than_unicode_9(char32_t code) {
  return contains(kAddedInUnicode10To15, code);
}

}  // namespace tenon::core::text::pipeline
