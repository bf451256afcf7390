tenon_add_test(limits LIBRARIES tenon_test_files SOURCES
  images_test.cpp
  models_test.cpp
  proportion_test.cpp
  tensors_test.cpp
  trim_test.cpp)
target_compile_definitions(limits_test PRIVATE
  DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/digits.onnx")

# QEMU ignores a program's own limit on its address space. One from outside can stand in for the
# suite's 4 GiB, but not for the tight ones that single tests set.
if(TENON_UNDER_QEMU)
  math(EXPR bytes "4 << 30")
  set_property(TARGET limits_test PROPERTY
    CROSSCOMPILING_EMULATOR prlimit --as=${bytes} ${CMAKE_CROSSCOMPILING_EMULATOR})
  set_tests_properties(limits PROPERTIES ENVIRONMENT GTEST_FILTER=-Proportion.*)
endif()

# So does Wine. Its own share must fit in the 4 GiB too: with more, a tensor of that size may fit.
if(WIN32 AND CMAKE_CROSSCOMPILING_EMULATOR)
  math(EXPR bytes "4 << 30")
  set_property(TARGET limits_test PROPERTY
    CROSSCOMPILING_EMULATOR prlimit --as=${bytes} ${CMAKE_CROSSCOMPILING_EMULATOR})
endif()
