#include "cli/mpi_team.hpp"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <fstream>

#include "base/module.hpp"
#include "cli/terminal.hpp"
#include "mpi/team.h"
#include "trace/job.hpp"

namespace stagescope {
namespace {

// A command that one rank of a job starts by itself has the same variables, and would wait for
// the other ranks for ever.
bool IsStartedByLauncher() {
  for (const std::string name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (std::getenv(name.c_str()) == nullptr) continue;
    std::ifstream parent("/proc/" + std::to_string(getppid()) + "/environ");
    for (std::string variable; std::getline(parent, variable, '\0');) {
      if (variable.starts_with(name + "=")) return false;
    }
    return true;
  }
  return false;
}

}  // namespace

MpiTeam::MpiTeam() {
  const Job job = DetectJob();
  if (job.rank_count == 1 || !IsStartedByLauncher()) return;
  setenv("NO_COLOR", "1",
         0);  // The launcher gives each process a terminal, wherever its own output goes.
  try {
    // Open MPI's own plug-ins need its symbols.
    module_ = static_cast<const MpiModule*>(
        ModuleSymbol("libstagescope_mpi.so", "stagescope_mpi_module_", RTLD_GLOBAL));
  } catch (const Error& error) {
    if (job.rank > 0) _exit(0);
    Warn(
        std::string("one process does all the work, since the support for MPI cannot be loaded: ") +
        error.what());
    return;
  }
  int member = 0;
  int size = 1;
  module_->join(&member, &size);
  team_ = {static_cast<size_t>(member), static_cast<size_t>(size),
           [this](const std::string& own) { return Gather(own); }};
  // With another MPI than the launcher's, each process believes itself alone.
  if (size == 1 && job.rank > 0) _exit(0);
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
