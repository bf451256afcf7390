tenon_add_test(decoding ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_internal tenon_test_files
  SOURCES
  append_test.cpp
  cache_attention_test.cpp
  exported_layers_test.cpp
  few_rows_test.cpp
  rotary_test.cpp
  transient_test.cpp)

# The references' loops.
set_source_files_properties(cache_attention_test.cpp few_rows_test.cpp PROPERTIES
  COMPILE_OPTIONS -O2
  SKIP_UNITY_BUILD_INCLUSION ON)
