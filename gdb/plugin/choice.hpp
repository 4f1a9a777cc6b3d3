#pragma once

#include "plugin/gcc.hpp"

// Which functions of a file become stages, and which are tracked on their behalf.
namespace stagescope::plugin {

struct Settings {
  std::vector<std::string> routines;
  std::vector<std::string> sections;
  std::string library;
};

struct Routine {
  enum class Kind : unsigned char { kHelper, kStage, kMain, kTeam };

  cgraph_node* node = nullptr;
  Kind kind = Kind::kHelper;
  bool has_sections = false;
  bool calls_stages = false;
  bool is_left_out = false;        // Of the main program, by a pattern.
  const char* obstacle = nullptr;  // Why it cannot be tracked.
  cgraph_node* tracked = nullptr;  // Its copy.
};

// Those that touch numbers, or call something that may, by their order in the file.
using Routines = std::map<int, Routine>;
Routines ChooseRoutines(const Settings& settings);

// Whether the place is in a header of the system, or of a library that is installed or vendored.
bool IsInLibrary(location_t place);
// Whether it is known, without its body, not to be the user's.
bool IsLibraryFunction(tree decl);
// The bytes that it may write at its first argument, if it is an atomic operation; else 0.
long AtomicallyWritten(const gcall* call);
// Whether a call of a function of that name may change memory on a CUDA device.
bool StartsDeviceWork(const std::string& name);
// After ChooseRoutines, that includes a variable of the file that nothing changes.
bool IsConstant(tree variable);
// Whether a load or a store of this is one of the program's numbers, or may hold some.
bool IsTracked(tree reference);

}  // namespace stagescope::plugin
