add_library(tenon_text OBJECT
  ../capi/tokenizer.cpp
  json.cpp
  tokenizer.cpp
  utf8.cpp
  pipeline/added_tokens.cpp
  pipeline/bpe.cpp
  pipeline/decoders.cpp
  pipeline/gpt2_split.cpp
  pipeline/models.cpp
  pipeline/normal_forms.cpp
  pipeline/normalizers.cpp
  pipeline/pattern.cpp
  pipeline/post_processor.cpp
  pipeline/pre_tokenizers.cpp
  pipeline/precompiled.cpp
  pipeline/regex_syntax.cpp
  pipeline/trie.cpp
  pipeline/unicode.cpp
  pipeline/unigram.cpp
  pipeline/vocabulary.cpp
  pipeline/word_encoder.cpp)
tenon_compile_options(tenon_text)
target_include_directories(tenon_text PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_text PRIVATE
  tenon::headers tenon_dep::json tenon_dep::pcre2 tenon_dep::utf8proc)
target_compile_options(tenon_text PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)

add_subdirectory(generation)
