add_library(tenon_generation OBJECT
  ../../capi/language_model.cpp
  config.cpp
  decoder_start.cpp
  decoding.cpp
  language_model.cpp
  last_position.cpp
  model_files.cpp
  networks.cpp
  rules.cpp
  sampling.cpp
  session.cpp
  step_inputs.cpp
  stop_filter.cpp
  whisper_languages.cpp)
tenon_compile_options(tenon_generation)
target_include_directories(tenon_generation PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_generation PRIVATE tenon::headers)
# This code runs no kernel, so size matters more here than speed.
target_compile_options(tenon_generation PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
