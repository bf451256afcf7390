# This code makes nodes and runs no kernel, so size matters more here than speed.
tenon_add_small_objects(tenon_autodiff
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
