#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/compiler_plugin.hpp"
#include "cli/installation.hpp"
#include "cli/process.hpp"

namespace stagescope {
namespace {

struct WrapArguments {
  std::vector<std::string> routines;
  std::vector<std::string> sections;
  std::vector<std::string> compiler;
};

bool HasAny(const std::vector<std::string>& words, std::initializer_list<std::string_view> flags) {
  return std::ranges::find_first_of(words, flags) != words.end();
}

// A build system asks the compiler about itself with no file at all.
bool IsOnlyAQuestion(const std::vector<std::string>& words) {
  return HasAny(words, {"-E", "-M", "-MM", "--version", "--help", "-fsyntax-only", "-show"}) ||
         std::all_of(words.begin() + 1, words.end(),
                     [](const std::string& word) { return word.starts_with('-') && word != "-"; });
}

int Wrap(const WrapArguments& given) {
  std::vector<std::string> words = given.compiler;
  if (words.empty()) throw Error("wrap needs a compiler: stagescope wrap -- gfortran -c model.f90");
  RequireProgram(words.front(), "wrap");
  if (IsOnlyAQuestion(words)) Become(words);
  const bool is_nvcc = std::filesystem::path(words.front()).filename().native().starts_with("nvcc");
  const std::string libraries = Beside(STAGESCOPE_LIBRARY_DIR);
  const auto add = [&](const std::string& flag) {
    if (is_nvcc) words.emplace_back("-Xcompiler");
    words.push_back(flag);
  };
  add("-fplugin=" + PluginFor(is_nvcc ? HostCompilerOf(words) : CompilerIn(words)));
  add("-fplugin-arg-stagescope-library=" + RequireInstalled(libraries + "/libstagescope.so.1"));
  for (const auto& [key, patterns] :
       {std::pair{"routines", given.routines}, {"sections", given.sections}}) {
    for (const std::string& pattern : patterns)
      add("-fplugin-arg-stagescope-" + std::string(key) + "=" + pattern);
  }
  if (!HasAny(words, {"-c", "-S", "-r", "-dc", "-dw", "-dlink", "--compile", "-ptx", "-cubin",
                      "-fatbin", "-lib"})) {
    if (HasAny(words, {"-static", "-static-pie"})) {
      throw Error(
          "a program that is linked with -static cannot load the recorder; leave that flag out");
    }
    words.insert(words.end(), {"-L" + libraries, "-ldl"});
    for (const std::string& flag :
         std::array<std::string, 5>{"-rpath=" + libraries, "--push-state", "--no-as-needed",
                                    "-lstagescope", "--pop-state"})
      words.insert(words.end(), {"-Xlinker", flag});
  }
  Become(words);
}

}  // namespace

Action DefineWrap(Command& command) {
  const auto given = std::make_shared<WrapArguments>();
  command.Describe("Compile a program so that its routines are stages, with no marks in its source",
                   "  make FC='stagescope wrap -- gfortran'\n"
                   "  stagescope wrap --sections cloud -- g++ -O2 -g model.cpp -o model\n"
                   "  cmake -DCMAKE_C_COMPILER_LAUNCHER='stagescope;wrap;--' ..");
  const auto each = [](std::vector<std::string>& patterns) {
    return [&patterns](const std::string& list) {
      for (const std::string_view pattern : SplitUnescaped(list, ',')) {
        if (pattern.empty() || pattern == "!")
          throw Error("the pattern " + Quoted(list) + " has an empty part");
        patterns.emplace_back(pattern);
      }
    };
  };
  command.Option("--routines", "PATTERN", "Only these become stages; or with '!', not these",
                 each(given->routines), true);
  command.Option("--sections", "PATTERN", "Cut these routines at their loop nests",
                 each(given->sections), true);
  command.Arguments("-- COMPILER ARGS...", given->compiler,
                    "GCC, or what starts it, such as mpif90 or nvcc");
  return [given] { return Wrap(*given); };
}

}  // namespace stagescope
