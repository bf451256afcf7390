tenon_add_test(sequence ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  attention_test.cpp
  patterns_test.cpp
  recurrent_test.cpp)
