#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/outputs.hpp"
#include "cli/runs.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "report/account.hpp"
#include "report/style.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

struct BaselineArguments {
  std::string command;
  std::string directory;
  Options options;
  Runs runs;
};

int MakeBaseline(BaselineArguments& given) try {
  namespace fs = std::filesystem;
  Runs& runs = given.runs;
  RecordSettings::Parse(given.options);
  RequireApart({given.directory}, FilesNamedIn(given.command));
  const std::string logs = NewCheckDirectory();
  fs::create_directories(logs);
  runs.Start(logs);
  const Trace reference = runs.RecordReference(given.command, given.directory);
  given.options.insert({{"against", reference.path}, {"isolate", "1"}, {"map", kNoMapping}});
  // Moved in when it is whole, so that an interrupted baseline is a plain trace.
  const TemporaryPath draft(given.directory + "/draft");
  runs.MeasureNoise({given.command, reference, given.options, kNoiseForAnyPort}, draft.path());
  fs::rename(draft.path(), NoiseDirectoryOf(given.directory));
  if (runs.is_spoilt()) runs.Record("ordinary", given.command, {{"level", "time"}});
  // A baseline is made to be passed on.
  for (const ProcessName& process : ListTrace(given.directory).processes)
    fs::remove(given.directory + "/" + process.Stem() + std::string(kCommandSuffix));
  for (const std::string& note : Sentences(runs.notices())) Warn("note: " + note);
  if (runs.notices().empty()) {
    std::error_code ignored;
    fs::remove_all(logs, ignored);
    fs::remove(fs::path(logs).parent_path(), ignored);
  }
  Print(Quoted(given.directory) + " holds " + Counted(reference.captures().size(), "field") +
        " with their noise\nnext: stagescope check --reference " + ShellWord(given.directory) +
        " --port 'COMMAND'\n");
  return kSuccess;
} catch (const Interruption&) {
  given.runs.WarnOfInterruption();
  throw;
}

}  // namespace

Action DefineBaseline(Command& command) {
  const auto given = std::make_shared<BaselineArguments>();
  command.Describe("Store a reference with its measured noise, to judge ports without running it",
                   "  stagescope baseline -o cpu.baseline './model --steps 10'\n"
                   "  stagescope baseline -o cpu.baseline --precision float32 'python model.py'\n"
                   "  stagescope check --reference cpu.baseline --port ./model_gpu\n\n"
                   "Exit status: 0 success; 2 the reference failed.");
  command.Argument("COMMAND", given->command, "The reference, as a shell command");
  command.Path("-o", "DIR", given->directory, "The directory to store it in");
  command.RecordOption(RecordOptionNamed("precision"), given->options);
  given->runs.Declare(command);
  return [given] {
    if (given->directory.empty())
      throw Error("baseline needs a directory: stagescope baseline -o DIR 'COMMAND'");
    return MakeBaseline(*given);
  };
}

}  // namespace stagescope
