tenon_add_test(cli LIBRARIES tenon_test_files tenon_dep::json
  SOURCES cli_test.cpp dims_test.cpp literal_test.cpp outputs_test.cpp tokenize_test.cpp)
target_compile_definitions(cli_test PRIVATE TENON_COMMAND="$<TARGET_FILE:tenon_cli>")
add_dependencies(cli_test tenon_cli)
