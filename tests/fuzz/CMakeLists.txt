option(TENON_LIBFUZZER "Build the fuzzers, which needs Clang" OFF)

# Without the option these are still described, so that the linters have their flags.
add_custom_target(fuzzers)
function(tenon_add_fuzz_program name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  tenon_test_options(${name})
  target_link_libraries(${name} PRIVATE tenon_test_files tenon_dep::protozero)
  add_dependencies(fuzzers ${name})
endfunction()

# Builds NAME_fuzzer. Its CTest entry tries RUNS inputs, starting from the seeds of FORMAT.
function(tenon_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FORMAT;RUNS" "SOURCES")
  tenon_add_fuzz_program(${name}_fuzzer ${name}.cpp ${arg_SOURCES})
  if(NOT TENON_LIBFUZZER)
    return()
  endif()
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz.${name} COMMAND sh -c
    "rm -rf found/${name} && mkdir -p found/${name} && exec \"$0\" \"$@\""
    $<TARGET_FILE:${name}_fuzzer> -seed=1 -runs=${arg_RUNS} -timeout=60 -verbosity=0
    found/${name} seeds/${arg_FORMAT})
  set_tests_properties(fuzz.${name} PROPERTIES FIXTURES_REQUIRED fuzz_seeds)
endfunction()

tenon_add_fuzz_program(write_seeds seed_models.cpp write_seeds.cpp)
# It runs for every input, so it is optimised.
set_source_files_properties(protobuf_mutator.cpp PROPERTIES COMPILE_OPTIONS -O1)
tenon_add_fuzzer(npy FORMAT npy RUNS 20000)
tenon_add_fuzzer(safetensors FORMAT safetensors RUNS 20000)
tenon_add_fuzzer(tokenizer FORMAT tokenizer RUNS 5000)
tenon_add_fuzzer(onnx FORMAT onnx RUNS 20000 SOURCES protobuf_mutator.cpp)
# A changed model may rightly take years to run, so CTest tries only the seeds.
tenon_add_fuzzer(onnx_run FORMAT onnx RUNS 0 SOURCES protobuf_mutator.cpp)

if(TENON_LIBFUZZER)
  foreach(part IN ITEMS tenon_core tenon_formats tenon_images tenon_model tenon_text)
    target_compile_options(${part} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_test(NAME fuzz.seeds COMMAND write_seeds seeds)
  set_tests_properties(fuzz.seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)
endif()
