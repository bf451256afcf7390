/* Text to token ids and back. Part of <tenon/tenon.h>.
 *
 * All text is UTF-8, and is passed with its size, so it may hold NULs. Text that a call returns
 * also ends in a NUL, which its size leaves out, and goes to tenon_string_release. */
#ifndef TENON_C_TOKENIZER_H
#define TENON_C_TOKENIZER_H

#include <tenon/c/library.h>
#include <tenon/c/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a tokenizer.json describes. Any number of threads may use it at once. */
typedef struct tenon_tokenizer tenon_tokenizer;

/* A file that needs anything unsupported is refused, with that part named. */
TENON_API tenon_status tenon_tokenizer_load(const char* path, tenon_tokenizer** tokenizer);
TENON_API tenon_status tenon_tokenizer_from_json(const char* json, size_t bytes,
                                                 tenon_tokenizer** tokenizer);
TENON_API tenon_status tenon_tokenizer_retain(const tenon_tokenizer* tokenizer,
                                              tenon_tokenizer** copy);
TENON_API void tenon_tokenizer_release(tenon_tokenizer* tokenizer);

enum {
  TENON_ENCODE_NO_ADDED_SPECIAL = 1, /* Leave out the post-processor's tokens, such as [CLS]. */
  TENON_ENCODE_PARSE_SPECIAL = 2,    /* A special token spelt in the text is that token. */
  TENON_ENCODE_TYPE_IDS = 4          /* Give the type ids too. */
};

/* Zero in any field but the first asks for the default. The file's own truncation and padding are
 * never applied. */
typedef struct tenon_encode_options {
  uint32_t size; /* sizeof(tenon_encode_options) */
  uint32_t flags;
  size_t max_length; /* Text is cut from the end to keep to this many ids; by default it is not. */
} tenon_encode_options;

/* Owns its lists. */
typedef struct tenon_encoding {
  const int64_t* ids;
  const int64_t* type_ids; /* Null unless they were asked for. */
  size_t count;
} tenon_encoding;

/* `options` may be null. */
TENON_API tenon_status tenon_tokenizer_encode(const tenon_tokenizer* tokenizer, const char* text,
                                              size_t bytes, const tenon_encode_options* options,
                                              tenon_encoding** encoding);
/* Two texts as one input, such as a question and a passage. The longer is cut first. */
TENON_API tenon_status tenon_tokenizer_encode_pair(const tenon_tokenizer* tokenizer,
                                                   const char* first, size_t first_bytes,
                                                   const char* second, size_t second_bytes,
                                                   const tenon_encode_options* options,
                                                   tenon_encoding** encoding);
TENON_API void tenon_encoding_release(tenon_encoding* encoding);

enum { TENON_DECODE_KEEP_SPECIAL = 1 /* Spell special tokens out, rather than skip them. */ };

/* Ids that name no token are skipped. Bytes that make no character become U+FFFD. */
TENON_API tenon_status tenon_tokenizer_decode(const tenon_tokenizer* tokenizer, const int64_t* ids,
                                              size_t count, uint32_t flags, char** text,
                                              size_t* bytes);

/* One more than the highest id. */
TENON_API tenon_status tenon_tokenizer_vocabulary_size(const tenon_tokenizer* tokenizer,
                                                       size_t* size);

/* Tokens are spelt as in the file. Where there is no such token, the id is -1 or the token null. */
TENON_API tenon_status tenon_tokenizer_token_to_id(const tenon_tokenizer* tokenizer,
                                                   const char* token, size_t bytes, int64_t* id);
TENON_API tenon_status tenon_tokenizer_id_to_token(const tenon_tokenizer* tokenizer, int64_t id,
                                                   char** token, size_t* bytes);

/* Decodes ids as they come, and never splits a character. It keeps its tokenizer alive, and is for
 * one thread at a time. */
typedef struct tenon_stream_decoder tenon_stream_decoder;

/* The flags are those of tenon_tokenizer_decode. */
TENON_API tenon_status tenon_stream_decoder_create(const tenon_tokenizer* tokenizer, uint32_t flags,
                                                   tenon_stream_decoder** decoder);
TENON_API tenon_status tenon_stream_decoder_retain(const tenon_stream_decoder* decoder,
                                                   tenon_stream_decoder** copy);
TENON_API void tenon_stream_decoder_release(tenon_stream_decoder* decoder);

/* The text that these ids complete, which may be empty. To continue a prompt with the right
 * spacing, push its ids first and drop their text. */
TENON_API tenon_status tenon_stream_decoder_push(tenon_stream_decoder* decoder, const int64_t* ids,
                                                 size_t count, char** text, size_t* bytes);
/* The text that was held back. The decoder then starts afresh. */
TENON_API tenon_status tenon_stream_decoder_flush(tenon_stream_decoder* decoder, char** text,
                                                  size_t* bytes);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_TOKENIZER_H */
