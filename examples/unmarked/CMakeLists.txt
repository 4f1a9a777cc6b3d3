# The same as a project of its own, which knows nothing of Stagescope either.
cmake_minimum_required(VERSION 3.21)
project(Showers LANGUAGES CXX Fortran)

find_package(OpenMP REQUIRED)
add_executable(reference reference.f90)
target_link_libraries(reference PRIVATE OpenMP::OpenMP_Fortran)
add_executable(port port.cpp)
target_link_libraries(port PRIVATE OpenMP::OpenMP_CXX)
