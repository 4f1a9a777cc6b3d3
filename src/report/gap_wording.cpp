// The sentences for what could not be compared or judged.
#include <fmt/format.h>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "match/conformed_run.hpp"
#include "report/account.hpp"
#include "report/wording.hpp"
#include "trace/reader.hpp"
#include "trace/specials.hpp"

namespace stagescope {
namespace {

std::string MoreLike(const Gap& gap) {
  return gap.count > 1 ? fmt::format(" (and {} more like it)", Grouped(gap.count - 1)) : "";
}

std::string LimitsOf(const Trace& trace) {
  std::string flags;
  for (const char* name : {"stage", "field", "rank", "calls", "stop-after"}) {
    if (trace.RecordedWith(name)) {
      flags +=
          fmt::format(" --{} {}", name, ShellWord(trace.processes.front().origin.options.at(name)));
    }
  }
  return flags;
}

bool NeedsTwins(const DiffResult& diff, uint32_t result) {
  const FieldResult& field = diff.results[result];
  return !IsOfFiles(diff) && !field.has_noise &&
         (field.ruling.reason == Reason::kCannotTell ||
          field.ruling.reason == Reason::kBranchFlipped);
}

// How a parallel job was launched is not recorded.
std::string CommandText(const Trace& trace, bool is_shown) {
  const std::vector<std::string> words = CommandOf(trace.processes.front());
  if (!is_shown || words.empty() || trace.has_several_ranks() || trace.joined) return "'COMMAND'";
  return ShellWord(Join(Transformed(words, ShellWord), " "));
}

std::string UnjudgedText(const DiffResult& diff, uint32_t result) {
  const FieldResult& field = diff.results[result];
  const std::string size =
      Brief(field.ruling.scale > 0 ? field.error / field.ruling.scale : field.error);
  switch (field.ruling.reason) {
    case Reason::kSummariesOnly:
      return "its hashes differ, and only summaries were kept";
    case Reason::kBranchFlipped:
      return field.has_noise ? "so many of its cells flip on noise that a wrong threshold, or a "
                               "few wrong cells, would look the same"
                             : "its inputs have near ties, so a branch may have flipped on noise";
    case Reason::kFewDigits:
      return "it differs in its last digit, and has too few to tell rounding from a fault. Print "
             "more, or give a tolerance";
    case Reason::kNoInterior:
      return "it differs, and its halo leaves it no interior";
    case Reason::kCannotTell:
      return "it is off by " + size +
             " of its scale, and two traces cannot tell whether that is noise; " +
             (IsOfFiles(diff) ? "a tolerance would judge it" : "`check` can");
    case Reason::kHiddenHistory:
      return "it is off by " + size +
             " of its scale, which may be noise from what the filters leave out";
    default:
      return "it is off by " + size +
             " of its scale, which may be noise that rivals its signal; a tolerance for this field "
             "would judge it";
  }
}

}  // namespace

std::string ExplainGap(const Trace& trace, const std::string& own, const Gap& gap) {
  const std::string call = gap.call == kNone ? "" : CallText(trace, gap.call);
  const std::string field = gap.capture == kNone
                                ? ""
                                : fmt::format("{} {} of {}", SideName(trace.SideOf(gap.capture)),
                                              Printable(trace.FieldOf(gap.capture).name), call);
  const std::string more = MoreLike(gap);
  switch (gap.kind) {
    case Gap::Kind::kCutShort:
      if (gap.call == kNone) {
        return fmt::format("{} is cut short before its first call: {}", own, gap.detail);
      }
      return fmt::format("{} is cut short {} {}: {}{}", own,
                         trace.calls()[gap.call].status == CallStatus::kOpen ? "inside" : "after",
                         call, gap.detail, more);
    case Gap::Kind::kMisuse:
      return fmt::format("{} has a mistake in its marks: {}{}", own, Printable(gap.detail), more);
    case Gap::Kind::kFailure:
      return fmt::format("in {}, {}{}", own, Printable(gap.detail), more);
    case Gap::Kind::kHalted:
      return fmt::format("{} was ended early, at a finding: {}", own, Printable(gap.detail));
    case Gap::Kind::kMissingRanks:
      return fmt::format("in {}, there is no file of {}", own, gap.detail);
    case Gap::Kind::kUnread:
      return fmt::format("in {}, {} is skipped: {}", own, Quoted(gap.name), Printable(gap.detail));
    case Gap::Kind::kOtherFile:
      return fmt::format(
          "in {}, {} is skipped: {}, and the other side does not have the same bytes. --field {} "
          "leaves it out",
          own, Quoted(gap.name), gap.detail, ShellWord("!" + Escaped(gap.name, "*?,")));
    case Gap::Kind::kUnrecorded:
      return fmt::format(
          "{} was recorded with{}, and so lacks what the other side has. Ask for the same here, or "
          "for --common",
          own, LimitsOf(trace));
    case Gap::Kind::kOtherClock:
      return fmt::format(
          "the numbers of {} mean other times on the two sides: {}. --field {} leaves it out",
          Quoted(gap.name), gap.detail, ShellWord("!" + Escaped(gap.name, "*?,")));
    case Gap::Kind::kNanIsFill:
      return fmt::format(
          "{} has {} NaN, and NaN is also its fill value, so they may be faults or missing values. "
          "If they are meant, add --expect {}{}",
          field, gap.detail, ShellWord(ExpectationName(gap.name)), more);
    case Gap::Kind::kIsolated:
      return "the run was isolated, which replaces a NaN before it can go anywhere";
    case Gap::Kind::kPortFailed:
      return fmt::format("the port {}; see {}", gap.detail, Quoted(gap.name));
    case Gap::Kind::kPrintsOther:
      return fmt::format(
          "the reference prints {}, and the port {}. No field shows why; if that number may "
          "differ, add --ignore-io",
          Quoted(gap.name),
          gap.detail.empty() ? "lacks a number of that line" : Quoted(gap.detail));
    case Gap::Kind::kWritesOther:
      return fmt::format(
          "{} differ by more than rounding, {}. No field shows why; if they may differ, add "
          "--ignore-io",
          PrintableLines(gap.name), PrintableLines(gap.detail));
    case Gap::Kind::kWritesUnlike:
      return fmt::format("{} do not pair: {}. If that is meant, add --ignore-io",
                         PrintableLines(gap.name), PrintableLines(gap.detail));
    case Gap::Kind::kOpenCall:
      return fmt::format("{} never ended in {}{}", call, own, more);
    case Gap::Kind::kUnalignedCall:
      return fmt::format(
          "{} is not judged: one side has so many more calls of its stage that the alignment gave "
          "up. Give them a meta value, such as the step{}",
          call, more);
    case Gap::Kind::kNoOutput:
      if (trace.joined && trace.processes.front().ending == Ending::kStopped)
        return own + " was stopped before any output had the pieces of all ranks. Stop it later";
      if (IsWrapped(trace)) return "no output was compared: no two routines of the programs pair";
      return "no output was compared. Mark the outputs of the stages, under the same names on both "
             "sides";
    case Gap::Kind::kUnjudgedField:
    case Gap::Kind::kUnentered:
      return fmt::format("{} is not judged", field.empty() ? call : field);
    case Gap::Kind::kMissingCall:
      return fmt::format("{} is only in {}{}", call, own, more);
    case Gap::Kind::kMissingField:
      return fmt::format("{} is only in {}{}", field, own, more);
    case Gap::Kind::kFailedCall:
      return fmt::format("{} failed in {}, so its outputs were not read{}", call, own, more);
    case Gap::Kind::kAmbiguousCall:
      return fmt::format(
          "{} is not judged: its stage ran on several threads or processes, and no meta "
          "value tells the calls apart{}",
          call, more);
  }
  return {};
}

std::string ExplainGap(const DiffResult& diff, const Gap& gap) {
  std::string text = gap.in_reference ? ExplainGap(*diff.reference, "the reference", gap)
                                      : ExplainGap(*diff.run, "the run", gap);
  if (gap.result == kNone) return text;
  return text + ": " + UnjudgedText(diff, gap.result) + MoreLike(gap);
}

std::string NextCommand(const DiffResult& diff, const Gap& gap, bool shows_commands) {
  if (gap.result != kNone && NeedsTwins(diff, gap.result)) {
    return fmt::format(
        "stagescope check --reference {} --port {}{}", CommandText(*diff.reference, shows_commands),
        CommandText(*diff.run, shows_commands),
        diff.options.precision.empty() ? "" : " --precision " + diff.options.precision);
  }
  const Trace& trace = gap.in_reference ? *diff.reference : *diff.run;
  if (gap.call == kNone || trace.joined || IsOfFiles(diff))
    return "stagescope show " + ShellWord(trace.path);
  return ShowCommand(trace, gap.call);
}

}  // namespace stagescope
