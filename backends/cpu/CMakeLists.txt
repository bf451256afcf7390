# The CPU backend. Highway is used through its headers alone.

# The sources that are particular to the processor's architecture.
if(TENON_ARCHITECTURE STREQUAL aarch64)
  set(float_sets half/neon.cpp vector/bfloat_neon.cpp vector/neon.cpp)
  set(image_sets images/vector/neon.cpp)
  set(quantized_sets quantized/vector/neon.cpp)
else()
  set(float_sets vector/avx2.cpp vector/avx512.cpp vector/baseline.cpp vector/bfloat_avx512.cpp)
  set(image_sets images/vector/avx2.cpp images/vector/avx512.cpp images/vector/baseline.cpp)
  set(quantized_sets
    quantized/vector/avx2.cpp quantized/vector/avx512.cpp quantized/vector/baseline.cpp)
endif()
set(instruction_sets ${float_sets} ${image_sets} ${quantized_sets})

add_library(tenon_cpu OBJECT
  backend.cpp
  images/pool.cpp
  images/resample.cpp
  images/weighted_gather.cpp
  kernels/attention.cpp
  kernels/bfloat_matmul.cpp
  kernels/block_functions.cpp
  kernels/block_program.cpp
  kernels/byte_casts.cpp
  kernels/convolution.cpp
  kernels/copy.cpp
  kernels/custom.cpp
  kernels/decode_attention.cpp
  kernels/elementwise.cpp
  kernels/forest.cpp
  kernels/group_norm.cpp
  kernels/grouped.cpp
  kernels/indexing.cpp
  kernels/interpreter.cpp
  kernels/map_reduce.cpp
  kernels/matmul.cpp
  kernels/pack.cpp
  kernels/product.cpp
  kernels/random.cpp
  kernels/reduce.cpp
  kernels/rows.cpp
  kernels/scan.cpp
  kernels/tapwise.cpp
  kernels/windows.cpp
  kernels/winograd.cpp
  kernels/winograd_1d.cpp
  kernels/winograd_weights.cpp
  linalg/factorizations.cpp
  quantized/activations.cpp
  quantized/block_matmul.cpp
  quantized/block_weights.cpp
  quantized/integer_product.cpp
  quantized/integer_weights.cpp
  recurrent/recurrent.cpp
  runtime/${TENON_ARCHITECTURE}.cpp
  runtime/memory.cpp
  runtime/processor.cpp
  runtime/thread_pool.cpp
  selection/compact.cpp
  selection/sort.cpp
  selection/suppress.cpp
  signal/fft.cpp
  vector/select_${TENON_ARCHITECTURE}.cpp
  ${instruction_sets})
if(TENON_ARCHITECTURE STREQUAL aarch64)
  target_sources(tenon_cpu PRIVATE half/matmul.cpp)
  # The compiler avoids this erratum with a NOP, where the linker would put two branches in a loop.
  target_compile_options(tenon_cpu PRIVATE -mfix-cortex-a53-835769)
endif()
tenon_compile_options(tenon_cpu)
target_include_directories(tenon_cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_cpu PRIVATE tenon::headers tenon_dep::highway Threads::Threads)
# Multiplies and adds are fused only where the source says so. Otherwise a value could depend on
# which copy of a loop computed it, and so on how the work was shared out.
target_compile_options(tenon_cpu PRIVATE -ffp-contract=off -fno-math-errno)
# Highway's assertions would need its compiled library, of which nothing else is used.
set_property(SOURCE ${instruction_sets} PROPERTY COMPILE_DEFINITIONS HWY_IS_DEBUG_BUILD=0)
if(TENON_ARCHITECTURE STREQUAL aarch64)
  # Plain NEON, whatever the compiler's flags allow. Unless it is told that it cannot detect
  # features, Highway enables the cryptographic extension, which a Raspberry Pi 4 lacks.
  set_property(SOURCE ${instruction_sets} APPEND PROPERTY COMPILE_DEFINITIONS
    HWY_COMPILE_ONLY_STATIC "HWY_DISABLED_TARGETS=(HWY_NEON-1)" TOOLCHAIN_MISS_SYS_AUXV_H)
endif()
# The inner loops rely on inlining to keep their vectors in registers, in any kind of build.
# The sanitizers' presets ask for less, or each of these files would take minutes to compile.
set(TENON_CPU_VECTOR_OPTIONS -O3 CACHE STRING "Compiler options for the CPU's inner loops")
mark_as_advanced(TENON_CPU_VECTOR_OPTIONS)
set_source_files_properties(${instruction_sets} PROPERTIES
  COMPILE_OPTIONS "${TENON_CPU_VECTOR_OPTIONS}")
# Left to itself, the compiler copies neighbouring pointers as one vector, whose load then waits for
# the two stores that made them. That would happen for every strip.
set_property(SOURCE ${quantized_sets} APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(TENON_ARCHITECTURE STREQUAL aarch64)
  # GCC schedules before it allocates registers there, and hoists so much that a loop spills.
  set_property(SOURCE ${quantized_sets} APPEND PROPERTY COMPILE_OPTIONS
    $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
# Their time goes on a vector routine, and every static program carries them.
set_property(SOURCE linalg/factorizations.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
