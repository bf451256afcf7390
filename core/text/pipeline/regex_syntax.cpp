#include "core/text/pipeline/regex_syntax.hpp"

#include <pcre2.h>

#include <vector>

#include "core/text/pipeline/common.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

bool is_script(std::string_view name) {
  const std::string probe = concat("\\p{sc:", name, '}');
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(probe.data()), probe.size(),
                                   PCRE2_UTF, &error, &offset, nullptr);
  if (error == PCRE2_ERROR_HEAP_FAILED) throw std::bad_alloc();
  const bool compiles = code != nullptr;
  pcre2_code_free(code);
  return compiles;
}

class RegexTranslator {
 public:
  RegexTranslator(std::string_view regex, RegexSyntax syntax)
      : rest_(regex), is_oniguruma_(syntax == RegexSyntax::oniguruma) {}

  std::string translate() {
    // Only a line feed ends a line. Oniguruma's ^ and $ match at each.
    out_ = is_oniguruma_ ? "(*LF)(?m)" : "(*LF)";
    while (!rest_.empty()) {
      translate_next();
    }
    return out_;
  }

 private:
  // The members of classes that PCRE2 fills otherwise.
  static constexpr std::string_view kSpaces = R"(\t-\r\x{85}\p{Z})";
  static constexpr std::string_view kHexDigits = "0-9a-fA-F";
  static constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  static constexpr std::string_view kLatin1Numbers = R"(\x{B2}\x{B3}\x{B9}\x{BC}-\x{BE})";
  static constexpr std::string_view kJoiners = R"(\x{200C}\x{200D})";

  [[noreturn]] static void refuse(std::string_view syntax) { unsupported("syntax", syntax); }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view take_bytes(std::size_t count) {
    if (count > rest_.size()) malformed("it ends too soon");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view take_character() {
    return take_bytes(rest_.empty() ? 1 : character_at(rest_, 0).size);
  }

  std::string_view take_until(char end) {
    const std::string_view taken = take_bytes(rest_.find(end));
    rest_.remove_prefix(1);
    return taken;
  }

  void translate_next() {
    if (take_interval()) return;
    const std::string_view next = take_character();
    if (next == "(") return open_group();
    if (next == ")") return close_group();
    if (next != "*" && next != "+" && next != "?") atom_ = out_.size();
    if (next == "[") return translate_class();
    if (next == "\\") return translate_escape(false);
    out_ += next == "$" && !is_oniguruma_ ? "\\z" : next;
  }

  void open_group() {
    groups_.push_back(out_.size());
    out_ += '(';
    if (rest_.starts_with('*')) refuse("(*");
    if (!take("?")) return;
    for (const std::string_view kind : {":", "=", "!", "<=", "<!", ">", "i:", "-i:"}) {
      if (take(kind)) {
        out_ += concat('?', kind);
        return;
      }
    }
    // Further on, the engines disagree about which alternatives the option covers.
    if (atom_ != kNoAtom || !take("i)")) refuse(concat("(?", take_character()));
    out_ += "?i)";
    groups_.pop_back();
  }

  void close_group() {
    if (groups_.empty()) malformed("a ) closes nothing");
    atom_ = groups_.back();
    groups_.pop_back();
    out_ += ')';
  }

  // In Oniguruma the + of {1,3}+ and the ? of {3}? are quantifiers of their own.
  bool take_interval() {
    if (!rest_.starts_with('{') || atom_ == kNoAtom) return false;
    const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == std::string_view::npos || rest_[end] != '}') return false;
    const std::string_view bounds = rest_.substr(1, end - 1);
    if (bounds.empty() || bounds == ",") return false;
    rest_.remove_prefix(end + 1);
    out_ += concat(bounds.starts_with(',') ? "{0" : "{", bounds, '}');
    const bool is_exact = bounds.find(',') == std::string_view::npos;
    if (is_oniguruma_ && (rest_.starts_with('+') || (is_exact && rest_.starts_with('?')))) {
      out_.insert(atom_, "(?:");
      out_ += ')';
    }
    return true;
  }

