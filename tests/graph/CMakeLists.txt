tenon_add_test(graph ON_DEVICES ALSO_ON standin:0 SOURCES
  capture_test.cpp
  extremes_test.cpp
  failure_test.cpp
  optimiser_test.cpp
  rebind_test.cpp)

# Private to the library, so its test has a copy of its own.
tenon_add_test(occupancy STANDALONE SOURCES
  ${PROJECT_SOURCE_DIR}/core/graph/occupancy.cpp
  occupancy_test.cpp)
