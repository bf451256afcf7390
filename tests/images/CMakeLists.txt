tenon_add_test(images ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  conv_transpose_test.cpp
  large_test.cpp
  plans_test.cpp
  pool_test.cpp
  resize_test.cpp
  sampling_test.cpp)
