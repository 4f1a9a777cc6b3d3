include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Stagescope)

install(TARGETS stagescope EXPORT Stagescope)
install(DIRECTORY include/stagescope TYPE INCLUDE)
install(DIRECTORY gdb/ DESTINATION ${CMAKE_INSTALL_DATADIR}/stagescope PATTERN __pycache__ EXCLUDE)

install(EXPORT Stagescope NAMESPACE Stagescope:: FILE StagescopeConfig.cmake
        DESTINATION ${package_dir})
export(EXPORT Stagescope NAMESPACE Stagescope::
       FILE ${PROJECT_BINARY_DIR}/${package_dir}/StagescopeConfig.cmake)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_dir}/StagescopeConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/${package_dir}/StagescopeConfigVersion.cmake
        DESTINATION ${package_dir})

# Paths start from the file's own place, so that an installation or a wheel can be moved.
function(add_pkg_config name description requires cflags libs)
  file(RELATIVE_PATH include_dir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(file ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/${name}.pc)
  configure_file(cmake/stagescope.pc.in ${file} @ONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
add_pkg_config(stagescope "The Stagescope recorder" "" [[-I${includedir}]]
               [[-Wl,-rpath,${libdir} -lstagescope]])
if(TARGET stagescope_fortran)
  add_pkg_config(stagescope-fortran "The Fortran module of the Stagescope recorder" stagescope
                 [[-I${libdir}/stagescope/fortran]] -lstagescope_fortran)
endif()
if(TARGET stagescope_serialbox_fortran)
  add_pkg_config(stagescope-serialbox "Stagescope's stand-in for Serialbox's Fortran modules" ""
                 [[-I${libdir}/stagescope/serialbox]]
                 [[-Wl,-rpath,${libdir} -lstagescope_serialbox_fortran -lstagescope_archives]])
endif()
