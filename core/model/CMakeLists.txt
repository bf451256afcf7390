add_library(tenon_model OBJECT
  call.cpp
  carried_state.cpp
  executor.cpp
  idioms.cpp
  info.cpp
  inputs.cpp
  interpreter.cpp
  model.cpp
  network.cpp
  operator.cpp
  order.cpp
  outputs.cpp
  plan_cache.cpp
  runner.cpp
  seeds.cpp
  segment.cpp
  shape_arithmetic.cpp
  signature.cpp
  size_rules.cpp
  unsupported.cpp
  value.cpp
  weights_summary.cpp
  operators/activations.cpp
  operators/arithmetic.cpp
  operators/attention.cpp
  operators/constants.cpp
  operators/control_flow.cpp
  operators/convolutions.cpp
  operators/custom.cpp
  operators/experimental.cpp
  operators/indexing.cpp
  operators/join.cpp
  operators/losses.cpp
  operators/normalization.cpp
  operators/pooling.cpp
  operators/products.cpp
  operators/quantization.cpp
  operators/random.cpp
  operators/recurrent.cpp
  operators/reductions.cpp
  operators/resize.cpp
  operators/sampling.cpp
  operators/selection.cpp
  operators/sequences.cpp
  operators/signal.cpp
  operators/support.cpp
  operators/views.cpp
  operators/windows.cpp)
tenon_compile_options(tenon_model)
target_include_directories(tenon_model PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_model PRIVATE tenon::headers)
# This code makes plans and runs no kernel, so size matters more here than speed.
target_compile_options(tenon_model PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
