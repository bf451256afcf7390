# This code only puts nodes together, and every static program that runs a model carries it.
tenon_add_small_objects(tenon_images
  conv_transpose.cpp
  pool.cpp
  resample.cpp
  resize.cpp
  sampling.cpp
  weighted_gather.cpp)
