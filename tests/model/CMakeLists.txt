tenon_add_test(model ON_DEVICES ALSO_ON standin:0 LIBRARIES tenon_test_files SOURCES
  control_flow_test.cpp
  index_errors_test.cpp
  loading_test.cpp
  loops_test.cpp
  memory_test.cpp
  numbers_test.cpp
  old_opsets_test.cpp
  operators_test.cpp
  pooling_test.cpp
  precision_test.cpp
  random_test.cpp
  resize_test.cpp
  runner_test.cpp
  running_test.cpp
  table_test.cpp
  weights_test.cpp)
target_compile_definitions(model_test PRIVATE
  TENON_OPERATOR_TABLE="${PROJECT_SOURCE_DIR}/docs/operators.md")

tenon_add_test(any_size ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  any_size_test.cpp
  random_model.cpp)

tenon_add_test(plans LIBRARIES tenon_test_files tenon_standin SOURCES plans_test.cpp)

if(TARGET embed)
  tenon_add_test(model_examples LIBRARIES tenon_test_files SOURCES examples_test.cpp)
  target_compile_definitions(model_examples_test PRIVATE
    TENON_EMBED="$<TARGET_FILE:embed>")
  add_dependencies(model_examples_test embed)
endif()

# ONNX's own cases are not part of this project. Without them, their test shows as skipped.
set(TENON_ONNX_CASES "${PROJECT_SOURCE_DIR}/../shared/onnx-node-tests.tar.xz" CACHE FILEPATH
  "An archive of ONNX's operator cases, each a folder under onnx-node-tests/")
set(cases "${CMAKE_CURRENT_BINARY_DIR}/onnx-node-tests")
if(NOT EXISTS "${TENON_ONNX_CASES}")
  message(STATUS "ONNX's operator cases will be skipped: there is no ${TENON_ONNX_CASES}")
elseif(NOT EXISTS "${cases}")
  file(ARCHIVE_EXTRACT INPUT "${TENON_ONNX_CASES}" DESTINATION "${CMAKE_CURRENT_BINARY_DIR}")
endif()

tenon_add_test(onnx_cases ON_DEVICES ALSO_ON standin:1 SOURCES onnx_cases_test.cpp)
set(entries onnx_cases onnx_cases.cuda onnx_cases.standin1)
set_property(TEST ${entries} APPEND PROPERTY ENVIRONMENT "TENON_ONNX_CASES=${cases}")
set_property(TEST ${entries} APPEND PROPERTY
  SKIP_REGULAR_EXPRESSION "Skipping ONNX's cases")
