#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/installation.hpp"
#include "cli/terminal.hpp"

namespace stagescope {
namespace {

struct Arguments {
  bool cflags = false;
  bool libs = false;
  bool serialbox = false;
  bool cmake_dir = false;
};

int Configure(const Arguments& given) {
  const std::string library = Beside(STAGESCOPE_LIBRARY_DIR);
  std::vector<std::string> words;
  const bool has_fortran = std::filesystem::exists(library + "/libstagescope_fortran.a");
  if (given.serialbox && !has_fortran) {
    throw Error(
        "this Stagescope was built without a Fortran compiler. Install gfortran and build it "
        "again, or compile the sources in " +
        Quoted(Beside(STAGESCOPE_DATA_DIR) + "/stagescope/fortran"));
  }
  if (given.cflags) {
    words.push_back("-I" + Beside(STAGESCOPE_INCLUDE_DIR));
    if (has_fortran) words.push_back("-I" + library + "/stagescope/fortran");
    if (given.serialbox) words.push_back("-I" + library + "/stagescope/serialbox");
  }
  if (given.libs) {
    words.push_back("-L" + library);
    if (given.serialbox)
      words.insert(words.end(), {"-lstagescope_serialbox_fortran", "-lstagescope_archives"});
    if (has_fortran) words.emplace_back("-lstagescope_fortran");
    // Kept even when these flags come before the sources that need the library. nvcc has no -Wl.
    const auto for_linker = [](const std::string& flag) { return "-Xlinker " + flag; };
    words.insert(words.end(),
                 {for_linker("-rpath=" + library), for_linker("--push-state"),
                  for_linker("--no-as-needed"), "-lstagescope", for_linker("--pop-state")});
  }
  if (given.cmake_dir) words.push_back(library + "/cmake/Stagescope");
  if (words.empty()) throw Error("config needs --cflags, --libs or --cmake-dir");
  Print(Join(words, " ") + "\n");
  return kSuccess;
}

}  // namespace

Action DefineConfig(Command& command) {
  const auto given = std::make_shared<Arguments>();
  command.Describe("Print what a compiler needs to use the recorder",
                   "  g++ -O2 model.cpp $(stagescope config --cflags --libs)\n"
                   "  cmake -DStagescope_DIR=\"$(stagescope config --cmake-dir)\" ..");
  command.Switch("--cflags", given->cflags, "Compiler flags");
  command.Switch("--libs", given->libs, "Linker flags, with the run-time path");
  command.Switch("--serialbox", given->serialbox, "With either: also Serialbox's Fortran modules");
  command.Switch("--cmake-dir", given->cmake_dir, "The directory for find_package(Stagescope)");
  return [given] { return Configure(*given); };
}

}  // namespace stagescope
