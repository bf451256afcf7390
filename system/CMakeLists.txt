# All that depends on the operating system. The library, the CUDA plugin and the command each link a
# copy, so it includes nothing else of Tenon's.
set(sources
  file.cpp folder.cpp library.cpp machine.cpp paths.cpp process.cpp replace_file.cpp scratch_file.cpp
  threads.cpp)
if(WIN32)
  list(APPEND sources math.cpp win32.cpp)
  set_source_files_properties(windows/math.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
list(TRANSFORM sources PREPEND ${TENON_SYSTEM}/)

add_library(tenon_system OBJECT ${sources} thread_exit.cpp)
# Only programs need this, and it is no object library so that the library does not take it.
add_library(tenon_console STATIC EXCLUDE_FROM_ALL ${TENON_SYSTEM}/console.cpp)
target_link_libraries(tenon_console PUBLIC tenon_system)

foreach(target IN ITEMS tenon_system tenon_console)
  tenon_compile_options(${target})
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/..")
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
endforeach()
target_link_libraries(tenon_system PUBLIC ${TENON_SYSTEM_LIBRARIES})
