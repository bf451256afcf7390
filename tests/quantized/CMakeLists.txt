tenon_add_test(quantized ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  blocks_test.cpp
  patterns_test.cpp
  qlinear_test.cpp)
