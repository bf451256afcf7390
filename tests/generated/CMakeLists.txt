if(NOT TENON_COMPILES_CUDA)
  return()
endif()

tenon_add_test(generated ON_DEVICES
  LIBRARIES tenon_test_files tenon_test_process ${CMAKE_DL_LIBS}
  SOURCES ../cuda/driver_hook.cpp driver_spy.cpp same_bits_test.cpp switching_test.cpp)
add_dependencies(generated_test tenon_cuda)
target_include_directories(generated_test SYSTEM PRIVATE
  $<TARGET_PROPERTY:tenon_cuda,INCLUDE_DIRECTORIES>)

# These suites launch most kernels too seldom to have them generated, unless each is waited for.
foreach(suite IN ITEMS fusion large ops)
  add_test(NAME ${suite}.generated.cuda COMMAND ${suite}_test --gtest_brief=1 --gtest_filter=*cuda*)
  set_tests_properties(${suite}.generated.cuda PROPERTIES
    ENVIRONMENT TENON_CUDA_JIT=wait
    LABELS gpu
    SKIP_REGULAR_EXPRESSION "Skipping the tests on cuda")
endforeach()
