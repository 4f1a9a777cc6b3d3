include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Stagescope)

install(TARGETS stagescope EXPORT Stagescope)
install(TARGETS stagescope_command)
install(TARGETS stagescope_live stagescope_tools DESTINATION ${CMAKE_INSTALL_LIBDIR})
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
