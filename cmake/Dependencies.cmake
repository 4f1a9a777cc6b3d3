find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(hwy REQUIRED libhwy>=1.0.3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8.1)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(tomlplusplus REQUIRED tomlplusplus>=3.3)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)

# Some builds of xxHash pick their vector code at run time, which doubles their speed.
include(CheckCSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_c_source_compiles("
  #include <xxh_x86dispatch.h>
  int main(void) { return (int)XXH3_128bits_dispatch(0, 0).low64; }" STAGESCOPE_XXH_DISPATCH)
cmake_pop_check_state()

# Optional, and only for the kernels that summarise arrays on a GPU, and for the examples.
file(GLOB nvcc_of_extras ${PROJECT_SOURCE_DIR}/.extras/cuda/nvidia/cu*/bin)
find_program(STAGESCOPE_NVCC nvcc HINTS ${nvcc_of_extras} PATHS ENV CUDA_HOME /usr/local/cuda
             PATH_SUFFIXES bin)
set(STAGESCOPE_CUDA_ARCHITECTURES "80;90" CACHE STRING "GPUs that get machine code, not only PTX")
