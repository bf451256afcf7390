add_library(tenon_numerical OBJECT
  assertion.cpp
  distributions.cpp
  factorizations.cpp
  linalg.cpp
  special.cpp)
tenon_compile_options(tenon_numerical)
target_include_directories(tenon_numerical PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_numerical PRIVATE tenon::headers)
# This code only puts nodes together, and every static program carries the factorisations.
target_compile_options(tenon_numerical PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
