# Separate modules, so that a program that only records never loads the analysis.
nanobind_add_module(_record NOMINSIZE NB_SUPPRESS_WARNINGS bindings/record.cpp bindings/profiling.cpp)
target_link_libraries(_record PRIVATE stagescope)
target_include_directories(_record PRIVATE ${PROJECT_SOURCE_DIR}/src) # For the tables of options.
nanobind_add_module(_read NB_SUPPRESS_WARNINGS bindings/read.cpp bindings/models.cpp)
target_link_libraries(_read PRIVATE stagescope_report stagescope_formats stagescope_models)
nanobind_add_module(_serialbox NB_SUPPRESS_WARNINGS bindings/serialbox.cpp)
target_link_libraries(_serialbox PRIVATE stagescope_serialbox)
set_target_properties(_record _read nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# In the build tree the package is links to the sources, beside the modules.
set(package ${PROJECT_BINARY_DIR}/python/stagescope)
file(MAKE_DIRECTORY ${package}/serialbox ${package}/_models)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stagescope stagescope/*.*
     stagescope/serialbox/*.py stagescope/_models/*.py)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stagescope/${source} ${package}/${source} SYMBOLIC)
endforeach()
foreach(module _record _read _serialbox)
  target_compile_options(${module} PRIVATE ${STAGESCOPE_WARNINGS})
  # A RUNPATH would hide conda's C++ library, and PyTorch, imported later, cannot use the system's.
  target_link_options(${module} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                             INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
endforeach()

add_executable(stagescope_launcher launcher.c)
target_compile_definitions(stagescope_launcher PRIVATE
                           PYTHON="python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
set_target_properties(stagescope_launcher PROPERTIES OUTPUT_NAME stagescope
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/launcher)

if(SKBUILD)
  install(TARGETS stagescope_launcher DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS _record _read _serialbox DESTINATION .)
  # A wheel holds no links, and a second copy of the library would be a second recorder.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/libstagescope.so "INPUT(libstagescope.so.1)\n")
  install(CODE "file(REMOVE \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/libstagescope.so\")")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libstagescope.so TYPE LIB)
else()
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
  file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
endif()
