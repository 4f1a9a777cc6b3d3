set(STAGESCOPE_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Werror=switch -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely about joining a literal and a std::string.
  list(APPEND STAGESCOPE_WARNINGS -Wno-restrict -Wno-stringop-overflow -Wno-array-bounds)
endif()

# GCC would spend an eighth of its time collecting garbage, to save a quarter of its memory.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1048576>)

if(STAGESCOPE_SANITIZE)
  add_compile_options(-fsanitize=${STAGESCOPE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STAGESCOPE_SANITIZE})
else()
  # A library in the user's process has its own hidden copy of the C++ library. That keeps it quick
  # to load from C and Fortran, and independent of the program's. Sanitizers need the shared one.
  set(STAGESCOPE_OWN_CXX_LIBRARY -static-libstdc++)
endif()

# Headers are most of what a file takes to compile, so files are compiled a folder at a time. No two
# of one target may therefore define the same name, even in an unnamed namespace.
function(stagescope_compile target)
  target_compile_options(${target} PRIVATE ${STAGESCOPE_WARNINGS} -ffunction-sections)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Only loops over cells gain from -O3. Code that words, parses or starts things takes -O1, and compiles
# in two thirds of the time.
function(stagescope_optimise level)
  foreach(name IN LISTS ARGN)
    if(NOT STAGESCOPE_QUICK_BUILD)
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:${level}>)
    endif()
  endforeach()
endfunction()

# For CI's time. The recorder and the kernels stay as they are released.
function(stagescope_hurry target)
  if(STAGESCOPE_QUICK_BUILD)
    target_compile_options(${target} PRIVATE -Og)
  endif()
endfunction()
