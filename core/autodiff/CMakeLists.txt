add_library(tenon_autodiff OBJECT
  ../capi/autodiff.cpp
  adjoint.cpp
  rules.cpp
  tape.cpp
  rules/custom.cpp
  rules/elementwise.cpp
  rules/fourier.cpp
  rules/gamma.cpp
  rules/indexing.cpp
  rules/linalg.cpp
  rules/products.cpp
  rules/reductions.cpp)
tenon_compile_options(tenon_autodiff)
target_include_directories(tenon_autodiff PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_autodiff PRIVATE tenon::headers)
# This code makes nodes and runs no kernel, so size matters more here than speed.
target_compile_options(tenon_autodiff PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
