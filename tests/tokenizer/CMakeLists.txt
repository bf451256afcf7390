tenon_add_test(tokenizer LIBRARIES tenon_test_files SOURCES
  c_api_test.cpp
  decoding_test.cpp
  loading_test.cpp
  models_test.cpp
  special_tokens_test.cpp
  stages_test.cpp)

add_test(NAME threads.tokenizer COMMAND tokenizer_test --gtest_brief=1 --gtest_filter=*Thread*)
