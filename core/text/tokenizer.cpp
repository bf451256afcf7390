// The stages, in the order that text meets them: added tokens, the normaliser, added tokens again,
// the pre-tokenisers, the model and the post-processor.
#include "core/text/tokenizer.hpp"

#include <algorithm>
#include <utility>

#include "core/text/json.hpp"
#include "core/text/pipeline/added_tokens.hpp"
#include "core/text/pipeline/decoders.hpp"
#include "core/text/pipeline/normalizers.hpp"
#include "core/text/pipeline/post_processor.hpp"
#include "core/text/pipeline/pre_tokenizers.hpp"
#include "core/text/pipeline/word_encoder.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text {
namespace {

const Json& checked_tokenizer_file(const Json& file) {
  if (!file.find("model")) malformed("this is not a tokenizer.json: it has no 'model'");
  const auto version = file.get<std::string_view>("version", "1.0");
  if (version != "1.0" && version != "2.0") pipeline::unsupported("version", version);
  return file;
}

void check_text(std::string_view text) {
  pipeline::check_text_size(text.size());
  const std::size_t valid = check_utf8(text).valid;
  if (valid < text.size()) reject("encode", "the text is not UTF-8, at byte ", valid);
}

}  // namespace

struct Tokenizer::Pipeline {
  explicit Pipeline(const Json& file)
      : normalizer(file),
        pre_tokenizers(pipeline::read_pre_tokenizers(file)),
        post_processor(file),
        decoders(pipeline::read_decoders(file)),
        vocabulary(file),
        added_tokens(file, vocabulary, normalizer),
        words(pipeline::read_model(file, vocabulary), pre_tokenizers.ends_in_byte_level) {}

  std::vector<TokenId> tokenize(std::string_view text, bool parse_special) const {
    check_text(text);
    std::vector<TokenId> ids;
    ids.reserve(text.size() / 2);  // Most texts need no more.
    const pipeline::PieceSink sink{pre_tokenizers.steps, words, parse_special, ids};
    std::string buffer;
    added_tokens.raw().split({text, true}, parse_special, ids, [&](pipeline::Piece gap) {
      const pipeline::Piece normalized{normalizer.apply(gap.text, buffer), gap.is_first};
      added_tokens.normalized().split(normalized, parse_special, ids, sink);
    });
    return ids;
  }

  std::optional<std::string_view> spelling(TokenId id) const {
    const pipeline::AddedToken* added = added_tokens.find(id);
    return added ? added->content : vocabulary.spelling(id);
  }

  pipeline::Normalizer normalizer;
  pipeline::PreTokenizers pre_tokenizers;
  pipeline::PostProcessor post_processor;
  pipeline::Decoders decoders;  // In their first state, for each stream to copy.
  pipeline::Vocabulary vocabulary;
  pipeline::AddedTokens added_tokens;
  pipeline::WordEncoder words;
};

Tokenizer Tokenizer::load(const std::string& path) {
  const Json file = Json::load(path, "a tokenizer.json");
  return about(path, [&] { return Tokenizer(file); });
}

Tokenizer::Tokenizer(const Json& file)
    : pipeline_(std::make_shared<Pipeline>(checked_tokenizer_file(file))) {}

std::vector<TokenId> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  const std::vector<TokenId> ids = pipeline_->tokenize(text, options.parse_special_tokens);
  return pipeline_->post_processor.join(ids, std::nullopt, options, nullptr);
}

Encoding Tokenizer::encode_with_types(std::string_view first,
                                      std::optional<std::string_view> second,
                                      const EncodeOptions& options) const {
  const std::vector<TokenId> first_ids = pipeline_->tokenize(first, options.parse_special_tokens);
  std::optional<std::vector<TokenId>> second_ids;
  if (second) second_ids = pipeline_->tokenize(*second, options.parse_special_tokens);
  Encoding encoding;
  encoding.ids = pipeline_->post_processor.join(first_ids, second_ids, options, &encoding.type_ids);
  return encoding;
}

std::string Tokenizer::decode(std::span<const TokenId> ids, const DecodeOptions& options) const {
  return StreamDecoder(*this, options).advance(ids, true);
}

std::optional<TokenId> Tokenizer::token_to_id(std::string_view token) const {
  if (const std::optional<TokenId> id = pipeline_->added_tokens.id_of(token)) return id;
  return pipeline_->vocabulary.find(token);
}

std::optional<std::string_view> Tokenizer::id_to_token(TokenId id) const {
  return pipeline_->spelling(id);
}

bool Tokenizer::is_special(TokenId id) const {
  const pipeline::AddedToken* added = pipeline_->added_tokens.find(id);
  return added && added->is_special;
}

std::size_t Tokenizer::vocabulary_size() const {
  return std::max(pipeline_->vocabulary.id_limit(), pipeline_->added_tokens.id_limit());
}

StreamDecoder::StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options)
    : tokenizer_(std::move(tokenizer)), options_(options) {
  for (const auto& decoder : tokenizer_.pipeline_->decoders) {
    decoders_.push_back(decoder->clone());
  }
}

StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

std::string StreamDecoder::flush() {
  StreamDecoder finished = std::exchange(*this, StreamDecoder(tokenizer_, options_));
  return finished.advance({}, true);
}

std::string StreamDecoder::advance(std::span<const TokenId> ids, bool is_last) {
  const Tokenizer::Pipeline& stages = *tokenizer_.pipeline_;
  pipeline::Tokens tokens;
  tokens.reserve(ids.size());
  for (const TokenId id : ids) {
    if (const pipeline::AddedToken* added = stages.added_tokens.find(id)) {
      if (!added->is_special || !options_.skip_special_tokens) tokens.push_back(added->content);
    } else if (const std::optional<std::string_view> token = stages.vocabulary.spelling(id)) {
      tokens.emplace_back(*token);
    }
  }
  for (const auto& decoder : decoders_) {
    decoder->decode(tokens, is_last);
  }
  return join(tokens, "");
}

}  // namespace tenon::core::text
