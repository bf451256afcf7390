tenon_add_test(ml ON_DEVICES ALSO_ON standin:0 standin:1 LIBRARIES tenon_test_files SOURCES
  features_test.cpp
  labels_test.cpp
  linear_test.cpp
  svm_test.cpp
  trees_test.cpp)
