#include "cli/compiler_plugin.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "cli/installation.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "trace/hash.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

std::string AskCompiler(std::vector<std::string> compiler, const char* question) {
  compiler.emplace_back(question);
  const Printed answer = Ask(compiler);
  return answer.succeeded ? answer.text : "";
}

fs::path CacheDirectory() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0')
    return fs::path(cache) / "stagescope";
  if (const char* home = std::getenv("HOME")) return fs::path(home) / ".cache/stagescope";
  throw Error("the plugin for this compiler has no place to go; set XDG_CACHE_HOME to a directory");
}

std::string BuildPlugin(const std::string& headers, const std::string& version) {
  const fs::path share = Beside(STAGESCOPE_DATA_DIR "/stagescope-gcc");
  std::vector<std::string> files;
  for (const auto& file : fs::directory_iterator(RequireInstalled(share / "plugin")))
    files.push_back(file.path());
  std::ranges::sort(files);
  std::string contents = headers + version;
  for (const std::string& file : files) contents += File::OpenForReading(file).ReadAll();
  const fs::path directory =
      CacheDirectory() /
      ("gcc-" + version + "-" + std::to_string(HashBytes(contents.data(), contents.size()).low));
  const std::string plugin = directory / "stagescope.so";
  if (fs::exists(plugin)) return plugin;
  fs::create_directories(directory);
  // A parallel build starts many of us at once.
  const File lock = File::OpenForWriting(directory / "lock");
  while (!lock.TryLock()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (fs::exists(plugin)) return plugin;
  Warn("building the plugin for GCC " + version + ", once, in " + Quoted(directory.native()));
  std::string all;
  for (const std::string& file : files) {
    if (file.ends_with(".cpp"))
      all += "#include \"plugin/" + fs::path(file).filename().native() + "\"\n";
  }
  ReplaceFile(directory / "all.cpp", all);
  if (!Ask({RequireProgram("g++", "wrap"), "-std=c++17", "-O1", "-w", "-fno-rtti", "-fPIC",
            "-shared", "-fvisibility=hidden", "-I" + share.native(),
            "-I" + Beside(STAGESCOPE_INCLUDE_DIR), "-isystem", headers, directory / "all.cpp", "-o",
            plugin + ".new"})
           .succeeded) {
    throw Error("g++ could not build the plugin for GCC " + version +
                "; it needs GCC 12 or later, and the headers of GMP");
  }
  fs::rename(plugin + ".new", plugin);
  return plugin;
}

}  // namespace

std::vector<std::string> CompilerIn(const std::vector<std::string>& words) {
  const std::string first = fs::path(words.front()).filename();
  const bool is_launcher = (first == "ccache" || first == "sccache") && words.size() > 1;
  return {words.begin(), words.begin() + (is_launcher ? 2 : 1)};
}

std::vector<std::string> HostCompilerOf(const std::vector<std::string>& words) {
  const char* variable = std::getenv("NVCC_CCBIN");
  std::string compiler = variable == nullptr ? "gcc" : variable;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag != "-ccbin" && flag != "--compiler-bindir") continue;
    if (flag != words[i]) compiler = words[i].substr(flag.size() + 1);
    if (flag == words[i] && i + 1 < words.size()) compiler = words[i + 1];
  }
  return {fs::is_directory(compiler) ? compiler + "/gcc" : compiler};
}

std::string PluginFor(const std::vector<std::string>& compiler) {
  const std::string directory = AskCompiler(compiler, "-print-file-name=plugin");
  // Clang answers with GCC's directory, and with its own version.
  const std::string version = AskCompiler(compiler, "-dumpfullversion");
  const std::string major = version.substr(0, version.find('.'));
  if (version.empty() ||
      AskCompiler(compiler, "--version").find("Free Software Foundation") == std::string::npos) {
    throw Error(Quoted(compiler.back()) +
                " is not GCC, which is the one compiler that can be wrapped. "
                "Build with gcc, g++ or gfortran, or mark the stages");
  }
  std::string installed = Beside(STAGESCOPE_LIBRARY_DIR "/stagescope/gcc/stagescope.so");
  if (directory + " " + version == STAGESCOPE_PLUGIN_IS_FOR && fs::exists(installed))
    return installed;
  if (!fs::exists(directory + "/include/gcc-plugin.h")) {
    throw Error("GCC " + version + " has no headers for plugins here. Install gcc-" + major +
                "-plugin-dev on Debian or Ubuntu, or gcc-plugin-devel on Fedora or RHEL");
  }
  return BuildPlugin(directory + "/include", version);
}

}  // namespace stagescope
