# One static library for each folder. docs/architecture.md gives their order.
function(add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(stagescope_${name} STATIC ${sources})
  target_include_directories(stagescope_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(stagescope_${name} PUBLIC ${ARGN})
  stagescope_compile(stagescope_${name})
endfunction()

add_layer(base Threads::Threads)
target_include_directories(stagescope_base SYSTEM PUBLIC ${ROBIN_MAP_INCLUDE_DIR})
add_layer(kernels stagescope_base)
add_layer(trace stagescope_kernels PkgConfig::xxhash PkgConfig::zstd)
add_layer(device stagescope_trace ${CMAKE_DL_LIBS})
stagescope_optimise(-O1 stagescope_device)

# Only Highway's headers are used, for the targets of kernels/target.hpp. Contraction is off so that
# every target rounds a tolerance as numpy does.
target_include_directories(stagescope_kernels SYSTEM PRIVATE ${hwy_INCLUDE_DIRS})
set_target_properties(stagescope_kernels PROPERTIES UNITY_BUILD OFF) # Each file includes itself.
target_compile_options(stagescope_kernels PRIVATE -ffp-contract=off)
target_compile_definitions(stagescope_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(STAGESCOPE_XXH_DISPATCH)
  target_compile_definitions(stagescope_trace PRIVATE STAGESCOPE_XXH_DISPATCH)
endif()

file(GLOB_RECURSE recorder_sources CONFIGURE_DEPENDS record/*.cpp)
add_library(stagescope SHARED ${recorder_sources})
add_library(Stagescope::stagescope ALIAS stagescope)
target_include_directories(stagescope PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
stagescope_compile(stagescope)
target_compile_definitions(stagescope PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stagescope PRIVATE stagescope_device)
# It is never unloaded, since threads keep its handlers.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/record/exports.map)
target_link_options(stagescope PRIVATE ${STAGESCOPE_OWN_CXX_LIBRARY} LINKER:--version-script=${exports}
                    LINKER:--gc-sections LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(stagescope PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports})

# Loaded by the recorder from its directory.
if(STAGESCOPE_NVCC)
  set(kernels ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stagescope_summary.fatbin)
  add_custom_command(OUTPUT ${kernels} DEPENDS device/summary_kernel.cu device/summary_kernel.hpp
    COMMAND ${STAGESCOPE_NVCC} -std=c++17 -O3 -fatbin ${STAGESCOPE_CUDA_CODE}
            ${CMAKE_CURRENT_SOURCE_DIR}/device/summary_kernel.cu -o ${kernels})
  add_custom_target(stagescope_kernels_for_cuda ALL DEPENDS ${kernels})
  install(FILES ${kernels} TYPE LIB)
endif()

# Loaded by a program's NVTX or Kokkos, for --nvtx and --kokkos.
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp)
add_library(stagescope_tools MODULE ${tool_sources})
target_include_directories(stagescope_tools PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(stagescope_tools PRIVATE ${STAGESCOPE_WARNINGS})
target_link_libraries(stagescope_tools PRIVATE stagescope)
target_link_options(stagescope_tools PRIVATE ${STAGESCOPE_OWN_CXX_LIBRARY} LINKER:--gc-sections
                    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tools/exports.map)
set_target_properties(stagescope_tools PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS stagescope_tools DESTINATION ${CMAKE_INSTALL_LIBDIR})

if(NOT STAGESCOPE_RECORDER_ONLY)
  include(Analysis.cmake)
  include(Plugin.cmake)
endif()
