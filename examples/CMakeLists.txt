add_executable(diffusion diffusion/port.cpp)
target_link_libraries(diffusion PRIVATE Stagescope::stagescope)
# As a real port would be built: free to reorder and fuse, so that it rounds differently.
target_compile_options(diffusion PRIVATE ${STAGESCOPE_WARNINGS} -g -O3 -march=native -ffast-math)
set_target_properties(diffusion PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(pipeline image/pipeline.cpp)
target_link_libraries(pipeline PRIVATE Stagescope::stagescope Threads::Threads)
target_compile_options(pipeline PRIVATE ${STAGESCOPE_WARNINGS} -g)
set_target_properties(pipeline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
