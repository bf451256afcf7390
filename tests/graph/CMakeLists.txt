tenon_add_test(graph ON_DEVICES ALSO_ON standin:0 SOURCES
  capture_test.cpp
  control_flow_test.cpp
  extremes_test.cpp
  failure_test.cpp
  optimiser_test.cpp
  ranks_test.cpp
  rebind_test.cpp)

# Private to the library, so their tests have copies of their own.
tenon_add_test(occupancy STANDALONE SOURCES
  ${PROJECT_SOURCE_DIR}/core/graph/occupancy.cpp
  occupancy_test.cpp)
tenon_add_test(sizes STANDALONE SOURCES
  ${PROJECT_SOURCE_DIR}/core/tensor/polynomial.cpp
  ${PROJECT_SOURCE_DIR}/core/tensor/size.cpp
  ${PROJECT_SOURCE_DIR}/core/tensor/symbols.cpp
  sizes_test.cpp)
