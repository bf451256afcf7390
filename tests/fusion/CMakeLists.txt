tenon_add_test(fusion ON_DEVICES ALSO_ON standin:0 standin:1
  LIBRARIES tenon_test_files
  SOURCES map_reduce_test.cpp programs_test.cpp)
