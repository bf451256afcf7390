// Text to token ids and back. All text is UTF-8.
#pragma once

#include <tenon/c/tokenizer.h>
#include <tenon/detail/handle.hpp>
#include <tenon/detail/owned.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

struct EncodeOptions {
  // Whether the post-processor adds its tokens, such as [CLS] or <s>.
  bool add_special_tokens = true;
  // Whether a special token that is spelt in the text is that token. Leave it off for users' text.
  bool parse_special_tokens = false;
  // Text is cut from the end to keep to this many ids, the added ones included. 0 is no limit.
  std::size_t max_length = 0;
};

struct DecodeOptions {
  bool skip_special_tokens = true;
};

// The inputs "input_ids" and "token_type_ids" of a model like BERT.
struct Encoding {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> type_ids;
};

namespace detail {

using OwnedEncoding = Owned<tenon_encoding, tenon_encoding_release>;

inline tenon_encode_options to_c(const EncodeOptions& options, std::uint32_t flags) {
  if (!options.add_special_tokens) flags |= TENON_ENCODE_NO_ADDED_SPECIAL;
  if (options.parse_special_tokens) flags |= TENON_ENCODE_PARSE_SPECIAL;
  return {sizeof(tenon_encode_options), flags, options.max_length};
}

inline std::uint32_t to_c(const DecodeOptions& options) {
  return options.skip_special_tokens ? 0 : TENON_DECODE_KEEP_SPECIAL;
}

// Calls a function whose last arguments receive a text, which may be null, and its size.
template <class Function, class... Arguments>
std::optional<std::string> call_for_text(Function function, const Arguments&... arguments) {
  char* text = nullptr;
  const auto bytes = call<std::size_t>(function, arguments..., &text);
  const Owned<char, tenon_string_release> owner(text);
  if (!text) return std::nullopt;
  return std::string(text, bytes);
}

}  // namespace detail

// What a tokenizer.json describes. Any number of threads may use it at once.
class Tokenizer {
 public:
  Tokenizer() = default;
  // Takes over a handle of the C API's.
  explicit Tokenizer(tenon_tokenizer* owned) noexcept : handle_(owned) {}
  explicit Tokenizer(const std::string& path)
      : Tokenizer(detail::call<tenon_tokenizer*>(tenon_tokenizer_load, path.c_str())) {}

  // From the contents of such a file.
  static Tokenizer from_json(std::string_view json) {
    return Tokenizer(
        detail::call<tenon_tokenizer*>(tenon_tokenizer_from_json, json.data(), json.size()));
  }

  std::vector<std::int64_t> encode(std::string_view text, const EncodeOptions& options = {}) const {
    const tenon_encode_options given = detail::to_c(options, 0);
    const detail::OwnedEncoding result(detail::call<tenon_encoding*>(
        tenon_tokenizer_encode, handle(), text.data(), text.size(), &given));
    return {result->ids, result->ids + result->count};
  }

  // Two texts as one input, such as a question and a passage. The longer is cut first.
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const {
    const tenon_encode_options given = detail::to_c(options, TENON_ENCODE_TYPE_IDS);
    const detail::OwnedEncoding result(
        detail::call<tenon_encoding*>(tenon_tokenizer_encode_pair, handle(), first.data(),
                                      first.size(), second.data(), second.size(), &given));
    return {{result->ids, result->ids + result->count},
            {result->type_ids, result->type_ids + result->count}};
  }

  // Ids that name no token are skipped. Bytes that make no character become U+FFFD.
  std::string decode(const std::vector<std::int64_t>& ids,
                     const DecodeOptions& options = {}) const {
    return *detail::call_for_text(tenon_tokenizer_decode, handle(), ids.data(), ids.size(),
                                  detail::to_c(options));
  }

  // Tokens are spelt as in the file, such as "##ing" or "<|im_end|>".
  std::optional<std::int64_t> token_to_id(std::string_view token) const {
    const auto id = detail::call<std::int64_t>(tenon_tokenizer_token_to_id, handle(), token.data(),
                                               token.size());
    return id < 0 ? std::nullopt : std::optional(id);
  }
  std::optional<std::string> id_to_token(std::int64_t id) const {
    return detail::call_for_text(tenon_tokenizer_id_to_token, handle(), id);
  }

  // One more than the highest id.
  std::size_t vocabulary_size() const {
    return detail::call<std::size_t>(tenon_tokenizer_vocabulary_size, handle());
  }

  tenon_tokenizer* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<tenon_tokenizer, tenon_tokenizer_retain, tenon_tokenizer_release> handle_;
};

// Decodes ids as they come, and never splits a character. It is for one thread at a time.
class StreamDecoder {
 public:
  explicit StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options = {})
      : handle_(detail::call<tenon_stream_decoder*>(tenon_stream_decoder_create, tokenizer.handle(),
                                                    detail::to_c(options))) {}

  // The text that these ids complete, which may be empty. To continue a prompt with the right
  // spacing, push its ids first and drop their text.
  std::string push(const std::vector<std::int64_t>& ids) const {
    return *detail::call_for_text(tenon_stream_decoder_push, handle(), ids.data(), ids.size());
  }
  std::string push(std::int64_t id) const {
    return *detail::call_for_text(tenon_stream_decoder_push, handle(), &id, std::size_t{1});
  }

  // The text that was held back. The decoder then starts afresh.
  std::string flush() const { return *detail::call_for_text(tenon_stream_decoder_flush, handle()); }

  tenon_stream_decoder* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<tenon_stream_decoder, tenon_stream_decoder_retain, tenon_stream_decoder_release>
      handle_;
};

}  // namespace tenon
