tenon_add_test(microsoft ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  attention_test.cpp
  fusions_test.cpp
  group_query_attention_test.cpp
  loading_test.cpp
  quantized_test.cpp)
