# Tenon as a guest in someone else's process.
add_library(tenon_test_process STATIC EXCLUDE_FROM_ALL process.cpp ${TENON_SYSTEM}/process.cpp)
tenon_test_options(tenon_test_process)
target_link_libraries(tenon_test_process PUBLIC tenon_test_system GTest::gtest)
set(support tenon_test_process tenon_test_files)

# These fork and count threads, and so want no GPU driver around.
tenon_add_test(process LIBRARIES ${support} SOURCES process_test.cpp ${TENON_SYSTEM}/process_test.cpp)
if(TENON_UNDER_QEMU)
  target_compile_definitions(process_test PRIVATE TENON_UNDER_QEMU)
endif()
tenon_add_test(scratch_file LIBRARIES ${support} SOURCES ${TENON_SYSTEM}/scratch_file_test.cpp)

tenon_add_test(accelerator ON_DEVICES ALSO_ON standin:0
  LIBRARIES ${support}
  SOURCES accelerator_test.cpp)

# A library with a C++ runtime of its own would not call the test's operator new, which counts leaks.
if(WIN32 OR TENON_STATIC_CXX_RUNTIME)
  set(library_inside tenon_internal)
endif()
# Not on a GPU, whose driver would have to survive the failures too.
tenon_add_test(out_of_memory ALSO_ON standin:0
  LIBRARIES ${library_inside} tenon_test_files tenon_standin
  SOURCES failing_heap.cpp out_of_memory_test.cpp ${TENON_SYSTEM}/malloc.cpp)
set_tests_properties(out_of_memory PROPERTIES ENVIRONMENT TENON_TEST_DEVICES=cpu)

# Windows lets no program replace a function for the whole process, so there the linker does it.
if(WIN32)
  target_link_options(out_of_memory_test PRIVATE
    LINKER:--wrap=malloc,--wrap=__emutls_get_address,--wrap=pthread_mutex_lock)
  set_tests_properties(out_of_memory.standin0 PROPERTIES
    WORKING_DIRECTORY $<TARGET_FILE_DIR:tenon_standin>)

  tenon_add_test(full_disk LIBRARIES tenon_internal tenon_test_files SOURCES windows/full_disk_test.cpp)
  target_link_options(full_disk_test PRIVATE LINKER:--wrap=__imp_WriteFile)
else()
  tenon_add_test(container LIBRARIES ${support} ${CMAKE_DL_LIBS} SOURCES linux/container_test.cpp)
endif()

foreach(module IN ITEMS first_module second_module)
  add_library(${module} MODULE module.c)
  tenon_test_options(${module})
  target_link_libraries(${module} PRIVATE tenon::static)
  target_link_options(${module} PRIVATE LINKER:--exclude-libs,ALL)
endforeach()

tenon_add_test(modules STANDALONE LIBRARIES tenon::static ${support} SOURCES ${TENON_SYSTEM}/modules_test.cpp)
# The toolchains in cmake/toolchains come without these two.
if(NOT TENON_TARGET)
  find_package(spdlog REQUIRED)
  find_library(TENON_PROTOBUF_LIBRARY protobuf REQUIRED)
  target_link_libraries(modules_test PRIVATE spdlog::spdlog ${TENON_PROTOBUF_LIBRARY})
  target_compile_definitions(modules_test PRIVATE HAS_PROTOBUF_AND_SPDLOG)
endif()
set_target_properties(modules_test PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(modules_test PRIVATE
  FIRST_MODULE="$<TARGET_FILE:first_module>"
  SECOND_MODULE="$<TARGET_FILE:second_module>")
add_dependencies(modules_test first_module second_module)
