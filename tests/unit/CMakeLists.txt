find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE stagescope stagescope_models stagescope_report stagescope_formats GTest::gtest_main)
stagescope_compile(unit_tests)
target_compile_options(unit_tests PRIVATE -O0)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)

# The tests compile these themselves, as a user would. This target only gives clang-tidy their flags.
file(GLOB programs CONFIGURE_DEPENDS ../programs/*.c ../programs/*.cpp ../programs/debugged/*.c*
     ../compat/*.c ../compat/*.cpp)
add_library(test_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(test_programs PRIVATE Stagescope::stagescope)

if(OpenCL_FOUND)
  add_library(opencl_scenarios OBJECT EXCLUDE_FROM_ALL ../programs/device/scenarios.cpp)
  target_compile_definitions(opencl_scenarios PRIVATE ON_OPENCL)
  target_link_libraries(opencl_scenarios PRIVATE Stagescope::stagescope OpenCL::OpenCL)
endif()

file(GLOB fake_sources CONFIGURE_DEPENDS ../fake_cuda/*.cpp)
add_library(fake_cuda SHARED ${fake_sources})
target_link_libraries(fake_cuda PRIVATE Threads::Threads)
target_compile_options(fake_cuda PRIVATE ${STAGESCOPE_WARNINGS} -O1 -fvisibility=default)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)
add_library(cuda_scenarios OBJECT EXCLUDE_FROM_ALL ../programs/device/scenarios.cpp)
target_include_directories(cuda_scenarios PRIVATE ../fake_cuda)
target_link_libraries(cuda_scenarios PRIVATE Stagescope::stagescope)
