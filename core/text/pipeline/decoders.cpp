#include "core/text/pipeline/decoders.hpp"

#include <charconv>
#include <optional>
#include <utility>

#include "core/text/pipeline/byte_level.hpp"
#include "core/text/pipeline/metaspace.hpp"
#include "core/text/pipeline/pattern.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

template <class Derived>
class CopyableDecoder : public Decoder {
 public:
  std::unique_ptr<Decoder> clone() const final {
    return std::make_unique<Derived>(static_cast<const Derived&>(*this));
  }
};

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  if (from.empty() || text.find(from) == std::string::npos) return;
  std::string replaced;
  std::string_view rest = text;
  for (std::size_t found = 0; (found = rest.find(from)) != std::string_view::npos;) {
    replaced.append(rest.substr(0, found)).append(to);
    rest.remove_prefix(found + from.size());
  }
  text = std::move(replaced.append(rest));
}

// Reads the bytes of all tokens as UTF-8, with a U+FFFD for each stretch that is not.
class ByteLevelDecoder final : public CopyableDecoder<ByteLevelDecoder> {
 public:
  void decode(Tokens& tokens, bool is_last) override {
    for (const std::string& token : tokens) {
      append_bytes_of_token(bytes_, token);
    }
    std::string text;
    std::string_view rest = bytes_;
    while (true) {
      const Utf8Check check = check_utf8(rest);
      text += rest.substr(0, check.valid);
      rest.remove_prefix(check.valid);
      if (rest.empty() || (check.is_incomplete && !is_last)) break;
      text += kReplacementCharacter;
      rest.remove_prefix(check.invalid);
    }
    bytes_.erase(0, bytes_.size() - rest.size());
    tokens.resize(1);
    tokens[0] = std::move(text);
  }

 private:
  std::string bytes_;
};

// Reads each run of tokens such as <0x0A> as UTF-8, or else gives a U+FFFD for each of its bytes.
// Between batches a run is given up as soon as it is whole characters.
class ByteFallbackDecoder final : public CopyableDecoder<ByteFallbackDecoder> {
 public:
  void decode(Tokens& tokens, bool is_last) override {
    Tokens results;
    results.reserve(tokens.size());
    for (std::string& token : tokens) {
      if (const std::optional<char> byte = byte_of(token)) {
        run_ += *byte;
      } else {
        end_run(results);
        results.push_back(std::move(token));
      }
    }
    if (is_last || check_utf8(run_).invalid == 0) end_run(results);
    tokens = std::move(results);
  }

 private:
  static std::optional<char> byte_of(std::string_view token) {
    if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>'))
      return std::nullopt;
    unsigned char byte = 0;
    if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
    return static_cast<char>(byte);
  }

  void end_run(Tokens& results) {
    if (run_.empty()) return;
    if (check_utf8(run_).invalid == 0) {
      results.push_back(run_);
    } else {
      results.resize(results.size() + run_.size(), std::string(kReplacementCharacter));
    }
    run_.clear();
  }

  std::string run_;
};

// Markers become spaces, but the first token loses its own.
class MetaspaceDecoder final : public CopyableDecoder<MetaspaceDecoder> {
 public:
  explicit MetaspaceDecoder(const Metaspace& metaspace)
      : marker_(metaspace.marker), drops_markers_(metaspace.prepend != Metaspace::Prepend::never) {}

  void decode(Tokens& tokens, bool /*is_last*/) override {
    for (std::string& token : tokens) {
      replace_all(token, marker_, std::exchange(drops_markers_, false) ? "" : " ");
    }
  }

 private:
  std::string marker_;
  bool drops_markers_;
};

// Puts a space before each token that does not continue a word.
class WordPieceDecoder final : public CopyableDecoder<WordPieceDecoder> {
 public:
  // Without a prefix no token continues a word.
  WordPieceDecoder(std::optional<std::string_view> prefix, bool cleans_up)
      : prefix_(prefix), cleans_up_(cleans_up) {}

  void decode(Tokens& tokens, bool /*is_last*/) override {
    for (std::string& token : tokens) {
      if (!std::exchange(is_first_, false)) attach(token);
      if (cleans_up_) clean_up(token);
    }
  }

 private:
  void attach(std::string& token) const {
    if (prefix_ && token.starts_with(*prefix_)) {
      token.erase(0, prefix_->size());
    } else {
      token.insert(0, 1, ' ');
    }
  }

  // Undoes the spaces that English text gains around punctuation and contractions.
  static void clean_up(std::string& token) {
    static constexpr std::pair<std::string_view, std::string_view> kRules[] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    for (const auto& [from, to] : kRules) {
      replace_all(token, from, to);
    }
  }

