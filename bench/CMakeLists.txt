# The benchmarks that Python cannot time finely enough. They are built with the tests, but not run.

function(tenon_add_benchmark name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE tenon::tenon Threads::Threads)
endfunction()

# It finds the processor's peak with AVX instructions.
if(TENON_ARCHITECTURE STREQUAL x86_64)
  tenon_add_benchmark(cpu_kernels cpu_kernels.cpp)
  tenon_compile_options(cpu_kernels)
endif()

# It dispatches nodes directly, so it links the tests' copy of the library.
add_executable(quantized_kernels quantized_kernels.cpp)
target_include_directories(quantized_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(quantized_kernels PRIVATE tenon_internal)
tenon_compile_options(quantized_kernels)

tenon_add_benchmark(images images.cpp)
target_link_libraries(images PRIVATE tenon_test_files)
tenon_compile_options(images)
tenon_add_benchmark(convolutions_gpu convolutions_gpu.cpp)
tenon_compile_options(convolutions_gpu)
tenon_add_benchmark(sequence sequence.cpp)
target_link_libraries(sequence PRIVATE tenon_test_files)
tenon_compile_options(sequence)
tenon_add_benchmark(programs_gpu programs_gpu.cpp)
tenon_compile_options(programs_gpu)

tenon_add_benchmark(gradients gradients.cpp)
tenon_compile_options(gradients)

tenon_add_benchmark(loading loading.cpp)
target_link_libraries(loading PRIVATE tenon_test_system)
tenon_compile_options(loading)

tenon_add_benchmark(signal signal.cpp)
target_link_libraries(signal PRIVATE tenon_test_files)
tenon_compile_options(signal)

# These reach nodes and executables that the public API does not offer.
foreach(name IN ITEMS decode quantized_gpu transient)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE tenon_internal)
  tenon_compile_options(${name})
endforeach()

if(TENON_COMPILES_CUDA)
  enable_language(CUDA)
  tenon_add_benchmark(gpu_costs gpu_costs.cu)
  tenon_use_plugin_architectures(gpu_costs)
endif()
