tenon_add_test(quantized_kernels ON_DEVICES ALSO_ON standin:0 standin:1
  LIBRARIES tenon_internal SOURCES
  block_test.cpp
  fixture.cpp
  integer_test.cpp
  reference.cpp)

# The references' loops.
set_source_files_properties(reference.cpp PROPERTIES
  COMPILE_OPTIONS -O2
  SKIP_UNITY_BUILD_INCLUSION ON)
