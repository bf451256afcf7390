#include "core/text/pipeline/pre_tokenizers.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/text/pipeline/byte_level.hpp"
#include "core/text/pipeline/gpt2_split.hpp"
#include "core/text/pipeline/metaspace.hpp"
#include "core/text/pipeline/pattern.hpp"
#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// What becomes of the delimiters that a piece is split at.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior read_behavior(const Json& json) {
  const auto name = json.get<std::string_view>("behavior", "Isolated");
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  unsupported("behavior", name);
}

// Cuts a piece, given the matches in it from left to right.
class Cutter {
 public:
  // The matches are the delimiters or, if `is_inverted`, the stretches between them are.
  Cutter(Piece piece, Behavior behavior, bool is_inverted, const PieceSink& next)
      : piece_(piece), behavior_(behavior), is_inverted_(is_inverted), next_(next) {}

  void add_match(std::size_t begin, std::size_t end) {
    if (begin > end_) add_stretch(begin, is_inverted_);
    add_stretch(end, !is_inverted_);
  }

  void finish() {
    if (end_ < piece_.text.size()) add_stretch(piece_.text.size(), is_inverted_);
    cut();
  }

 private:
  void add_stretch(std::size_t end, bool is_delimiter) {
    if (!joins_previous(is_delimiter)) cut();
    end_ = end;
    was_delimiter_ = is_delimiter;
  }

  bool joins_previous(bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::merged_with_previous: return is_delimiter && !was_delimiter_;
      case Behavior::merged_with_next: return was_delimiter_ && !is_delimiter;
      case Behavior::contiguous: return is_delimiter == was_delimiter_;
      default: return false;
    }
  }

  void cut() {
    if (behavior_ != Behavior::removed || !was_delimiter_) next_(piece_.part(begin_, end_));
    begin_ = end_;
  }

  Piece piece_;
  Behavior behavior_;
  bool is_inverted_;
  const PieceSink& next_;
  std::size_t begin_ = 0;  // What has been seen, and not yet passed on.
  std::size_t end_ = 0;
  bool was_delimiter_ = false;
};

PreTokenizer split_at_pattern(Pattern pattern, Behavior behavior, bool is_inverted = false) {
  return [pattern = std::move(pattern), behavior, is_inverted](Piece piece, const PieceSink& next) {
    Cutter cutter(piece, behavior, is_inverted, next);
    pattern.for_each_match(
        piece.text, [&](std::size_t begin, std::size_t end) { cutter.add_match(begin, end); });
    cutter.finish();
  };
}

template <bool (*is_delimiter)(char32_t)>
PreTokenizer split_at_characters(Behavior behavior) {
  std::array<bool, 256> needs_look{};  // By byte: the ASCII delimiters, and all beyond ASCII.
  for (char32_t byte = 0; byte < needs_look.size(); ++byte) {
    needs_look[byte] = byte > 0x7F || is_delimiter(byte);
  }
  return [behavior, needs_look](Piece piece, const PieceSink& next) {
    const std::string_view text = piece.text;
    const auto next_look = [&](std::size_t from) -> std::size_t {
      const auto is_needed = [&](unsigned char byte) { return needs_look[byte]; };
      return std::find_if(text.begin() + from, text.end(), is_needed) - text.begin();
    };
    Cutter cutter(piece, behavior, false, next);
    for (std::size_t i = next_look(0); i < text.size();) {
      const auto [code, size] = character_at(text, i);
      if (is_delimiter(code)) cutter.add_match(i, i + size);
      i = next_look(i + size);
    }
    cutter.finish();
  };
}

void add_prefix_space(Piece piece, const PieceSink& next) {
  if (piece.text.starts_with(' ')) return next(piece);
  next({concat(' ', piece.text), piece.is_first});
}

void spell_bytes(Piece piece, const PieceSink& next) {
  std::string spelt;
  append_byte_level(spelt, piece.text);
  check_text_size(spelt.size());
  next({spelt, piece.is_first});
}

// Turns each space into a marker, and puts one in front.
PreTokenizer mark_spaces(const Metaspace& metaspace) {
  return [metaspace](Piece piece, const PieceSink& next) {
    const bool prepends = metaspace.prepend == Metaspace::Prepend::always ||
                          (metaspace.prepend == Metaspace::Prepend::first && piece.is_first);
    const bool has_marker = piece.text.starts_with(' ') || piece.text.starts_with(metaspace.marker);
    std::string marked = prepends && !has_marker ? metaspace.marker : "";
    std::string_view rest = piece.text;
    for (std::size_t space = 0; (space = rest.find(' ')) != std::string_view::npos;) {
      marked.append(rest.substr(0, space)).append(metaspace.marker);
      rest.remove_prefix(space + 1);
    }
    next({marked.append(rest), piece.is_first});
  };
}

