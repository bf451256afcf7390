// SentencePiece's "precompiled character map": a table of replacements, usually close to NFKC.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/json.hpp"

namespace tenon::core::text::pipeline {

class Precompiled {
 public:
  explicit Precompiled(const Json& json);

  void operator()(std::string& out, std::string_view text) const;

 private:
  std::size_t count_unchanged(std::string_view text) const;
  void append_grapheme(std::string& out, std::string_view grapheme) const;
  // The replacement of the shortest key that starts `text`.
  std::optional<std::string_view> look_up(std::string_view text) const;

  std::vector<std::uint32_t> units_;  // A trie in the format of Darts-clone.
  std::string replacements_;          // Each ends in a NUL.
  std::array<bool, 256> is_plain_{};  // The ASCII bytes that stand alone and stay as they are.
};

}  // namespace tenon::core::text::pipeline