  // A class inside a class adds its members to it.
  void translate_class() {
    out_ += take("^") ? "[^" : "[";
    if (take("]")) out_ += "\\]";
    for (int depth = 1; depth > 0;) {
      for (const std::string_view syntax : {"&&", "[^", "[:", "[]"}) {
        if (rest_.starts_with(syntax)) refuse(syntax);
      }
      if (!is_oniguruma_ && (rest_.starts_with("--") || rest_.starts_with("~~"))) {
        refuse(rest_.substr(0, 2));
      }
      const std::string_view next = take_character();
      if (next == "[" || next == "]") {
        depth += next == "[" ? 1 : -1;
        if (depth > 0 && take("-")) out_ += "\\-";
      } else if (next == "\\") {
        translate_escape(true);
      } else {
        const bool is_last_dash = next == "-" && rest_.starts_with(']');
        if (is_last_dash || next == "^" || next == ":" || next == "." || next == "=") out_ += '\\';
        out_ += next;
      }
    }
    out_ += ']';
  }

  void translate_escape(bool is_in_class) {
    const std::string_view name = take_character();
    switch (name[0]) {
      case 's': return add_members(kSpaces, is_in_class);
      case 'h': return add_members(kHexDigits, is_in_class);
      case 'w': return add_members(word_characters(is_in_class), is_in_class);
      case 'p':
      case 'P': return translate_property(name);
      case 'u': out_ += concat("\\x{", take("{") ? take_until('}') : take_bytes(4), '}'); return;
      case 'x': return translate_hex_escape();
      case 'v': out_ += "\\x{B}"; return;
      case 'S': out_ += is_in_class ? "\\P{White_Space}" : concat("[^", kSpaces, ']'); return;
      default: break;
    }
    if (!is_in_class && name == "W") {
      out_ += concat("[^", word_characters(false), ']');
    } else if (!is_in_class && (name == "b" || name == "B")) {
      const std::string word = concat('[', word_characters(false), ']');
      const bool is_boundary = name == "b";
      out_ += concat("(?:(?<=", word, is_boundary ? ")(?!" : ")(?=", word, ")|(?<!", word,
                     is_boundary ? ")(?=" : ")(?!", word, "))");
    } else if (means_the_same(name[0])) {
      out_ += concat('\\', name);
    } else {
      refuse(concat('\\', name));
    }
  }

  static bool means_the_same(char escaped) {
    const bool is_alphanumeric = (escaped >= '0' && escaped <= '9') ||
                                 (escaped >= 'A' && escaped <= 'Z') ||
                                 (escaped >= 'a' && escaped <= 'z');
    return !is_alphanumeric || std::string_view("adDefnrtAzZ").find(escaped) != std::string::npos;
  }

  std::string word_characters(bool is_in_class) const {
    if (!is_oniguruma_) return concat(kWordCharacters, kJoiners);
    return concat(kWordCharacters, is_in_class ? "" : kLatin1Numbers);
  }

  void add_members(std::string_view members, bool is_in_class) {
    out_ += is_in_class ? std::string(members) : concat('[', members, ']');
    if (is_in_class && take("-")) out_ += "\\-";
  }

  // Without "sc:", a script also has the punctuation that is used with it.
  void translate_property(std::string_view escape) {
    if (!take("{")) refuse(concat('\\', escape, " without braces"));
    const std::string_view negation = take("^") ? "^" : "";
    const std::string_view name = take_until('}');
    out_ += concat('\\', escape, '{', negation, is_script(name) ? "sc:" : "", name, '}');
  }

  // Without braces, Oniguruma means a byte of UTF-8 rather than a character.
  void translate_hex_escape() {
    if (is_oniguruma_ && !rest_.starts_with('{') && !rest_.empty() && rest_[0] > '7') {
      refuse("\\x of a byte above 7F");
    }
    out_ += concat("\\x{", take("{") ? take_until('}') : take_bytes(2), '}');
  }

  static constexpr std::size_t kNoAtom = std::string::npos;

  std::string_view rest_;
  bool is_oniguruma_;
  std::string out_;
  std::size_t atom_ = kNoAtom;       // Where, in out_, the item starts that a quantifier repeats.
  std::vector<std::size_t> groups_;  // Where the open groups start.
};

}  // namespace

std::string translate_regex(std::string_view regex, RegexSyntax syntax) {
  constexpr std::size_t kMaxBytes = 1 << 16;
  if (regex.size() > kMaxBytes) malformed("it is past the limit of ", format_bytes(kMaxBytes));
  return RegexTranslator(regex, syntax).translate();
}

}  // namespace tenon::core::text::pipeline