  std::optional<std::string> prefix_;
  bool cleans_up_;
  bool is_first_ = true;
};

// The suffix that ends a word becomes a space, once another token follows.
class SuffixDecoder final : public CopyableDecoder<SuffixDecoder> {
 public:
  explicit SuffixDecoder(std::string_view suffix) : suffix_(suffix) {}

  void decode(Tokens& tokens, bool /*is_last*/) override {
    for (std::string& token : tokens) {
      const bool ends_word = token.ends_with(suffix_);
      if (ends_word) token.resize(token.size() - suffix_.size());
      replace_all(token, suffix_, " ");
      if (std::exchange(owes_space_, ends_word)) token.insert(0, 1, ' ');
    }
  }

 private:
  std::string suffix_;
  bool owes_space_ = false;
};

class ReplaceDecoder final : public CopyableDecoder<ReplaceDecoder> {
 public:
  explicit ReplaceDecoder(const Json& json) : replacement_(json) {}

  void decode(Tokens& tokens, bool /*is_last*/) override {
    for (std::string& token : tokens) {
      std::string replaced;
      replacement_(replaced, token);
      token = std::move(replaced);
    }
  }

 private:
  Replacement replacement_;
};

// Removes some copies of a character from the ends of each token.
class StripDecoder final : public CopyableDecoder<StripDecoder> {
 public:
  // If `is_one_token`, the tokens are the parts of one, and only its start can be stripped.
  StripDecoder(const Json& json, bool is_one_token)
      : content_(json.get<std::string_view>("content")),
        start_(json.get<std::int64_t>("start")),
        stop_(json.get<std::int64_t>("stop")),
        is_one_token_(is_one_token) {
    if (count_characters(content_) != 1) malformed("Strip's content is not one character");
  }

  void decode(Tokens& tokens, bool /*is_last*/) override {
    for (std::string& token : tokens) {
      std::string_view rest = token;
      std::int64_t allowed = start_;
      for (; allowed > 0 && rest.starts_with(content_); --allowed) {
        rest.remove_prefix(content_.size());
      }
      if (is_one_token_) start_ = rest.empty() ? allowed : 0;
      for (std::int64_t i = 0; i < stop_ && rest.ends_with(content_); ++i) {
        rest.remove_suffix(content_.size());
      }
      if (rest.size() < token.size()) token = std::string(rest);
    }
  }

 private:
  std::string content_;
  std::int64_t start_;
  std::int64_t stop_;
  bool is_one_token_;
};

// Holds everything back until the last batch, for a step that needs the whole text as one token.
class GatherDecoder final : public CopyableDecoder<GatherDecoder> {
 public:
  void decode(Tokens& tokens, bool is_last) override {
    text_ += join(tokens, "");
    tokens.clear();
    if (is_last) tokens.push_back(std::move(text_));
  }

 private:
  std::string text_;
};

std::unique_ptr<Decoder> read_decoder(std::string_view type, const Json& json) {
  if (type == "BPEDecoder") {
    return std::make_unique<SuffixDecoder>(json.get<std::string_view>("suffix"));
  }
  if (type == "ByteFallback") return std::make_unique<ByteFallbackDecoder>();
  if (type == "ByteLevel") return std::make_unique<ByteLevelDecoder>();
  if (type == "Metaspace") return std::make_unique<MetaspaceDecoder>(Metaspace(json));
  if (type == "Replace") return std::make_unique<ReplaceDecoder>(json);
  if (type == "Strip") return std::make_unique<StripDecoder>(json, false);
  if (type == "WordPiece") {
    return std::make_unique<WordPieceDecoder>(json.get<std::string_view>("prefix"),
                                              json.get("cleanup", true));
  }
  unsupported("type", type);
}

}  // namespace

Decoders read_decoders(const Json& file) {
  Decoders decoders;
  if (!file.find("decoder")) {
    decoders.push_back(std::make_unique<WordPieceDecoder>(std::nullopt, false));
  }
  // Fuse and ByteLevel make one token of all. It flows on in parts, unless a step needs it whole.
  bool is_one_token = false;
  read_steps(file, "decoder", "decoders", [&](std::string_view type, const Json& json) {
    if (type == "Fuse") {
      is_one_token = true;
    } else if (is_one_token && type == "Strip" && json.get<std::int64_t>("stop") == 0) {
      decoders.push_back(std::make_unique<StripDecoder>(json, true));
    } else {
      if (is_one_token) decoders.push_back(std::make_unique<GatherDecoder>());
      decoders.push_back(read_decoder(type, json));
      is_one_token = type == "ByteLevel";
    }
  });
  return decoders;
}

}  // namespace tenon::core::text::pipeline
