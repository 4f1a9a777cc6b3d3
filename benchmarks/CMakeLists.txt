add_executable(plain_start start.c)
add_executable(linked_start start.c)
target_compile_definitions(linked_start PRIVATE WITH_RECORDER)
target_link_libraries(linked_start PRIVATE Stagescope::stagescope)
set_target_properties(plain_start linked_start PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
