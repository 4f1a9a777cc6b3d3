#include "cli/debug_support.hpp"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/installation.hpp"
#include "cli/process.hpp"

namespace stagescope {
namespace {

constexpr int kOldestGdb = 12;
volatile char watched_byte = 0;

bool TripsWatchpoint([[maybe_unused]] pid_t child) {
#if defined(__x86_64__)
  constexpr size_t kRegisters = offsetof(user, u_debugreg);
  constexpr long kOnWritingTheFirst = 0x10001;
  int status = 0;
  return ptrace(PTRACE_POKEUSER, child, kRegisters, &watched_byte) == 0 &&
         ptrace(PTRACE_POKEUSER, child, kRegisters + (7 * sizeof(long)), kOnWritingTheFirst) == 0 &&
         ptrace(PTRACE_CONT, child, nullptr, nullptr) == 0 && waitpid(child, &status, 0) == child &&
         WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP;
#else
  return true;  // gdb asks the kernel for them itself.
#endif
}

}  // namespace

std::string RequireDebugger(const std::string& debugger) {
  if (!FindProgram(debugger)) {
    throw Error(debugger == "gdb"
                    ? "gdb is not installed. Install it: sudo apt-get install gdb"
                    : "there is no debugger " + Quoted(debugger) + " on PATH; give its path");
  }
  const Printed answer =
      Ask({debugger, "-nx", "-batch", "-eiex", "set python ignore-environment on", "-ex",
           "python import sys; assert sys.version_info >= (3, 10); print(gdb.VERSION)"});
  const std::string version = answer.text.substr(answer.text.rfind('\n') + 1);
  const size_t digits = std::min(version.find_first_of("0123456789"), version.size());
  const auto major = ParseNumber<int>(version.substr(digits, version.find('.', digits) - digits));
  if (!answer.succeeded || major.value_or(0) < kOldestGdb) {
    throw Error(Quoted(debugger) +
                " is not a gdb 12 or later with Python 3.10 or later. Debian's package gdb is, "
                "and gdb-minimal is not; cuda-gdb needs the libpython of a version that it knows");
  }
  return version;
}

std::string ExtensionScript() {
  return RequireInstalled(Beside(STAGESCOPE_DATA_DIR) + "/stagescope/stagescope-gdb.py");
}

Tracing ProbeTracing() {
  const pid_t child = fork();
  if (child < 0) throw Error(SystemFailure("start", "a process"));
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(errno);
    (void)raise(SIGSTOP);
    watched_byte = 1;
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFSTOPPED(status)) {
    return {std::string("this machine forbids ptrace (") +
            std::strerror(WIFEXITED(status) ? WEXITSTATUS(status) : EPERM) +
            "). Start a container with --cap-add=SYS_PTRACE, or set kernel.yama.ptrace_scope to 1"};
  }
  const bool has_watchpoints = TripsWatchpoint(child);
  if (waitpid(child, &status, WNOHANG) == 0) {
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
  }
  return {.has_watchpoints = has_watchpoints};
}

}  // namespace stagescope
