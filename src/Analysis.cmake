# All that reads traces: the command, and the libraries that are loaded on request.
# Ninja starts targets in this order, and these two would keep one core busy at the end.
add_layer(server stagescope_report stagescope_formats nlohmann_json::nlohmann_json)
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(stagescope_command ${command_sources})

add_layer(serialbox stagescope_trace)
add_layer(formats stagescope_serialbox ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(stagescope_formats SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})
add_layer(ledger stagescope_trace)
add_layer(compare stagescope_trace)
add_layer(lineage stagescope_trace)
add_layer(match stagescope_compare stagescope_ledger)
add_layer(verdict stagescope_compare)
add_layer(locate stagescope_trace)
add_layer(diff stagescope_locate stagescope_match stagescope_lineage stagescope_verdict)
add_layer(models stagescope_diff)
# OpenMP's `simd` needs no library. Without contraction, each width of vectors rounds alike.
foreach(layer verdict diff models)
  target_compile_options(stagescope_${layer} PRIVATE -fopenmp-simd -fno-trapping-math -ffp-contract=off)
endforeach()
add_layer(nonfinite stagescope_match stagescope_lineage)
add_layer(profile stagescope_ledger)
add_layer(report stagescope_diff stagescope_nonfinite stagescope_profile fmt::fmt)
foreach(layer serialbox formats diff report)
  target_link_libraries(stagescope_${layer} PRIVATE nlohmann_json::nlohmann_json)
endforeach()

foreach(layer serialbox formats ledger compare lineage match verdict locate diff models nonfinite profile report server)
  stagescope_hurry(stagescope_${layer})
endforeach()

stagescope_optimise(-O1 stagescope_serialbox stagescope_formats stagescope_ledger stagescope_match
                    stagescope_profile stagescope_report stagescope_server)
stagescope_optimise(-O2 stagescope_lineage stagescope_locate stagescope_nonfinite)
set_source_files_properties(server/cell_views.cpp server/cell_answers.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

# Its inline form, so that the live library needs nothing more at run time.
target_include_directories(stagescope_match SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

# An sdist brings the viewer's bundle, and a clone makes it. Without either there is no viewer.
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB esbuild CONFIGURE_DEPENDS ${viewer}/node_modules/.bin/esbuild)
if(esbuild)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/viewer)
  file(GLOB viewer_sources CONFIGURE_DEPENDS ${viewer}/src/*)
  add_custom_command(OUTPUT ${bundle}.js ${bundle}.css DEPENDS ${viewer_sources}
                     COMMAND npm run --silent --prefix ${viewer} bundle -- --outfile=${bundle}.js)
elseif(EXISTS ${viewer}/dist/viewer.js)
  set(bundle ${viewer}/dist/viewer)
endif()
if(bundle)
  set_source_files_properties(server/bundle.cpp PROPERTIES OBJECT_DEPENDS "${bundle}.js;${bundle}.css"
                              COMPILE_DEFINITIONS STAGESCOPE_BUNDLE="${bundle}")
endif()

# Loaded on request: `live` by the recorder, and the others by the command and the Python package.
function(add_module name)
  add_library(stagescope_${name} MODULE ${ARGN})
  stagescope_compile(stagescope_${name})
  stagescope_hurry(stagescope_${name})
  target_compile_definitions(stagescope_${name} PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}")
  target_link_options(stagescope_${name} PRIVATE LINKER:--version-script=${exports}
                      LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
  install(TARGETS stagescope_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()
file(GLOB live_sources CONFIGURE_DEPENDS live/*.cpp)
add_module(live ${live_sources})
target_link_libraries(stagescope_live PRIVATE stagescope_report)
stagescope_optimise(-O1 stagescope_live)
if(netcdf_FOUND AND hdf5_FOUND AND deflate_FOUND)
  file(GLOB hdf_sources CONFIGURE_DEPENDS hdf/*.cpp)
  add_module(hdf ${hdf_sources})
  target_link_libraries(stagescope_hdf PRIVATE stagescope_formats PkgConfig::netcdf PkgConfig::hdf5
                        PkgConfig::deflate)
  stagescope_optimise(-O2 stagescope_hdf)
endif()
if(httplib_FOUND)
  add_module(http http/server.cpp)
  target_link_libraries(stagescope_http PRIVATE stagescope_base fmt::fmt httplib::httplib)
  stagescope_optimise(-O1 stagescope_http)
endif()
if(MPI_C_FOUND)
  add_module(mpi mpi/team.c)
  target_link_libraries(stagescope_mpi PRIVATE MPI::MPI_C)
endif()

# Preloaded into programs of every kind, so it exports nothing but what it replaces.
add_library(stagescope_guard MODULE guard/guard.cpp)
target_include_directories(stagescope_guard PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(stagescope_guard PRIVATE ${STAGESCOPE_WARNINGS} -fno-sanitize=all)
target_link_options(stagescope_guard PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
                    LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed)
target_link_libraries(stagescope_guard PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS stagescope_guard DESTINATION ${CMAKE_INSTALL_LIBDIR})

set_target_properties(stagescope_command PROPERTIES OUTPUT_NAME stagescope)
file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH include_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH data_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
foreach(layer formats server)
  target_compile_definitions(stagescope_${layer} PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}"
                             STAGESCOPE_LIBRARY_DIR="${library_dir}")
endforeach()
stagescope_compile(stagescope_command)
stagescope_hurry(stagescope_command)
stagescope_optimise(-Og stagescope_command)
target_compile_definitions(stagescope_command PRIVATE STAGESCOPE_VERSION="${PROJECT_VERSION}"
  STAGESCOPE_LIBRARY_DIR="${library_dir}" STAGESCOPE_INCLUDE_DIR="${include_dir}"
  STAGESCOPE_DATA_DIR="${data_dir}")
target_link_libraries(stagescope_command PRIVATE stagescope_server stagescope_device
                      CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS stagescope_command)
