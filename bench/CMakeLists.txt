# The benchmarks that Python cannot time finely enough. They are built with the tests, but not run.

function(tenon_add_benchmark name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE tenon::tenon Threads::Threads)
endfunction()

tenon_add_benchmark(cpu_kernels cpu_kernels.cpp)
tenon_compile_options(cpu_kernels)

tenon_add_benchmark(loading loading.cpp)
tenon_compile_options(loading)

if(TARGET tenon_cuda)
  enable_language(CUDA)
  tenon_add_benchmark(gpu_costs gpu_costs.cu)
  tenon_use_plugin_architectures(gpu_costs)
endif()
