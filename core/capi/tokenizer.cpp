// <tenon/c/tokenizer.h>
#include <tenon/c/tokenizer.h>

#include <optional>
#include <span>

#include "core/capi/tokenizer_support.hpp"
#include "core/text/json.hpp"

using namespace tenon::core;

struct tenon_stream_decoder : Handle<text::StreamDecoder> {};

namespace {

class OwnedEncoding : public tenon_encoding {
 public:
  OwnedEncoding(text::Encoding encoding, bool has_type_ids) : encoding_(std::move(encoding)) {
    ids = encoding_.ids.data();
    type_ids = has_type_ids ? encoding_.type_ids.data() : nullptr;
    count = encoding_.ids.size();
  }

 private:
  text::Encoding encoding_;
};

const text::Tokenizer& tokenizer_from_c(const tenon_tokenizer* tokenizer) {
  return required(tokenizer, "the tokenizer")->value;
}

std::span<const int64_t> ids_from_c(const int64_t* ids, size_t count) {
  return {count == 0 ? nullptr : required(ids, "the list of ids"), count};
}

void check_flags(std::string_view op, uint32_t flags, uint32_t known) {
  if (flags & ~known) reject(op, "the flags ", flags & ~known, " are unknown");
}

text::DecodeOptions decode_options_from_c(uint32_t flags) {
  check_flags("decode", flags, TENON_DECODE_KEEP_SPECIAL);
  return {.skip_special_tokens = !(flags & TENON_DECODE_KEEP_SPECIAL)};
}

tenon_encoding* encode(const text::Tokenizer& tokenizer, std::string_view first,
                       std::optional<std::string_view> second, const tenon_encode_options* given) {
  const tenon_encode_options all = given ? sized_from_c("encode", *given) : tenon_encode_options{};
  check_flags("encode", all.flags,
              TENON_ENCODE_NO_ADDED_SPECIAL | TENON_ENCODE_PARSE_SPECIAL | TENON_ENCODE_TYPE_IDS);
  const text::EncodeOptions options{
      .add_special_tokens = !(all.flags & TENON_ENCODE_NO_ADDED_SPECIAL),
      .parse_special_tokens = (all.flags & TENON_ENCODE_PARSE_SPECIAL) != 0,
      .max_length = all.max_length};
  const bool wants_type_ids = all.flags & TENON_ENCODE_TYPE_IDS;
  if (!second && !wants_type_ids)
    return new OwnedEncoding({tokenizer.encode(first, options)}, false);
  return new OwnedEncoding(tokenizer.encode_with_types(first, second, options), wants_type_ids);
}

// Stores the text that `body` returns, or null if it returns none, and its size.
template <class Body>
tenon_status produce_text(char** result, size_t* bytes, const Body& body) noexcept {
  return produce(bytes, [&] {
    required(result, "the pointer for the text");
    const std::optional<std::string> made(body());
    *result = made ? new_string(*made) : nullptr;
    return made ? made->size() : 0;
  });
}

}  // namespace

tenon_status tenon_tokenizer_load(const char* path, tenon_tokenizer** tokenizer) {
  return produce_handle(tokenizer,
                        [&] { return text::Tokenizer::load(required(path, "the path")); });
}

tenon_status tenon_tokenizer_from_json(const char* json, size_t bytes,
                                       tenon_tokenizer** tokenizer) {
  return produce_handle(
      tokenizer, [&] { return text::Tokenizer(text::Json::parse(text_from_c(json, bytes))); });
}

tenon_status tenon_tokenizer_retain(const tenon_tokenizer* tokenizer, tenon_tokenizer** copy) {
  return retain(tokenizer, copy);
}

void tenon_tokenizer_release(tenon_tokenizer* tokenizer) {
  release(tokenizer);
}

tenon_status tenon_tokenizer_encode(const tenon_tokenizer* tokenizer, const char* text,
                                    size_t bytes, const tenon_encode_options* options,
                                    tenon_encoding** encoding) {
  return produce(encoding, [&] {
    return encode(tokenizer_from_c(tokenizer), text_from_c(text, bytes), std::nullopt, options);
  });
}

tenon_status tenon_tokenizer_encode_pair(const tenon_tokenizer* tokenizer, const char* first,
                                         size_t first_bytes, const char* second,
                                         size_t second_bytes, const tenon_encode_options* options,
                                         tenon_encoding** encoding) {
  return produce(encoding, [&] {
    return encode(tokenizer_from_c(tokenizer), text_from_c(first, first_bytes),
                  text_from_c(second, second_bytes), options);
  });
}

void tenon_encoding_release(tenon_encoding* encoding) {
  delete static_cast<OwnedEncoding*>(encoding);
}

tenon_status tenon_tokenizer_decode(const tenon_tokenizer* tokenizer, const int64_t* ids,
                                    size_t count, uint32_t flags, char** text, size_t* bytes) {
  return produce_text(text, bytes, [&] {
    return tokenizer_from_c(tokenizer).decode(ids_from_c(ids, count), decode_options_from_c(flags));
  });
}

tenon_status tenon_tokenizer_vocabulary_size(const tenon_tokenizer* tokenizer, size_t* size) {
  return produce(size, [&] { return tokenizer_from_c(tokenizer).vocabulary_size(); });
}

tenon_status tenon_tokenizer_token_to_id(const tenon_tokenizer* tokenizer, const char* token,
                                         size_t bytes, int64_t* id) {
  return produce(id, [&] {
    return tokenizer_from_c(tokenizer).token_to_id(text_from_c(token, bytes)).value_or(-1);
  });
}

tenon_status tenon_tokenizer_id_to_token(const tenon_tokenizer* tokenizer, int64_t id, char** token,
                                         size_t* bytes) {
  return produce_text(token, bytes, [&] { return tokenizer_from_c(tokenizer).id_to_token(id); });
}

tenon_status tenon_stream_decoder_create(const tenon_tokenizer* tokenizer, uint32_t flags,
                                         tenon_stream_decoder** decoder) {
  return produce_handle(decoder, [&] {
    return text::StreamDecoder(tokenizer_from_c(tokenizer), decode_options_from_c(flags));
  });
}

tenon_status tenon_stream_decoder_retain(const tenon_stream_decoder* decoder,
                                         tenon_stream_decoder** copy) {
  return retain(decoder, copy);
}

void tenon_stream_decoder_release(tenon_stream_decoder* decoder) {
  release(decoder);
}

tenon_status tenon_stream_decoder_push(tenon_stream_decoder* decoder, const int64_t* ids,
                                       size_t count, char** text, size_t* bytes) {
  return produce_text(text, bytes, [&] {
    return required(decoder, "the decoder")->value.push(ids_from_c(ids, count));
  });
}

tenon_status tenon_stream_decoder_flush(tenon_stream_decoder* decoder, char** text, size_t* bytes) {
  return produce_text(text, bytes, [&] { return required(decoder, "the decoder")->value.flush(); });
}
