/* Generating text from a model's folder. Part of <tenon/tenon.h>. */
#ifndef TENON_C_LANGUAGE_MODEL_H
#define TENON_C_LANGUAGE_MODEL_H

#include <tenon/c/model.h>
#include <tenon/c/tokenizer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A decoder or an encoder-decoder, with its tokenizer and its defaults. Any number of threads may
 * generate at once, and they share its weights. It cannot generate during a capture. */
typedef struct tenon_language_model tenon_language_model;

/* Zero in any field but the first asks for the default. */
typedef struct tenon_language_model_options {
  uint32_t size; /* sizeof(tenon_language_model_options) */
  tenon_precision precision;
  tenon_device* device; /* By default the CPU. */
  const char* variant;  /* "q4" picks files such as model_q4.onnx. */
} tenon_language_model_options;

/* Opens a folder that optimum or onnxruntime-genai exported. `options` may be null. Everything is
 * copied, so the files may change or go after the call. */
TENON_API tenon_status tenon_language_model_load(const char* folder,
                                                 const tenon_language_model_options* options,
                                                 tenon_language_model** model);
TENON_API tenon_status tenon_language_model_retain(const tenon_language_model* model,
                                                   tenon_language_model** copy);
TENON_API void tenon_language_model_release(tenon_language_model* model);

TENON_API tenon_status tenon_language_model_device(const tenon_language_model* model,
                                                   tenon_device** device);
TENON_API tenon_status tenon_language_model_tokenizer(const tenon_language_model* model,
                                                      tenon_tokenizer** tokenizer);
/* The most tokens of a prompt and its continuation together; 0 if the folder states no limit. */
TENON_API tenon_status tenon_language_model_context_length(const tenon_language_model* model,
                                                           int64_t* length);
/* The shape of the features that its encoder takes, with -1 for a size that varies. It is empty for
 * a model that takes text. Stores at most `capacity` sizes, and counts them all. */
TENON_API tenon_status tenon_language_model_feature_shape(const tenon_language_model* model,
                                                          int64_t* sizes, size_t capacity,
                                                          size_t* count);

enum {
  /* Each of these says that its field is meant as it stands, even if it is zero. */
  TENON_GENERATE_HAS_MAX_TOKENS = 1 << 0,
  TENON_GENERATE_HAS_MIN_TOKENS = 1 << 1,
  TENON_GENERATE_HAS_TEMPERATURE = 1 << 2,
  TENON_GENERATE_HAS_TOP_K = 1 << 3,
  TENON_GENERATE_HAS_TOP_P = 1 << 4,
  TENON_GENERATE_HAS_MIN_P = 1 << 5,
  TENON_GENERATE_HAS_REPETITION_PENALTY = 1 << 6,
  TENON_GENERATE_HAS_SEED = 1 << 7,

  /* A special token that is spelt in the prompt's text is that token. Not for a user's text. */
  TENON_GENERATE_PARSE_SPECIAL = 1 << 16,
  /* Computes the whole prompt, even where an earlier call's cache shares a prefix with it. */
  TENON_GENERATE_NO_CACHE_REUSE = 1 << 17
};

/* Is given each piece of new text, which is whole UTF-8 characters and lasts for the call. It runs
 * on the generating thread, and returns 0 to stop. */
typedef int (*tenon_text_callback)(void* context, const char* text, size_t bytes);

/* Zero in a field asks for the folder's default, unless the field's flag is set. Setting top_k,
 * top_p or min_p turns sampling on, unless the temperature is given as 0. */
typedef struct tenon_generate_options {
  uint32_t size; /* sizeof(tenon_generate_options) */
  uint32_t flags;
  int64_t max_tokens;
  int64_t min_tokens; /* The model may not end the text before this many. */
  double temperature; /* 0 is greedy. */
  int64_t top_k;      /* 0 is no limit. */
  double top_p;
  double min_p;
  double repetition_penalty;
  uint64_t seed;           /* By default a new one for each call. */
  const char* const* stop; /* The text ends before the first of these. */
  size_t stop_count;
  const char* language; /* For Whisper: a code such as "de". By default it is detected. */
  const char* task;     /* For Whisper: "transcribe" or "translate". */
  tenon_text_callback on_text;
  void* context;
} tenon_generate_options;

typedef int32_t tenon_stop_reason;
enum {
  TENON_STOP_END_OF_TEXT = 0, /* The model chose one of its end tokens. */
  TENON_STOP_MAX_TOKENS = 1,
  TENON_STOP_CONTEXT_LENGTH = 2,
  TENON_STOP_STRING = 3,
  TENON_STOP_CALLBACK = 4
};

/* Fields may be added at its end. */
typedef struct tenon_generation {
  uint32_t size; /* sizeof(tenon_generation) in the library that made it. */
  tenon_stop_reason stop_reason;
  const char* text; /* All that the callback was given, and then a NUL. */
  size_t text_bytes;
  const int64_t* tokens; /* The new ones, including the one that ended the text. */
  size_t token_count;
  int64_t prompt_tokens; /* 0 for features. */
  int64_t reused_tokens; /* Those of the prompt that an earlier call's cache held. */
  double prompt_seconds; /* Until the first new token. */
  double decode_seconds; /* From then until the last. */
} tenon_generation;

/* These wait for the whole text. The prompt is what a decoder continues, or an encoder's input. One
 * that leaves no room in the context is TENON_ERROR_OUT_OF_RANGE. `options` may be null. */
TENON_API tenon_status tenon_generate(const tenon_language_model* model, const char* text,
                                      size_t bytes, const tenon_generate_options* options,
                                      tenon_generation** generation);
TENON_API tenon_status tenon_generate_from_tokens(const tenon_language_model* model,
                                                  tenon_ints tokens,
                                                  const tenon_generate_options* options,
                                                  tenon_generation** generation);
/* For an encoder that takes floats, such as Whisper's log-mel spectrogram. The batch of 1 may be
 * left out. */
TENON_API tenon_status tenon_generate_from_features(const tenon_language_model* model,
                                                    const tenon_tensor* features,
                                                    const tenon_generate_options* options,
                                                    tenon_generation** generation);
TENON_API void tenon_generation_release(tenon_generation* generation);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_LANGUAGE_MODEL_H */
