# A user's project, which finds an installed Stagescope.
cmake_minimum_required(VERSION 3.16)
project(User LANGUAGES C CXX Fortran)
find_package(Stagescope 0.1 REQUIRED)

foreach(suffix c cpp f90)
  add_executable(program_${suffix} program.${suffix})
endforeach()
target_link_libraries(program_c PRIVATE Stagescope::stagescope)
target_link_libraries(program_cpp PRIVATE Stagescope::stagescope)
target_link_libraries(program_f90 PRIVATE Stagescope::fortran)