// Leaves one space between words, and none at the ends.
void collapse_white_space(Piece piece, const PieceSink& next) {
  const std::string_view text = trim_left(trim_right(piece.text));
  std::string collapsed;
  for (std::size_t i = 0; i < text.size();) {
    const auto [code, size] = character_at(text, i);
    if (!is_white_space(code)) {
      collapsed += text.substr(i, size);
    } else if (collapsed.back() != ' ') {
      collapsed += ' ';
    }
    i += size;
  }
  next({collapsed, piece.is_first});
}

PreTokenizer read_split(const Json& json) {
  const Pattern pattern(json.at("pattern"));
  const Behavior behavior = read_behavior(json);
  const bool is_inverted = json.get("invert", false);
  if (pattern.is_regex(kGpt2Regex) && behavior == Behavior::isolated) return split_as_gpt2;
  return split_at_pattern(pattern, behavior, is_inverted);
}

PreTokenizer read_simple_step(std::string_view type, const Json& json) {
  if (type == "CharDelimiterSplit") {
    return split_at_pattern(Pattern(json.get<std::string_view>("delimiter")), Behavior::removed);
  }
  if (type == "Digits") {
    const bool individually = json.get("individual_digits", false);
    return split_at_characters<is_number>(individually ? Behavior::isolated : Behavior::contiguous);
  }
  if (type == "Punctuation") return split_at_characters<is_punctuation>(read_behavior(json));
  if (type == "Split") return read_split(json);
  if (type == "Whitespace") {
    return split_at_pattern({R"(\w+|[^\w\s]+)", RegexSyntax::fancy_regex}, Behavior::removed, true);
  }
  if (type == "WhitespaceSplit") return split_at_characters<is_white_space>(Behavior::removed);
  unsupported("type", type);
}

void add_pre_tokenizer(std::string_view type, const Json& json, PreTokenizers& all) {
  std::vector<PreTokenizer>& steps = all.steps;
  if (std::exchange(all.ends_in_byte_level, false)) steps.emplace_back(spell_bytes);
  if (type == "BertPreTokenizer") {
    steps.push_back(split_at_characters<is_white_space>(Behavior::removed));
    steps.push_back(split_at_characters<is_punctuation>(Behavior::isolated));
  } else if (type == "ByteLevel") {
    if (json.get("add_prefix_space", true)) steps.emplace_back(add_prefix_space);
    if (json.get("use_regex", true)) steps.emplace_back(split_as_gpt2);
    all.ends_in_byte_level = true;
  } else if (type == "Metaspace") {
    const Metaspace metaspace(json);
    steps.push_back(mark_spaces(metaspace));
    if (json.get("split", true)) {
      steps.push_back(split_at_pattern(Pattern(metaspace.marker), Behavior::merged_with_next));
    }
  } else {
    steps.push_back(read_simple_step(type, json));
  }
}

// Version 2.0 of the file has a stage of its own for the steps that rewrite a piece.
void add_piece_normalizer(std::string_view type, const Json& json,
                          std::vector<PreTokenizer>& steps) {
  if (type == "PrefixSpace") {
    steps.emplace_back(add_prefix_space);
    return;
  }
  if (type != "Metaspace") unsupported("type", type);
  const auto spaces = json.get<std::string_view>("whitespace_match", "only_space");
  if (spaces == "any_unicode") {
    steps.emplace_back(collapse_white_space);
  } else if (spaces != "only_space") {
    unsupported("whitespace_match", spaces);
  }
  steps.push_back(mark_spaces(Metaspace(json)));
}

}  // namespace

PreTokenizers read_pre_tokenizers(const Json& file) {
  PreTokenizers all;
  read_steps(file, "piece_normalizer", "normalizers", [&](std::string_view type, const Json& json) {
    add_piece_normalizer(type, json, all.steps);
  });
  read_steps(file, "pre_tokenizer", "pretokenizers",
             [&](std::string_view type, const Json& json) { add_pre_tokenizer(type, json, all); });
  all.ends_in_byte_level |=
      about("model", [&] { return file.at("model").get("byte_level", false); });
  return all;
}

}  // namespace tenon::core::text::pipeline
