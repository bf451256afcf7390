add_library(tenon_test_derivatives STATIC EXCLUDE_FROM_ALL finite_differences.cpp)
tenon_test_options(tenon_test_derivatives)
target_link_libraries(tenon_test_derivatives PUBLIC tenon_test_support)

tenon_add_test(autodiff ON_DEVICES ALSO_ON standin:0 standin:1
  LIBRARIES tenon_test_derivatives tenon_test_files SOURCES
  extensions_test.cpp
  models_test.cpp
  rules_test.cpp
  tape_test.cpp)
