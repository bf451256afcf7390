# This code runs no kernel, so size matters more here than speed.
tenon_add_small_objects(tenon_generation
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
