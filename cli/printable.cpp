#include "cli/printable.hpp"

#include <algorithm>

namespace tenon::cli {
namespace {

struct ByteRange {
  unsigned char low;
  unsigned char high;

  bool holds(char letter) const {
    const auto byte = static_cast<unsigned char>(letter);
    return low <= byte && byte <= high;
  }
};

constexpr ByteRange kContinuation{0x80, 0xbf};

struct Utf8Form {
  std::size_t length;
  ByteRange first;
  ByteRange second = kContinuation;
};

// Unicode's well-formed UTF-8 sequences, without the C0 and C1 controls and DEL.
constexpr Utf8Form kPrintableForms[] = {
    {1, {0x20, 0x7e}}, {2, {0xc2, 0xc2}, {0xa0, 0xbf}},
    {2, {0xc3, 0xdf}}, {3, {0xe0, 0xe0}, {0xa0, 0xbf}},
    {3, {0xe1, 0xec}}, {3, {0xed, 0xed}, {0x80, 0x9f}},
    {3, {0xee, 0xef}}, {4, {0xf0, 0xf0}, {0x90, 0xbf}},
    {4, {0xf1, 0xf3}}, {4, {0xf4, 0xf4}, {0x80, 0x8f}},
};

bool starts_with_form(std::string_view text, const Utf8Form& form) {
  if (text.size() < form.length || !form.first.holds(text[0])) return false;
  for (std::size_t i = 1; i < form.length; ++i) {
    const ByteRange allowed = i == 1 ? form.second : kContinuation;
    if (!allowed.holds(text[i])) return false;
  }
  return true;
}

// The length of the first character, or 0 if its first byte needs an escape.
std::size_t printable_length(std::string_view text) {
  if (text.starts_with('\\')) return 0;
  for (const Utf8Form& form : kPrintableForms) {
    if (starts_with_form(text, form)) return form.length;
  }
  return 0;
}

std::string escape(unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  switch (byte) {
    case '\\': return "\\\\";
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else {
      shown += escape(text.front());
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    shown += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return shown + printable(text);
}

std::string printable_prose(std::string_view text) {
  constexpr std::string_view kKept = "\n\t\\";
  std::string shown;
  for (std::size_t end; (end = text.find_first_of(kKept)) != std::string_view::npos;) {
    shown += printable(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return shown + printable(text);
}

}  // namespace tenon::cli
