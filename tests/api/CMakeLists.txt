tenon_add_test(api ON_DEVICES ALSO_ON standin:0 SOURCES
  c_api_test.cpp
  compositions_test.cpp
  errors_test.cpp
  integers_test.cpp
  memory_test.cpp
  printing_test.cpp
  streams_test.cpp
  tensor_test.cpp
  threads_test.cpp)

# One test asks for all of the GPU's memory, and for that moment no other process can have any.
set_tests_properties(api.cuda PROPERTIES RUN_SERIAL ON)
