# The pool is private to the library, so its test has a copy of its own.
set(runtime ${PROJECT_SOURCE_DIR}/backends/cpu/runtime)
tenon_add_test(thread_pool STANDALONE LIBRARIES tenon_system SOURCES
  ${runtime}/${TENON_ARCHITECTURE}.cpp
  ${runtime}/processor.cpp
  ${runtime}/thread_pool.cpp
  thread_pool_test.cpp)

tenon_add_test(cpu LIBRARIES tenon_test_files SOURCES
  accumulation_test.cpp
  attention_test.cpp
  conversion_test.cpp
  convolution_test.cpp
  functions_test.cpp
  instruction_set_${TENON_ARCHITECTURE}_test.cpp
  kernel_test.cpp
  product_test.cpp)
# The references' loops.
set_source_files_properties(kernel_test.cpp PROPERTIES COMPILE_OPTIONS -O2)

# An executable of its own, as it replaces operator new.
tenon_add_test(allocation LIBRARIES tenon_internal SOURCES allocation_test.cpp)

# Runs the kernels' tests and the op table with one instruction set, if the processor has `flag`.
function(tenon_test_instruction_set name flag)
  foreach(suite IN ITEMS cpu images ops quantized_kernels)
    add_test(NAME ${suite}.${name} COMMAND sh -c
      "grep -qw ${flag} /proc/cpuinfo || exit 77; exec \"$@\" --gtest_brief=1" sh
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${suite}_test>)
    set_tests_properties(${suite}.${name} PROPERTIES
      ENVIRONMENT "TENON_CPU_ISA=${name};TENON_TEST_DEVICES=cpu"
      SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

if(TENON_ARCHITECTURE STREQUAL x86_64)
  tenon_test_instruction_set(baseline sse2)
  tenon_test_instruction_set(avx2 avx2)
  tenon_test_instruction_set(avxvnni avx_vnni)
  tenon_test_instruction_set(avx512 avx512bw)
  tenon_test_instruction_set(avx512vnni avx512_vnni)
  tenon_test_instruction_set(avx512bf16 avx512_bf16)
  tenon_test_instruction_set(amx amx_bf16)
elseif(NOT CMAKE_CROSSCOMPILING)  # An emulator shows its host's flags, and takes a processor's name.
  tenon_test_instruction_set(neon asimd)
  tenon_test_instruction_set(dotprod asimddp)
  tenon_test_instruction_set(fhm asimdfhm)
  tenon_test_instruction_set(i8mm i8mm)
endif()
