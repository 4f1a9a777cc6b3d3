#include "cli/mpi_team.hpp"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

#include <sys/stat.h>
#include "base/file.hpp"
#include "base/module.hpp"
#include "cli/outputs.hpp"
#include "cli/terminal.hpp"
#include "mpi/team.h"
#include "trace/job.hpp"

namespace stagescope {
namespace {

// A command that only some ranks of a job start would wait for the others for ever. Open MPI tells
// of other programs in the job, and of a script that has replaced itself with this command.
bool IsStartedOnEveryRank(const Job& job) {
  const char* programs = std::getenv("OMPI_NUM_APP_CTX");
  const char* program = std::getenv("OMPI_COMMAND");
  return job.is_root && (programs == nullptr || programs == std::string_view("1")) &&
         (program == nullptr || program == std::string_view(program_invocation_short_name));
}

// One path may be another file on each host, or in each rank's directory.
uint64_t WorkHash(std::vector<std::string> inputs) {
  std::string text = File::OpenForReading("/proc/self/cmdline").ReadText(0, 1 << 20U);
  inputs.emplace_back(".");
  for (const std::string& input : inputs) {
    struct stat status{};
    if (stat(PlaceOf(input).c_str(), &status) != 0) continue;
    text += std::to_string(status.st_ino) + ",";
    if (input != ".")
      text += std::to_string(status.st_size) + "," + std::to_string(status.st_mtim.tv_nsec) + ",";
  }
  return HashBytes(text.data(), text.size()).low;
}

}  // namespace

MpiTeam::MpiTeam(const std::vector<std::string>& inputs) {
  const Job job = DetectJob();
  if (job.rank_count == 1) return;
  // The launcher gives each process a terminal, wherever its own output goes.
  setenv("NO_COLOR", "1", 0);
  if (!IsStartedOnEveryRank(job)) return;
  try {
    module_ = static_cast<const MpiModule*>(
        ModuleSymbol("libstagescope_mpi.so", "stagescope_mpi_module_", true));
  } catch (const Error& error) {
    Warn(std::string(
             "each process does all the work, since the support for MPI cannot be loaded: ") +
         error.what());
    return;
  }
  // Under another launcher, MPI would end the process or take it for a job of its own.
  if (job.rank_variable != module_->rank_variable) {
    if (job.rank == 0) {
      Warn(
          "each process does all the work, since Stagescope was built with another MPI than this "
          "launcher's");
    }
    module_ = nullptr;
    return;
  }
  int member = 0;
  int size = 1;
  if (module_->join(WorkHash(inputs), &member, &size) == 0) module_ = nullptr;
  if (module_ == nullptr) return;
  team_ = {static_cast<size_t>(member), static_cast<size_t>(size),
           [this](const std::string& own) { return Gather(own); }};
}

MpiTeam::~MpiTeam() {
  if (module_ != nullptr) Gather({});
}

std::string MpiTeam::Gather(const std::string& own) {
  // What is too much to send, the first process works out itself.
  const size_t size = own.size() < INT_MAX / team_.size ? own.size() : 0;
  int total = 0;
  const std::unique_ptr<char, decltype(&std::free)> all(
      std::exchange(module_, nullptr)->gather_and_leave(own.data(), static_cast<int>(size), &total),
      std::free);
  if (team_.member > 0) _exit(0);
  return {all.get(), static_cast<size_t>(total)};
}

}  // namespace stagescope
