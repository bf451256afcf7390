#include "core/text/pipeline/normalizers.hpp"

#include "core/text/pipeline/byte_level.hpp"
#include "core/text/pipeline/normal_forms.hpp"
#include "core/text/pipeline/pattern.hpp"
#include "core/text/pipeline/precompiled.hpp"
#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// Copies the text, but calls change(code) in place of each character that `is_changed`.
template <class IsChanged, class Change>
void rewrite(std::string& out, std::string_view text, IsChanged is_changed, Change change) {
  std::size_t copied = 0;
  for (std::size_t i = 0; i < text.size();) {
    const auto [code, size] = character_at(text, i);
    if (is_changed(code)) {
      out += text.substr(copied, i - copied);
      change(code);
      copied = i + size;
    }
    i += size;
  }
  out += text.substr(copied);
}

template <bool (*is_removed)(char32_t)>
void remove_characters(std::string& out, std::string_view text) {
  rewrite(out, text, is_removed, [](char32_t /*code*/) {});
}

void lowercase(std::string& out, std::string_view text) {
  const auto may_be_upper = [](char32_t code) {
    return code > 0x7F || (code >= 'A' && code <= 'Z');
  };
  rewrite(out, text, may_be_upper, [&](char32_t code) { append_lowercase(out, code); });
}

// BERT drops control characters, and turns all white space into spaces.
void clean_text(std::string& out, std::string_view text) {
  const auto is_dropped = [](char32_t code) {
    return code == 0xFFFD || (is_control(code) && code != '\t' && code != '\n' && code != '\r');
  };
  const auto is_changed = [&](char32_t code) {
    return (code < ' ' || code > '~') && (is_white_space(code) || is_dropped(code));
  };
  rewrite(out, text, is_changed, [&](char32_t code) {
    if (!is_dropped(code)) out += ' ';
  });
}

void space_out_ideographs(std::string& out, std::string_view text) {
  rewrite(out, text, is_cjk_ideograph, [&](char32_t code) {
    out += ' ';
    append_character(out, code);
    out += ' ';
  });
}

// SentencePiece's clean-up for machine translation.
void clean_for_nmt(std::string& out, std::string_view text) {
  const auto is_space = [](char32_t code) {
    constexpr std::u32string_view kSpaces =
        U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
    return kSpaces.find(code) != std::u32string_view::npos;
  };
  const auto is_changed = [&](char32_t code) {
    return (code > 0 && code < ' ') || code == 0x7F || code == 0x8F || code == 0x9F ||
           is_space(code);
  };
  rewrite(out, text, is_changed, [&](char32_t code) {
    if (is_space(code)) out += ' ';
  });
}

Normalizer::Step normal_form(NormalForm form) {
  return [form](std::string& out, std::string_view text) { append_normal_form(out, text, form); };
}

Normalizer::Step read_strip_normalizer(const Json& json) {
  return [left = json.get<bool>("strip_left"), right = json.get<bool>("strip_right")](
             std::string& out, std::string_view text) {
    if (left) text = trim_left(text);
    out += right ? trim_right(text) : text;
  };
}

Normalizer::Step read_prepend(const Json& json) {
  return [prefix = std::string(json.get<std::string_view>("prepend"))](std::string& out,
                                                                       std::string_view text) {
    if (!text.empty()) out.append(prefix).append(text);
  };
}

Normalizer::Step read_normalizer_step(std::string_view type, const Json& json) {
  if (type == "NFC") return normal_form({.is_compatibility = false, .is_composed = true});
  if (type == "NFD") return normal_form({.is_compatibility = false, .is_composed = false});
  if (type == "NFKC") return normal_form({.is_compatibility = true, .is_composed = true});
  if (type == "NFKD") return normal_form({.is_compatibility = true, .is_composed = false});
  if (type == "ByteLevel") return append_byte_level;
  if (type == "Lowercase") return lowercase;
  if (type == "Nmt") return clean_for_nmt;
  if (type == "Precompiled") return Precompiled(json);
  if (type == "Prepend") return read_prepend(json);
  if (type == "Replace") return Replacement(json);
  if (type == "Strip") return read_strip_normalizer(json);
  if (type == "StripAccents") return remove_characters<is_mark>;
  unsupported("type", type);
}

void add_bert_steps(const Json& json, std::vector<Normalizer::Step>& steps) {
  const bool lowercases = json.get("lowercase", true);
  if (json.get("clean_text", true)) steps.emplace_back(clean_text);
  if (json.get("handle_chinese_chars", true)) steps.emplace_back(space_out_ideographs);
  if (json.get("strip_accents", lowercases)) {
    steps.push_back(normal_form({.is_compatibility = false, .is_composed = false}));
    steps.emplace_back(remove_characters<is_nonspacing_mark>);
  }
  if (lowercases) steps.emplace_back(lowercase);
}

}  // namespace

Normalizer::Normalizer(const Json& file) {
  read_steps(file, "normalizer", "normalizers", [&](std::string_view type, const Json& json) {
    if (type == "BertNormalizer") {
      add_bert_steps(json, steps_);
    } else {
      steps_.push_back(read_normalizer_step(type, json));
    }
  });
}

std::string_view Normalizer::apply(std::string_view text, std::string& buffer) const {
  std::string next;
  for (const Step& step : steps_) {
    next.clear();
    next.reserve(text.size());
    step(next, text);
    check_text_size(next.size());
    buffer.swap(next);
    text = buffer;
  }
  return text;
}

}  // namespace tenon::core::text::pipeline
