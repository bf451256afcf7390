#include "core/text/pipeline/pattern.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/text/pipeline/common.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

std::string pcre2_message(int error) {
  if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED) throw std::bad_alloc();
  PCRE2_UCHAR message[256];
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

std::shared_ptr<const pcre2_code> compile_regex(const std::string& regex) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(regex.data()), regex.size(),
                                   PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  if (!code) malformed(pcre2_message(error));
  // Where a process may not generate code this fails, and PCRE2 interprets the regex.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  return {code, pcre2_code_free};
}

Pattern read_pattern(const Json& json) {
  if (json.find("String")) return Pattern(json.get<std::string_view>("String"));
  const Json& regex = json.at("Regex");
  if (regex.is_string()) return {regex.as<std::string_view>(), RegexSyntax::oniguruma};
  const auto source = regex.get<std::string_view>("pattern");
  const auto syntax = regex.get<std::string_view>("syntax");
  if (syntax == "oniguruma") return {source, RegexSyntax::oniguruma};
  if (syntax == "fancy_regex") return {source, RegexSyntax::fancy_regex};
  unsupported("regex syntax", syntax);
}

// A sound regex may backtrack over a whole run of the text, so its budget grows with the text.
std::uint32_t match_limit(std::size_t text_size) {
  return std::min<std::size_t>(10'000'000 + 16 * text_size, UINT32_MAX);
}

}  // namespace

Pattern::Pattern(const Json& json) : Pattern(read_pattern(json)) {}

Pattern::Pattern(std::string_view regex, RegexSyntax syntax)
    : source_(regex), code_(about(concat("the regex '", regex.substr(0, 400), "'"), [&] {
        return compile_regex(translate_regex(regex, syntax));
      })) {}

bool Pattern::Search::advance() {
  if (!pattern_.code_) return find_literal();
  const std::size_t last_end = end;
  if (text_.empty() || !find_regex(last_end)) return false;
  if (!std::exchange(has_matched_, true) || end > last_end) return true;
  // An empty match does not count where the last one ended.
  return last_end < text_.size() && find_regex(last_end + character_at(text_, last_end).size);
}

bool Pattern::Search::find_literal() {
  const std::string& literal = pattern_.source_;
  begin = literal.empty() ? std::string_view::npos : text_.find(literal, end);
  end = begin + literal.size();
  return begin != std::string_view::npos;
}

bool Pattern::Search::find_regex(std::size_t from) {
  if (!match_) {
    match_ = {pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
    limits_ = {pcre2_match_context_create(nullptr), pcre2_match_context_free};
    if (!match_ || !limits_) throw std::bad_alloc();
    pcre2_set_match_limit(limits_.get(), match_limit(text_.size()));
  }
  const auto match = [&](std::uint32_t options) {
    return pcre2_match(pattern_.code_.get(), reinterpret_cast<PCRE2_SPTR>(text_.data()),
                       text_.size(), from, PCRE2_NO_UTF_CHECK | options, match_.get(),
                       limits_.get());
  };
  int result = match(0);
  // A group that repeats often outgrows the JIT's small stack. The interpreter's is on the heap.
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
  if (result == PCRE2_ERROR_NOMATCH) return false;
  if (result < 0) {
    fail(TENON_ERROR_UNSUPPORTED, "the regex '", pattern_.source_,
         "' cannot be applied to this text: ", pcre2_message(result));
  }
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(match_.get());
  begin = offsets[0];
  end = offsets[1];
  return true;
}

Replacement::Replacement(const Json& json)
    : pattern_(json.at("pattern")), content_(json.get<std::string_view>("content")) {}

void Replacement::operator()(std::string& out, std::string_view text) const {
  std::size_t copied = 0;
  pattern_.for_each_match(text, [&](std::size_t begin, std::size_t end) {
    out.append(text.substr(copied, begin - copied)).append(content_);
    check_text_size(out.size());
    copied = end;
  });
  out += text.substr(copied);
}

}  // namespace tenon::core::text::pipeline
