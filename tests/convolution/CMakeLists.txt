tenon_add_test(convolution ON_DEVICES ALSO_ON standin:1 LIBRARIES tenon_test_files SOURCES
  convolution_test.cpp
  group_norm_test.cpp)
