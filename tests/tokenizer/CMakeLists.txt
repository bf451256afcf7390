tenon_add_test(tokenizer LIBRARIES tenon_test_files SOURCES
  decoding_test.cpp
  interfaces_test.cpp
  loading_test.cpp
  models_test.cpp
  special_tokens_test.cpp
  stages_test.cpp)
target_compile_definitions(tokenizer_test PRIVATE TENON_COMMAND="$<TARGET_FILE:tenon_cli>")
add_dependencies(tokenizer_test tenon_cli)

add_test(NAME threads.tokenizer COMMAND tokenizer_test --gtest_brief=1 --gtest_filter=*Thread*)
