tenon_add_test(limits LIBRARIES tenon_test_files SOURCES
  images_test.cpp
  models_test.cpp
  proportion_test.cpp
  tensors_test.cpp
  trim_test.cpp)
target_compile_definitions(limits_test PRIVATE
  DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")
