# The parts that each test copies into a folder of its own.
add_executable(loader_probe probe.cpp)
add_library(fake_plugin MODULE fake_plugin.cpp)
add_library(needy_plugin MODULE fake_plugin.cpp)
add_library(vendor_runtime SHARED vendor_runtime.cpp)
set(parts loader_probe fake_plugin needy_plugin vendor_runtime)

foreach(part IN LISTS parts)
  tenon_test_options(${part})
  target_link_libraries(${part} PRIVATE tenon::headers tenon_dep::dlpack ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(loader_probe PRIVATE tenon)
target_link_libraries(needy_plugin PRIVATE vendor_runtime)
target_link_options(needy_plugin PRIVATE LINKER:--no-as-needed)
set_target_properties(${parts} PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/loader_parts
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/loader_parts
  BUILD_RPATH_USE_ORIGIN ON)

tenon_add_test(loader LIBRARIES ${CMAKE_DL_LIBS} SOURCES abi_test.cpp loader_test.cpp sandbox.cpp)
add_dependencies(loader_test ${parts})
