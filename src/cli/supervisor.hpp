#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace stagescope {

// The user has interrupted a command that runs several programs. It ends by that signal.
class Interruption : public Error {
 public:
  explicit Interruption(int number) : Error("interrupted"), signal(number) {}
  int signal;
};

// While one lives, Ctrl-C and its like are noted and passed on, and do not end this process.
class CaughtSignals {
 public:
  CaughtSignals();
  ~CaughtSignals();
  CaughtSignals(const CaughtSignals&) = delete;
  CaughtSignals& operator=(const CaughtSignals&) = delete;

  static int interruption();  // The signal, or 0.

 private:
  std::vector<std::pair<int, struct sigaction>> saved_;
};

struct Program {
  std::vector<std::string> words;
  std::map<std::string, std::string> variables;  // Besides our own.
  // With a file for what it prints, it is one run of several: each gets the same standard input,
  // and none leaves a process behind.
  std::string log;
  std::optional<double> timeout;  // In seconds, for such a run.
};

inline constexpr int kTimedOut = -1;

// Returns the exit status, as a shell gives it, or kTimedOut. Throws Error, or with a log
// Interruption.
int Execute(const Program& program);

}  // namespace stagescope
