# One static library for each folder. docs/architecture.md gives their order.
function(add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(stagescope_${name} STATIC ${sources})
  target_include_directories(stagescope_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(stagescope_${name} PRIVATE ${STAGESCOPE_WARNINGS} -ffunction-sections)
  target_link_libraries(stagescope_${name} PUBLIC ${ARGN})
endfunction()

add_layer(base Threads::Threads)
add_layer(kernels stagescope_base)
add_layer(trace stagescope_kernels PkgConfig::xxhash PkgConfig::zstd)
add_layer(device stagescope_trace ${CMAKE_DL_LIBS})
add_layer(serialbox stagescope_trace)
add_layer(formats stagescope_serialbox ZLIB::ZLIB ${CMAKE_DL_LIBS})
add_layer(analysis stagescope_trace)
add_layer(report stagescope_analysis fmt::fmt)
target_link_libraries(stagescope_serialbox PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(stagescope_formats PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(stagescope_report PRIVATE nlohmann_json::nlohmann_json)

add_layer(server stagescope_report stagescope_formats nlohmann_json::nlohmann_json)
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB esbuild CONFIGURE_DEPENDS ${viewer}/node_modules/.bin/esbuild)
if(esbuild)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/viewer)
  file(GLOB viewer_sources CONFIGURE_DEPENDS ${viewer}/src/*)
  add_custom_command(OUTPUT ${bundle}.js ${bundle}.css DEPENDS ${viewer_sources}
    COMMAND ${esbuild} ${viewer}/src/main.tsx --bundle --minify --log-level=warning --outfile=${bundle}.js)
  set_source_files_properties(server/page.cpp PROPERTIES OBJECT_DEPENDS "${bundle}.js;${bundle}.css"
                              COMPILE_DEFINITIONS STAGESCOPE_BUNDLE="${bundle}")
endif()

# Its inline form, so that the live library needs nothing more at run time.
target_include_directories(stagescope_analysis SYSTEM PRIVATE ${tomlplusplus_INCLUDE_DIRS})

# Only Highway's headers are used, for the targets of kernels/target.hpp. Contraction is off so that
# every target rounds a tolerance as numpy does.
target_include_directories(stagescope_kernels SYSTEM PRIVATE ${hwy_INCLUDE_DIRS})
target_compile_options(stagescope_kernels PRIVATE -ffp-contract=off)
target_compile_definitions(stagescope_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(STAGESCOPE_XXH_DISPATCH)
  target_compile_definitions(stagescope_trace PRIVATE STAGESCOPE_XXH_DISPATCH)
endif()

file(GLOB recorder_sources CONFIGURE_DEPENDS record/*.cpp)
add_library(stagescope SHARED ${recorder_sources})
add_library(Stagescope::stagescope ALIAS stagescope)
target_include_directories(stagescope PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_options(stagescope PRIVATE ${STAGESCOPE_WARNINGS})
target_compile_definitions(stagescope PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stagescope PRIVATE stagescope_device)
# Its own hidden copy of the C++ library keeps it quick to load from C and Fortran, and independent
# of whichever copy the program has loaded. It is never unloaded, since threads keep its handlers.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/record/exports.map)
target_link_options(stagescope PRIVATE -static-libstdc++ LINKER:--version-script=${exports}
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

# Loaded by the recorder for --against, from the directory that they share.
file(GLOB live_sources CONFIGURE_DEPENDS live/*.cpp)
add_library(stagescope_live MODULE ${live_sources})
target_compile_options(stagescope_live PRIVATE ${STAGESCOPE_WARNINGS})
target_compile_definitions(stagescope_live PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(stagescope_live PRIVATE stagescope_report)
target_link_options(stagescope_live PRIVATE LINKER:--version-script=${exports}
                    LINKER:--gc-sections LINKER:--no-undefined)

# Loaded by a program's NVTX or Kokkos, for --nvtx and --kokkos.
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp)
add_library(stagescope_tools MODULE ${tool_sources})
target_include_directories(stagescope_tools PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(stagescope_tools PRIVATE ${STAGESCOPE_WARNINGS})
target_link_libraries(stagescope_tools PRIVATE stagescope)
target_link_options(stagescope_tools PRIVATE -static-libstdc++ LINKER:--gc-sections LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/tools/exports.map)
set_target_properties(stagescope_tools PROPERTIES INSTALL_RPATH $ORIGIN)

# Loaded by the command and the Python package when a file, the launcher or `view` needs them.
function(add_optional_module name)
  add_library(stagescope_${name} MODULE ${ARGN})
  target_compile_options(stagescope_${name} PRIVATE ${STAGESCOPE_WARNINGS})
  target_compile_definitions(stagescope_${name} PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}")
  target_link_options(stagescope_${name} PRIVATE LINKER:--version-script=${exports}
                      LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
  set_target_properties(stagescope_${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS stagescope_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()
if(netcdf_FOUND AND hdf5_FOUND)
  file(GLOB hdf_sources CONFIGURE_DEPENDS hdf/*.cpp)
  add_optional_module(hdf ${hdf_sources})
  target_link_libraries(stagescope_hdf PRIVATE stagescope_formats PkgConfig::netcdf PkgConfig::hdf5)
endif()
if(httplib_FOUND)
  add_optional_module(http http/server.cpp)
  target_link_libraries(stagescope_http PRIVATE stagescope_base fmt::fmt PkgConfig::httplib)
endif()
if(MPI_C_FOUND)
  add_optional_module(mpi mpi/team.c)
  target_link_libraries(stagescope_mpi PRIVATE MPI::MPI_C)
endif()

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(stagescope_command ${command_sources})
set_target_properties(stagescope_command PROPERTIES OUTPUT_NAME stagescope)
file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH include_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH data_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
set_source_files_properties(formats/hdf_module.cpp server/http.cpp PROPERTIES COMPILE_DEFINITIONS
  "STAGESCOPE_VERSION=\"${PROJECT_VERSION}\";STAGESCOPE_LIBRARY_DIR=\"${library_dir}\"")
target_compile_options(stagescope_command PRIVATE ${STAGESCOPE_WARNINGS})
target_compile_definitions(stagescope_command PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}"
  STAGESCOPE_LIBRARY_DIR="${library_dir}" STAGESCOPE_INCLUDE_DIR="${include_dir}"
  STAGESCOPE_DATA_DIR="${data_dir}")
target_link_libraries(stagescope_command PRIVATE stagescope_server stagescope_device
                      CLI11::CLI11 nlohmann_json::nlohmann_json)

# The standard library's headers are half of what each file takes to compile.
foreach(target stagescope stagescope_trace stagescope_formats stagescope_analysis stagescope_report
               stagescope_command)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <set> <span> <string> <unordered_map> <variant>
    <vector>)
endforeach()

# For CI's time. The recorder and the kernels stay as they are released.
if(STAGESCOPE_QUICK_BUILD)
  foreach(layer analysis serialbox formats report server live hdf http command)
    if(TARGET stagescope_${layer})
      target_compile_options(stagescope_${layer} PRIVATE -Og)
    endif()
  endforeach()
endif()
