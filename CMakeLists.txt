cmake_minimum_required(VERSION 3.25)
project(Stagescope VERSION 0.1.0 LANGUAGES C CXX)

option(STAGESCOPE_PYTHON "Build the Python package" OFF)
option(STAGESCOPE_TESTS "Build the unit tests, examples and benchmarks" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(STAGESCOPE_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely about joining a literal and a std::string.
  list(APPEND STAGESCOPE_WARNINGS -Wno-restrict)
endif()

# The build tree has the layout of an installation, so that `stagescope config` works in both.
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_INCLUDEDIR}
     SYMBOLIC)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_DATADIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/gdb ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_DATADIR}/stagescope
     SYMBOLIC)

include(cmake/Dependencies.cmake)
add_subdirectory(src)
include(cmake/Install.cmake)
if(STAGESCOPE_PYTHON)
  add_subdirectory(python)
endif()
if(STAGESCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
