if(NOT TARGET tenon_cuda)
  return()
endif()

tenon_add_test(large ON_DEVICES
  SOURCES large_products_test.cpp large_programs_test.cpp large_reductions_test.cpp
          large_rows_test.cpp)
add_dependencies(large_test tenon_cuda)

tenon_add_test(float32_products ON_DEVICES SOURCES float32_products_test.cpp)
add_dependencies(float32_products_test tenon_cuda)

# The stand-in for the driver has a folder of its own, where nothing finds it by chance.
add_library(fake_driver SHARED fake_driver.cpp)
tenon_test_options(fake_driver)
target_include_directories(fake_driver SYSTEM PRIVATE
  $<TARGET_PROPERTY:tenon_cuda,INCLUDE_DIRECTORIES>)
target_link_libraries(fake_driver PRIVATE tenon::headers)
set_target_properties(fake_driver PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake_driver
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake_driver)
if(WIN32)
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME nvcuda)
else()
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
endif()

# tenon_add_driver_test(NAME PLUGIN SOURCE...)
function(tenon_add_driver_test name plugin)
  tenon_add_test(${name} LIBRARIES tenon_test_process SOURCES ${ARGN})
  add_dependencies(${name}_test ${plugin} fake_driver)
  target_compile_definitions(${name}_test PRIVATE
    TENON_CUDA_PLUGIN="$<TARGET_FILE:${plugin}>"
    TENON_FAKE_DRIVER="$<TARGET_FILE:fake_driver>")
endfunction()

tenon_add_driver_test(no_driver tenon_cuda no_driver_test.cpp)
tenon_add_driver_test(driver tenon_cuda driver_test.cpp)
if(TARGET snake_cuda)
  add_dependencies(driver_test snake_cuda)
  target_compile_definitions(driver_test PRIVATE TENON_CUDA_EXTENSION="$<TARGET_FILE:snake_cuda>")
endif()

if(WIN32)
  tenon_add_driver_test(kernel_tables tenon_cuda kernel_tables_test.cpp)
  # The rest interpose on the driver or fork.
  return()
endif()

# The plugin put together as for Windows, so that a plain build tests its tables too.
if(NOT TENON_TARGET)
  add_subdirectory(${PROJECT_SOURCE_DIR}/backends/cuda_plugin/tables tables)
  add_library(tabulated_plugin MODULE)
  target_link_libraries(tabulated_plugin PRIVATE tenon_cuda_host tenon_cuda_tables tenon_system)
  target_link_options(tabulated_plugin PRIVATE LINKER:-z,defs)
  set_target_properties(tabulated_plugin PROPERTIES
    OUTPUT_NAME tenon-cuda-tabulated
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/tabulated)
  tenon_add_driver_test(kernel_tables tabulated_plugin kernel_tables_test.cpp)
  foreach(suite IN ITEMS large ops)
    add_test(NAME ${suite}.tabulated.cuda COMMAND ${suite}_test --gtest_brief=1 --gtest_filter=*cuda*)
    set_tests_properties(${suite}.tabulated.cuda PROPERTIES
      ENVIRONMENT TENON_PLUGIN_PATH=$<TARGET_FILE_DIR:tabulated_plugin>
      LABELS gpu
      SKIP_REGULAR_EXPRESSION "Skipping the tests on cuda")
  endforeach()
endif()

# The suite `large` again, as on a share of a GPU that has room only for small clusters or for none.
add_library(small_clusters MODULE driver_hook.cpp small_clusters.cpp)
tenon_test_options(small_clusters)
target_include_directories(small_clusters SYSTEM PRIVATE
  $<TARGET_PROPERTY:tenon_cuda,INCLUDE_DIRECTORIES>)
target_link_libraries(small_clusters PRIVATE tenon::headers ${CMAKE_DL_LIBS})
foreach(blocks IN ITEMS 1 3)
  add_test(NAME large.cluster${blocks}.cuda COMMAND large_test --gtest_brief=1 --gtest_filter=*cuda*)
  set_tests_properties(large.cluster${blocks}.cuda PROPERTIES
    ENVIRONMENT "LD_PRELOAD=$<TARGET_FILE:small_clusters>;TENON_TEST_LARGEST_CLUSTER=${blocks}"
    LABELS gpu
    SKIP_REGULAR_EXPRESSION "Skipping the tests on cuda")
endforeach()

tenon_add_test(megakernel ON_DEVICES
  LIBRARIES tenon_internal ${CMAKE_DL_LIBS}
  SOURCES driver_hook.cpp megakernel_test.cpp small_stack.cpp)
add_dependencies(megakernel_test tenon_cuda)
target_include_directories(megakernel_test SYSTEM PRIVATE
  $<TARGET_PROPERTY:tenon_cuda,INCLUDE_DIRECTORIES>)

tenon_add_test(guest ON_DEVICES
  LIBRARIES tenon_test_process tenon_test_files ${CMAKE_DL_LIBS}
  SOURCES guest_test.cpp)
add_dependencies(guest_test tenon_cuda)

tenon_add_test(workers STANDALONE LIBRARIES tenon_test_process
  SOURCES workers_test.cpp ${PROJECT_SOURCE_DIR}/backends/cuda_plugin/runtime/workers.cpp)
