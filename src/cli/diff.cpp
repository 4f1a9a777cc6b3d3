#include <deque>

#include "cli/mpi_team.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "formats/open.hpp"
#include "match/map_suggestion.hpp"

namespace stagescope {
namespace {

struct DiffArguments {
  std::string reference;
  std::string run;
  std::vector<std::string> noise;
  bool suggest_map = false;
  VerdictOptions verdict;

  [[nodiscard]] std::vector<std::string> Inputs() const {
    std::vector<std::string> inputs = {reference, run};
    inputs.insert(inputs.end(), noise.begin(), noise.end());
    return inputs;
  }
};

int CompareTraces(const DiffArguments& given) {
  const MpiTeam processes(given.Inputs());
  const Trace reference = OpenTrace(given.reference);
  const Trace run = OpenTrace(given.run);
  if (given.suggest_map) {
    if (processes.team().member == 0) Print(SuggestMapping(reference, run));
    return kSuccess;
  }
  DiffOptions options = given.verdict.ForDiff();
  options.team = processes.team();
  std::deque<Trace> noise;
  for (const std::string& path : given.noise) {
    options.noise.push_back(&noise.emplace_back(OpenTrace(path)));
  }
  const DiffResult result = Diff(reference, run, options, ProgressBar("comparing").progress());
  return given.verdict.Report(reference, result);
}

}  // namespace

Action DefineDiff(Command& command) {
  const auto given = std::make_shared<DiffArguments>();
  command.Describe("Compare two traces and name the first stage that differs",
                   "  stagescope diff cpu.trace gpu.trace\n"
                   "  stagescope diff cpu.trace gpu.trace --noise jittered.trace\n"
                   "  stagescope diff old.nc new.nc\n"
                   "  stagescope diff archive:model gpu.trace --rtol 1e-6 --all\n\n"
                   "Exit status: 0 identical or equivalent; 1 suspect, wrong or incomplete;\n"
                   "2 unreadable input, or nothing to compare.");
  command.Argument(
      "REF", given->reference,
      "The trusted trace, Serialbox archive, or npy, npz, safetensors, netCDF or HDF5 file");
  command.Argument("RUN", given->run, "The one to judge");
  command.List("--noise", "TRACE", given->noise,
               "Runs made with --jitter, whose spread is the noise");
  given->verdict.Declare(command);
  command.Switch("--suggest-map", given->suggest_map,
                 "Print a first stagescope.toml, found by matching values");
  return [given] {
    return given->verdict.Guarded(given->Inputs(), [&] { return CompareTraces(*given); });
  };
}

}  // namespace stagescope
