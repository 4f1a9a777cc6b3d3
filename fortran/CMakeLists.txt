install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_DATADIR}/stagescope/fortran
        FILES_MATCHING PATTERN *.f90 PATTERN *.inc PATTERN *.c PATTERN *.h)

# Serialbox's modules have a directory of their own, so that they never hide the real ones.
function(add_fortran_library name)
  set(target stagescope_${name}_fortran)
  if(name STREQUAL fortran)
    set(target stagescope_fortran)
  endif()
  set(modules ${CMAKE_INSTALL_LIBDIR}/stagescope/${name})
  add_library(${target} STATIC descriptor.c descriptor.f90 ${ARGN})
  add_library(Stagescope::${name} ALIAS ${target})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${modules})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name}
    Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/${modules}
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include
    INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/${modules}> $<INSTALL_INTERFACE:${modules}>)
  # Threads share these procedures, so none may keep its arrays in static memory.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wextra;-frecursive>")
  install(TARGETS ${target} EXPORT Stagescope)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${modules}/ DESTINATION ${modules})
endfunction()

if(CMAKE_Fortran_COMPILER)
  add_fortran_library(fortran switch.c stagescope.f90)
  target_link_libraries(stagescope_fortran PUBLIC stagescope)
endif()
if(STAGESCOPE_RECORDER_ONLY)
  return()
endif()

# The C++ half of Serialbox's Fortran interface, which serves every compiler.
add_library(stagescope_archives SHARED serialbox/bridge.cpp serialbox/planes.cpp)
target_compile_options(stagescope_archives PRIVATE ${STAGESCOPE_WARNINGS})
target_link_libraries(stagescope_archives PRIVATE stagescope_serialbox)
target_link_options(stagescope_archives PRIVATE ${STAGESCOPE_OWN_CXX_LIBRARY} LINKER:--gc-sections
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/serialbox/exports.map)
install(TARGETS stagescope_archives EXPORT Stagescope)
if(CMAKE_Fortran_COMPILER)
  add_fortran_library(serialbox serialbox/bridge.f90 serialbox/m_serialize.f90
                      serialbox/utils_ppser.f90 serialbox/utils_ppser_kbuff.f90)
  target_link_libraries(stagescope_serialbox_fortran PUBLIC stagescope_archives)
endif()
