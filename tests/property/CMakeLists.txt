find_package(rapidcheck REQUIRED)

tenon_add_test(property ON_DEVICES ALSO_ON standin:0 standin:1
  LIBRARIES rapidcheck tenon_test_derivatives tenon_test_files SOURCES
  gradients_test.cpp
  machine.cpp
  precisions_test.cpp
  programs_test.cpp
  runs.cpp
  steps/arithmetic.cpp
  steps/exact.cpp
  steps/layers.cpp
  steps/memory.cpp)
