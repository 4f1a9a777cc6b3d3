#include "report/against.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/diff.hpp"
#include "report/diff_text.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {

std::pair<int, std::string> ConcludeAgainst(const std::string& trace,
                                            const RecordSettings& settings,
                                            std::optional<uint32_t> rank,
                                            Trace (*open_other)(const std::string&)) {
  if (settings.jitter) return {0, "this jittered run was isolated, and not judged"};
  const Trace run = ReadNativeTrace(trace, ReadDepth::kEverything, rank);
  const bool is_split_differently = std::ranges::any_of(run.processes, [](const Process& process) {
    return std::ranges::count(process.notes, kSplitDifferently, &Note::subject) > 0;
  });
  if (is_split_differently && (rank || settings.level != Level::kFull)) {
    return {Account().exit_status(),
            "incomplete: the reference is split differently, so only whole traces of level full "
            "can pass. Next: stagescope diff " +
                ShellWord(settings.against) + " " + ShellWord(trace)};
  }
  DiffOptions options =
      DiffOptions::Parse({{"map", settings.map}, {"precision", settings.precision}});
  options.filter.rank = rank ? std::to_string(*rank) : "";
  options.has_recorded_run = true;
  const Trace reference = IsNativeTrace(settings.against) || open_other == nullptr
                              ? ReadNativeTrace(settings.against, ReadDepth::kEverything, rank)
                              : open_other(settings.against);
  if (reference.processes.empty())
    throw Error(Quoted(reference.path) + " has no file of this rank");
  Progress unused;
  const DiffResult result = Diff(reference, run, options, unused);
  const std::string report =
      DiffReport(result, Detail::kEveryFinding, Style::For(STDERR_FILENO)).Text();
  return {result.exit_status(),
          "compared with " + Quoted(settings.against) + "\n" + std::string(Trimmed(report))};
}

}  // namespace stagescope
