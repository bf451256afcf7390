// Text to token ids and back, as a tokenizer.json of Hugging Face's `tokenizers` describes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core::text {

namespace pipeline {
class Decoder;
}

class Json;

using TokenId = std::int64_t;

struct EncodeOptions {
  // Whether the post-processor adds its tokens, such as [CLS] or <s>.
  bool add_special_tokens = true;
  // Whether a special token that is spelt in the text is that token, rather than text.
  bool parse_special_tokens = false;
  // Text is cut from the end to keep to this many ids, the added ones included. 0 is no limit.
  std::size_t max_length = 0;
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

struct Encoding {
  std::vector<TokenId> ids;
  std::vector<std::int64_t> type_ids;
};

// Copies are cheap and share everything. Any number of threads may use one at once.
class Tokenizer {
 public:
  static Tokenizer load(const std::string& path);
  explicit Tokenizer(const Json& file);

  // Text that is not UTF-8 is refused.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const;
  // One text or a pair, with the type ids.
  Encoding encode_with_types(std::string_view first, std::optional<std::string_view> second,
                             const EncodeOptions& options = {}) const;

  // The result is UTF-8. Ids that name no token are skipped, since a model may have more logits.
  std::string decode(std::span<const TokenId> ids, const DecodeOptions& options = {}) const;

  // A token is spelt as in the file, such as "Ġthe" or "<|im_end|>".
  std::optional<TokenId> token_to_id(std::string_view token) const;
  std::optional<std::string_view> id_to_token(TokenId id) const;
  bool is_special(TokenId id) const;
  // One more than the highest id, added tokens included.
  std::size_t vocabulary_size() const;

 private:
  friend class StreamDecoder;
  struct Pipeline;

  std::shared_ptr<const Pipeline> pipeline_;
};

// Decodes ids as they come, in whole characters and in linear time. It is for one thread at a time.
class StreamDecoder {
 public:
  explicit StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options = {});
  StreamDecoder(StreamDecoder&&) noexcept;
  StreamDecoder& operator=(StreamDecoder&&) noexcept;
  ~StreamDecoder();

  // Takes ids whose text is not wanted, such as a prompt's: they decide the spacing of what
  // follows.
  void prime(std::span<const TokenId> ids) { push(ids); }

  // The text that these ids complete, which may be empty.
  std::string push(std::span<const TokenId> ids) { return advance(ids, false); }
  std::string push(TokenId id) { return push({&id, 1}); }

  // What was held back, with U+FFFD for an unfinished character. The decoder then starts afresh.
  std::string flush();

 private:
  friend class Tokenizer;

  std::string advance(std::span<const TokenId> ids, bool is_last);

  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::vector<std::unique_ptr<pipeline::Decoder>> decoders_;
};

}  // namespace tenon::core::text
