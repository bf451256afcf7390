# The page's code is extracted while configuring, so that the lint preset has it without a build.
set(page ${PROJECT_SOURCE_DIR}/docs/libtorch.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page} extract_page.py)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${Python3_EXECUTABLE} -B
  ${CMAKE_CURRENT_SOURCE_DIR}/extract_page.py ${page} ${CMAKE_CURRENT_BINARY_DIR})

tenon_add_test(libtorch ON_DEVICES ALSO_ON standin:0 LIBRARIES tenon_test_derivatives SOURCES
  conveniences_test.cpp
  indexing_test.cpp
  page_test.cpp)
target_include_directories(libtorch_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
