#include "cli/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

bool IsProgram(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored);
}

bool IsPython(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.t", 6) == std::string::npos;
}

// As the kernel reads "#!": the interpreter, and the rest of the line as one word.
std::vector<std::string> InterpreterOf(const std::string& path) {
  std::array<char, 256> start{};
  std::ifstream(path).read(start.data(), start.size() - 1);
  std::string_view line = start.data();
  if (line.starts_with("\177ELF")) return {};
  if (!line.starts_with("#!")) return {"/bin/sh"};
  line = Trimmed(line.substr(2, line.find('\n') - 2));
  const size_t space = std::min(line.find_first_of(" \t"), line.size());
  std::vector<std::string> words = {std::string(line.substr(0, space))};
  if (space < line.size()) words.emplace_back(Trimmed(line.substr(space)));
  const bool is_plain_env = words.size() == 2 && words[0].ends_with("/env") &&
                            words[1].find_first_of(" =") == std::string::npos;
  if (is_plain_env) words.erase(words.begin());
  return words;
}

}  // namespace

std::optional<std::string> FindProgram(const std::string& name) {
  const char* path = std::getenv("PATH");
  const char* search = path == nullptr ? "/bin:/usr/bin" : path;
  if (name.find('/') != std::string::npos)
    return IsProgram(name) ? std::optional(name) : std::nullopt;
  for (const std::string_view directory : SplitUnescaped(search, ':')) {
    std::string candidate = fs::path(directory.empty() ? "." : directory) / name;
    if (IsProgram(candidate)) return candidate;
  }
  return std::nullopt;
}

std::string RequireProgram(const std::string& name, const std::string& command) {
  if (const auto found = FindProgram(name)) return *found;
  if (name.starts_with('-'))
    throw Error(command + " has no option " + Quoted(name) + ". See --help");
  std::string cause = "there is no such program";
  if (std::error_code ignored; fs::exists(name, ignored)) {
    cause = access(name.c_str(), X_OK) == 0 && name.find('/') == std::string::npos
                ? "it is not on PATH. Write it as " + ShellWord("./" + name)
                : "it is not executable. Name its interpreter first, or chmod +x it";
  }
  throw Error("cannot run " + Quoted(name) + ": " + cause);
}

std::vector<char*> ArgumentVector(const std::vector<std::string>& words) {
  auto arguments = Transformed(words, [](auto& word) { return const_cast<char*>(word.c_str()); });
  arguments.push_back(nullptr);
  return arguments;
}

Printed Ask(const std::vector<std::string>& words) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error(SystemFailure("run", words[0]));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = posix_spawnp(&child, words[0].c_str(), &actions, nullptr,
                            ArgumentVector(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 1; size > 0;) {
    size = read(ends[0], block.data(), block.size());
    text.append(block.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }
  close(ends[0]);
  if (status == 0) waitpid(child, &status, 0);
  return {status == 0, std::string(Trimmed(text))};
}

void Become(const std::vector<std::string>& words) {
  execvp(words[0].c_str(), ArgumentVector(words).data());
  throw Error(SystemFailure("run", words[0]));
}

std::vector<std::string> WithNativeProgram(std::vector<std::string> words) {
  constexpr int kMostScripts = 5;
  for (int scripts = 0; scripts < kMostScripts; ++scripts) {
    // Links are kept: Python finds its virtual environment by the path that it was started as.
    words[0] = fs::absolute(RequireProgram(words[0], "debug"));
    const std::vector<std::string> interpreter = InterpreterOf(words[0]);
    if (interpreter.empty()) return words;
    Printed real;
    if (IsPython(words[0])) real = Ask({words[0], "-c", "import sys; print(sys.executable)"});
    if (real.succeeded && FindProgram(real.text) && InterpreterOf(real.text).empty()) {
      words[0] = real.text;
    } else {
      words.insert(words.begin(), interpreter.begin(), interpreter.end());
    }
  }
  throw Error("cannot run " + Quoted(words[0]) + ": its interpreter is a script, and so on");
}

}  // namespace stagescope
