find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE stagescope_analysis GTest::gtest_main)
target_compile_options(unit_tests PRIVATE ${STAGESCOPE_WARNINGS} -O1)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include(GoogleTest)
gtest_discover_tests(unit_tests)

# The tests compile these themselves, as a user would. This target only gives clang-tidy their flags.
file(GLOB programs CONFIGURE_DEPENDS ../programs/*.c ../programs/*.cpp)
add_library(test_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(test_programs PRIVATE Stagescope::stagescope)
