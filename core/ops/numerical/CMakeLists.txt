# This code only puts nodes together, and every static program carries the factorisations.
tenon_add_small_objects(tenon_numerical
  assertion.cpp
  distributions.cpp
  factorizations.cpp
  linalg.cpp
  special.cpp)
