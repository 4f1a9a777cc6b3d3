find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# Not as a package, which nanobind would take in place of its own, newer copy.
find_path(ROBIN_MAP_INCLUDE_DIR tsl/robin_map.h REQUIRED)
pkg_check_modules(hwy REQUIRED libhwy>=1.0.3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8.1)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# Optional, for the Fortran modules.
include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
endif()

# Some builds of xxHash pick their vector code at run time, which doubles their speed.
include(CheckCSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_c_source_compiles("
  #include <xxh_x86dispatch.h>
  int main(void) { return (int)XXH3_128bits_dispatch(0, 0).low64; }" STAGESCOPE_XXH_DISPATCH)
cmake_pop_check_state()

include(${CMAKE_CURRENT_LIST_DIR}/Devices.cmake)

if(STAGESCOPE_RECORDER_ONLY)
  return()
endif()

find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/token_functions.hpp REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(ZLIB REQUIRED)

# Optional: `view`, two formats, and `diff` over MPI.
pkg_check_modules(httplib IMPORTED_TARGET cpp-httplib)
if(httplib_FOUND)
  add_library(httplib::httplib ALIAS PkgConfig::httplib)
else()
  find_package(httplib QUIET) # As conda-forge has it.
endif()
pkg_check_modules(netcdf IMPORTED_TARGET netcdf)
pkg_search_module(hdf5 IMPORTED_TARGET hdf5-serial hdf5)
pkg_check_modules(deflate IMPORTED_TARGET libdeflate)
find_package(MPI QUIET COMPONENTS C)

if(STAGESCOPE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
endif()
