#include "cli/supervisor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <thread>

#include <cmath>
#include <set>
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"

namespace stagescope {
namespace {

using Seconds = std::chrono::duration<double>;
using std::chrono::steady_clock;

std::atomic<pid_t> running_program = 0;
std::atomic<int> interrupted = 0;

// The terminal sends its signals to the program too; those sent to this process alone are passed
// on. SIGCHLD only has to end a wait.
void PassOn(int signal, siginfo_t* info, void* /*context*/) {
  if (signal == SIGCHLD || signal == SIGPIPE) return;
  interrupted = signal;
  if (running_program > 0 && info->si_code != SI_KERNEL) kill(running_program, signal);
}

// Gives each run our standard input from its start. A pipe is read only as fast as a run takes it,
// since it may never end, and what has come is kept for the next. A terminal gives nothing.
class RepeatedInput {
 public:
  // Returns the descriptor for the run, which the caller closes.
  int Open() {
    if (isatty(STDIN_FILENO) != 0 || fcntl(STDIN_FILENO, F_GETFD) < 0)
      return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (start_ >= 0 && lseek(STDIN_FILENO, start_, SEEK_SET) >= 0)
      return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error(SystemFailure("repeat", "standard input"));
    fcntl(pipe_ = ends[1], F_SETFL, O_NONBLOCK);
    given_ = 0;
    return ends[0];
  }

  // Returns after a signal, some progress, or a moment.
  void Feed() {
    if (given_ == size_ && has_ended_) Close();
    pollfd awaited{given_ < size_ ? pipe_ : STDIN_FILENO,
                   static_cast<int16_t>(given_ < size_ ? POLLOUT : POLLIN)};
    if (poll(&awaited, pipe_ < 0 ? 0 : 1, 20) <= 0) return;
    std::string block(1 << 16U, '\0');
    if (given_ < size_) {
      block = spool_->ReadText(given_, block.size());
      const ssize_t count = write(pipe_, block.data(), block.size());
      if (count < 0 && errno == EPIPE) Close();
      given_ += static_cast<uint64_t>(std::max<ssize_t>(count, 0));
    } else if (const ssize_t count = read(STDIN_FILENO, block.data(), block.size()); count > 0) {
      if (!spool_) spool_ = File::Temporary();
      spool_->Append(block.substr(0, static_cast<size_t>(count)));
      size_ += static_cast<uint64_t>(count);
    } else {
      has_ended_ = count == 0 || (errno != EINTR && errno != EAGAIN);
    }
  }

  void Close() {
    if (pipe_ >= 0) close(std::exchange(pipe_, -1));
  }

 private:
  off_t start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  std::optional<File> spool_;
  uint64_t size_ = 0;
  uint64_t given_ = 0;
  int pipe_ = -1;
  bool has_ended_ = false;
};

// Those that have not ended.
std::set<pid_t> Children() {
  std::set<pid_t> children;
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  if (ended < 0) return children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = ParseNumber<pid_t>(entry.path().filename().native());
    // It fails for a process that is not our child.
    if (siginfo_t info;
        pid && waitid(P_PID, static_cast<id_t>(*pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0)
      children.insert(*pid);
  }
  return children;
}

// Orphans become our children, so ending those again and again reaches all. Each step waits a
// while: a pipeline may still be writing, and a launcher has ranks to end on other hosts.
void EndChildren(const std::set<pid_t>& spared, bool waits_first) {
  constexpr Seconds kGrace(2);
  const auto start = steady_clock::now() + (waits_first ? kGrace : Seconds());
  for (std::set<pid_t> asked; steady_clock::now() < start + 10 * kGrace;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    std::set<pid_t> left = Children();
    std::erase_if(left, [&](pid_t pid) { return spared.contains(pid); });
    if (left.empty()) return;
    if (steady_clock::now() < start && interrupted == 0) continue;
    if (waits_first && asked.empty()) Warn("ending the processes that the run has left behind");
    for (const pid_t pid : left) {
      if (asked.insert(pid).second) kill(pid, SIGTERM);
      if (steady_clock::now() > start + kGrace) kill(pid, SIGKILL);
    }
  }
}

pid_t Spawn(const Program& program, int input) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!program.variables.contains({*each, std::strcspn(*each, "=")}))
      variables.emplace_back(*each);
  }
  for (const auto& [name, value] : program.variables) variables.push_back(name + "=" + value);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!program.log.empty()) {
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, program.log.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  pid_t pid = 0;
  const int failure =
      posix_spawnp(&pid, program.words[0].c_str(), &actions, nullptr,
                   ArgumentVector(program.words).data(), ArgumentVector(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (input >= 0) close(input);
  errno = failure;
  if (failure != 0) throw Error(SystemFailure("run", program.words[0]));
  return pid;
}

// None if it had to be ended.
std::optional<int> RunOneOfSeveral(const Program& program) {
  static RepeatedInput input;
  static const std::set<pid_t> inherited = Children();  // Such as the shell's, in `> >(tee log)`.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t pid = Spawn(program, input.Open());
  const auto start = steady_clock::now();
  std::optional<int> result;
  const std::shared_ptr<void> at_end(nullptr, [&](void*) {
    input.Close();
    EndChildren(inherited, result.has_value());
  });
  while (!result && interrupted == 0 &&
         Seconds(steady_clock::now() - start).count() < program.timeout.value_or(HUGE_VAL)) {
    input.Feed();
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == pid) result = status;
    }
  }
  return result;
}

}  // namespace

CaughtSignals::CaughtSignals() {
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD}) {
    struct sigaction action{};
    // One that is ignored, as under nohup, stays ignored for the program.
    if (sigaction(signal, nullptr, &action) != 0 ||
        (action.sa_handler == SIG_IGN && signal != SIGCHLD))
      continue;
    saved_.emplace_back(signal, action);
    action.sa_sigaction = PassOn;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

CaughtSignals::~CaughtSignals() {
  for (const auto& [signal, action] : saved_) sigaction(signal, &action, nullptr);
}

int CaughtSignals::interruption() { return interrupted; }

int Execute(const Program& program) {
  constexpr int kSignalStatus = 128;
  const CaughtSignals caught;
  std::optional<int> status = 0;
  if (program.log.empty()) {
    running_program = Spawn(program, -1);
    if (waitpid(running_program, &*status, 0) < 0)
      throw Error(SystemFailure("wait for", program.words[0]));
    running_program = 0;
  } else {
    status = RunOneOfSeveral(program);
    // A command with more to do must not outlive a Ctrl-C.
    if (interrupted != 0) throw Interruption(interrupted);
  }
  if (!status) return kTimedOut;
  if (!WIFSIGNALED(*status)) return WEXITSTATUS(*status);
  Warn(fmt::format("{} was killed by signal {} ({})", Quoted(program.words[0]), WTERMSIG(*status),
                   strsignal(WTERMSIG(*status))));
  return kSignalStatus + WTERMSIG(*status);
}

}  // namespace stagescope
