add_library(tenon_toy_model STATIC EXCLUDE_FROM_ALL toy_model.cpp)
tenon_test_options(tenon_toy_model)
target_link_libraries(tenon_toy_model PUBLIC tenon_test_files)

tenon_add_test(generation ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_toy_model SOURCES
  decoders_test.cpp
  encoders_test.cpp
  folders_test.cpp
  sampling_test.cpp
  text_test.cpp)

tenon_add_test(generation_clients LIBRARIES tenon_toy_model tenon_standin tenon_dep::json SOURCES
  interfaces_test.cpp
  traffic_test.cpp
  transcribe_test.cpp)
target_compile_definitions(generation_clients_test PRIVATE
  TENON_COMMAND="$<TARGET_FILE:tenon_cli>"
  TENON_GENERATE="$<TARGET_FILE:generate>")
add_dependencies(generation_clients_test tenon_cli generate)
if(TARGET transcribe)
  target_compile_definitions(generation_clients_test PRIVATE
    TENON_TRANSCRIBE="$<TARGET_FILE:transcribe>")
  add_dependencies(generation_clients_test transcribe)
endif()
