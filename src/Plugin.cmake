# The plugin of `wrap`, for the compiler of this build. For any other, `wrap` builds one from the
# sources that are installed.
file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.cpp)
set(plugin_home ${CMAKE_INSTALL_DATADIR}/stagescope-gcc)
install(DIRECTORY plugin DESTINATION ${plugin_home})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${plugin_home})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/plugin ${PROJECT_BINARY_DIR}/${plugin_home}/plugin SYMBOLIC)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=plugin OUTPUT_VARIABLE gcc_plugins
                OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_definitions(stagescope_command PRIVATE
  "STAGESCOPE_PLUGIN_IS_FOR=\"${gcc_plugins} ${CMAKE_CXX_COMPILER_VERSION}\"")
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR NOT EXISTS ${gcc_plugins}/include/gcc-plugin.h)
  return()
endif()

add_library(stagescope_plugin MODULE ${plugin_sources})
stagescope_compile(stagescope_plugin)
target_include_directories(stagescope_plugin PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(stagescope_plugin SYSTEM PRIVATE ${gcc_plugins}/include)
# It runs inside the compiler, whose macros convert freely.
target_compile_options(stagescope_plugin PRIVATE -O1 -fno-rtti -fno-sanitize=all -Wno-conversion)
target_link_options(stagescope_plugin PRIVATE -fno-sanitize=all)
set_target_properties(stagescope_plugin PROPERTIES PREFIX "" OUTPUT_NAME stagescope CXX_STANDARD 17
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stagescope/gcc)
install(TARGETS stagescope_plugin DESTINATION ${CMAKE_INSTALL_LIBDIR}/stagescope/gcc)
