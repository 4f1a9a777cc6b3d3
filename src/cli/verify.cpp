#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/style.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

std::string WhereItWasCut(const Trace& trace, uint32_t process) {
  const Process& cut = trace.processes[process];
  std::string text = cut.ordinal == "0" ? "  " : fmt::format("  process {}: ", cut.ordinal);
  text += cut.cut_reason + "\n";
  for (auto id = static_cast<CallId>(trace.calls().size()); id-- > 0;) {
    if (trace.calls()[id].process == process && trace.calls()[id].status == CallStatus::kOpen) {
      return text + "  it ends inside " + CallText(trace, id) + "\n";
    }
  }
  return text;
}

int Verify(const std::string& path, const Style& style) {
  const Trace trace = OpenTrace(path);
  const std::string proof = trace.store->Verify(trace, ProgressBar("verifying").progress());
  std::string cuts;
  std::string unread;
  std::string mistakes;
  if (const std::string ranks = trace.MissingRanks(); !ranks.empty())
    cuts = "  it lacks " + ranks + "\n";
  for (const Skipped& skipped : trace.skipped) {
    const std::string line = Quoted(skipped.name) + " is skipped: " + skipped.reason + "\n";
    (skipped.may_hold_values ? unread : mistakes) +=
        (skipped.may_hold_values ? "  " : "note: ") + line;
  }
  for (uint32_t process = 0; process < trace.processes.size(); ++process) {
    if (!trace.processes[process].whole()) cuts += WhereItWasCut(trace, process);
    for (const Note& note : trace.processes[process].notes) {
      if (note.kind == Note::Kind::kMisuse) {
        mistakes += "note: a mistake in the marks: " + Printable(note.message) + "\n";
      }
    }
  }
  const char* fault = cuts.empty() ? "partly read" : "cut short";
  cuts += unread;
  Print(fmt::format("{}  {}\n{}  {} and {}; {}\n{}",
                    cuts.empty() ? style.Good("whole") : style.Doubtful(fault), Printable(path),
                    cuts, Counted(trace.calls().size(), "call"),
                    Counted(trace.captures().size(), "field"), proof, mistakes));
  return cuts.empty() ? kSuccess : kFinding;
}

}  // namespace

Action DefineVerify(Command& command) {
  const auto path = std::make_shared<std::string>();
  command.Describe("Read every byte of a trace, and say whether it is whole",
                   "  stagescope verify run.trace\n\n"
                   "Exit status: 0 whole; 1 cut short or damaged; 2 not a trace.");
  command.Argument("TRACE", *path, "A trace, a Serialbox archive, or a file of arrays");
  return [path] {
    const Style style = Style::ForOutput();
    try {
      return Verify(*path, style);
    } catch (const DamageError& damage) {
      Print(fmt::format("{}  {}\n  {}\n", style.Bad("damaged"), Printable(*path), damage.what()));
      return kFinding;
    }
  };
}

}  // namespace stagescope
