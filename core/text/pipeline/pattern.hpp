// What a step looks for in text: a literal string or a regex.
#pragma once

#include <pcre2.h>

#include <memory>
#include <string>
#include <string_view>

#include "core/text/json.hpp"
#include "core/text/pipeline/regex_syntax.hpp"

namespace tenon::core::text::pipeline {

class Pattern {
 public:
  // {"String": ...} or {"Regex": ...}
  explicit Pattern(const Json& json);
  explicit Pattern(std::string_view literal) : source_(literal) {}
  Pattern(std::string_view regex, RegexSyntax syntax);

  bool is_regex(std::string_view regex) const { return code_ && source_ == regex; }

  // Calls visit(begin, end) for each match. They do not overlap, and a regex's may be empty.
  template <class Visit>
  void for_each_match(std::string_view text, const Visit& visit) const {
    Search search(*this, text);
    while (search.advance()) {
      visit(search.begin, search.end);
    }
  }

 private:
  class Search {
   public:
    Search(const Pattern& pattern, std::string_view text) : pattern_(pattern), text_(text) {}

    bool advance();

    std::size_t begin = 0;
    std::size_t end = 0;

   private:
    bool find_literal();
    bool find_regex(std::size_t from);

    const Pattern& pattern_;
    std::string_view text_;
    bool has_matched_ = false;
    std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{nullptr, nullptr};
    std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits_{nullptr, nullptr};
  };

  std::string source_;
  std::shared_ptr<const pcre2_code> code_;  // Null for a literal.
};

// The step "Replace", of a normaliser or a decoder.
class Replacement {
 public:
  explicit Replacement(const Json& json);

  void operator()(std::string& out, std::string_view text) const;

 private:
  Pattern pattern_;
  std::string content_;
};

}  // namespace tenon::core::text::pipeline
