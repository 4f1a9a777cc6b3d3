# All of this is optional. The recorder loads its drivers when it runs, and needs nvcc only for the
# kernels that summarise arrays on a GPU.
find_package(OpenCL QUIET)

file(GLOB nvcc_of_extras ${PROJECT_SOURCE_DIR}/.extras/cuda/nvidia/cu*/bin)
find_program(STAGESCOPE_NVCC nvcc HINTS ${nvcc_of_extras} PATHS ENV CUDA_HOME /usr/local/cuda
             PATH_SUFFIXES bin)
set(STAGESCOPE_CUDA_ARCHITECTURES "80;90" CACHE STRING "GPUs that get machine code, not only PTX")

# Other GPUs compile the PTX when they load it.
set(STAGESCOPE_CUDA_CODE -gencode=arch=compute_75,code=compute_75)
foreach(architecture IN LISTS STAGESCOPE_CUDA_ARCHITECTURES)
  list(APPEND STAGESCOPE_CUDA_CODE -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()

# CMake's own support for CUDA does not accept the layout of NVIDIA's wheels.
function(stagescope_cuda_source target source)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}.cu.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${STAGESCOPE_NVCC} -std=c++17 -O2 -g -lineinfo ${STAGESCOPE_CUDA_CODE} -Xcompiler=-fPIC
            -I${PROJECT_SOURCE_DIR}/include -MD -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object})
  file(REAL_PATH ${STAGESCOPE_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  find_library(STAGESCOPE_CUDART cudart_static HINTS ${bin}/.. PATH_SUFFIXES lib lib64 REQUIRED)
  target_sources(${target} PRIVATE ${object})
  target_link_libraries(${target} PRIVATE ${STAGESCOPE_CUDART} Threads::Threads ${CMAKE_DL_LIBS} rt)
endfunction()
