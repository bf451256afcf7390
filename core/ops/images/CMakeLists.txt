add_library(tenon_images OBJECT
  conv_transpose.cpp
  pool.cpp
  resample.cpp
  resize.cpp
  sampling.cpp
  weighted_gather.cpp)
tenon_compile_options(tenon_images)
target_include_directories(tenon_images PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_images PRIVATE tenon::headers)
# This code only puts nodes together, and every static program that runs a model carries it.
target_compile_options(tenon_images PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
