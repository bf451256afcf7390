tenon_add_test(numerical ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_derivatives
  SOURCES
  distributions_test.cpp
  linalg_test.cpp
  special_test.cpp)
