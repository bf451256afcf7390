tenon_add_test(signal ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  compositions_test.cpp
  fft_test.cpp
  selection_test.cpp)
