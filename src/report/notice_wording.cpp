#include <fmt/format.h>

#include "base/text.hpp"
#include "report/account.hpp"
#include "report/style.hpp"

namespace stagescope {
namespace {

// {place} is the notice's field or call, {names} all its names, and {0} to {2} the first of them.
const char* PatternOf(Notice::Kind kind) {
  using enum Notice::Kind;
  switch (kind) {  // clang-format off
    case kEscapedIsolation:
      return "isolation did not reach an input, because the output that was marked is a copy of "
             "it: {place}";
    case kNoSpread:
      return "no twin has measured a field, so the two traces alone judged it: {place}";
    case kHaloDiffers:
      return "the declared halo differs, which fails nothing without --halos: {place}";
    case kOtherBits:
      return "equal in value, but the bits differ (+0 and -0, NaN payloads or fill values): "
             "{place}";
    case kOtherMasks:
      return "the same cells are masked, with another very low number on each side: {place}";
    case kNoFiniteValue: return "no finite value was compared: {place}";
    case kOtherTypes:
      return "the element types differ, so the coarser one sets the precision: {place}";
    case kCancellation:
      return "cancellation explains an error that is large for the field itself: {place}";
    case kAmplified: return "the stage amplifies noise, as its disturbed runs confirm: {place}";
    case kBranchFlipped: return "flip: a branch or a step fell the other way, as it does when last digits are disturbed: {place}";
    case kFlushed: return "subnormal values are zero on one side, which counts as noise: {place}";
    case kNotReproducible:
      return "not reproducible: the same command gave other bits from the same inputs, which "
             "counts as noise: {place}";
    case kNoDeviceTime:
      return "{place} has no device time, and shows the host's: its queue does not profile, it "
             "began before the device was set up, or the device failed or was reset{alike}";
    case kInGraph:
      return "{place} was captured into a graph: not timed on the device and not checked. Put a "
             "stage around the graph's launch{alike}";
    case kOnNoStream:
      return "{place} launches kernels and is on no stream, so unless it waits for them it shows "
             "only the time to enqueue them{alike}";
    case kOpenInProfile:
      return "{place} never ended: it counts until its parent or its process did, and holds the "
             "stages that its thread entered later{alike}";
    case kOutlivesParent:
      return "{place} ended after the stage around it. If the two are tasks that share a thread, "
             "name the parent of each{alike}";
    case kOverdrawn:
      return "{place} took less than the times that were added inside it, so its exclusive time is"
             " 0{alike}";
    case kHoldsLaterStages:
      return "in {trace}, {place} never ended, so the stages after it count as inside it";
    case kPortNotReproducible:
      return "the port is not reproducible, starting at {0}, so no noise was measured on it";
    case kRecorded: return "{0}";
    case kCutShort: return "the trace is cut short: {0}";
    case kMissingRanks: return "the trace lacks {0}";
    case kSeveralClocks:
      return "the timeline places {count} hosts by their own clocks, which nothing has checked. By those they began to record within {time}, so trust it across hosts no finer than that; durations are exact";
    case kClocksDisagree:
      return "by their own clocks, {count} hosts began to record {time} apart and never ran together. The timeline starts them together instead, so it does not show which was ahead; durations are exact";
    case kFreeNoiseRun:
      return "the run was isolated and a noise run was not, so its growing spread may hide errors";
    case kBareCalls:
      return "the calls that only one side has hold no fields; --common leaves them out";
    case kUncommonFields:
      return "--common left out {count} {0}{s} with no partner, such as {others}";
    case kUncommonCalls: return "{count} call{s} of the {0} with no partner left out by --common";
    case kFilteredCalls: return "{count} call{s} of the {0} left out by a filter, the mapping or --stop-after";
    case kRecordedWithFilters:
      return "the run was recorded with filters or --stop-after: what they left out was not seen";
    case kNeedsMapping:
      return "if names or shapes are meant to differ, `stagescope diff REF RUN --suggest-map` writes a mapping";
    case kNeedsOtherPairing:
      return "what only one program has cannot be checked. If the pairs below miss some, add those to that mapping; "
             "if the two are cut into other routines, --common judges what they share, and what they print or write";
    case kPairedDespiteMeta:
      return "the calls of '{0}' pair in order, though their meta values differ: the reference has"
             " {1} and the run {2}";
    case kSkipped: return "not read as arrays in {trace}: {names}";
    case kJoined:
      return "ranks and blocks were joined into global arrays, without their halos and padding";
    case kLastValues: return "the file was compared with the last value of each field in '{0}'";
    case kOtherAttributes: return "attributes differ, which fails nothing: {names}";
    case kAxesByName: return "the axes of {0}{more} were paired by name";
    case kAxesReversed:
      return "the axes of {0}{more} are in reverse order, as between Fortran and C, and were "
             "matched up";
    case kRespelled: return "names that differ only in letter case were paired";
    case kMapped: return "the mapping in '{0}' was applied";
    case kPairedByValues: return "paired by their values and names: {others}. For a mapping to keep, {0}";
    case kCovered:
      return "only the {0} has {count} output{s}, judged by what is computed from them: {others}";
    case kRebased: return "integers that are all one apart were taken for Fortran's indices and C's: {place}";
    case kOnlyReads:
      return "what a routine only prints or writes to a file is in no field, and these have no "
             "other output: {names}";
    case kNotLocated: return "--locate found no statement: {0}";
    case kLocatedAfter:
      return "that statement uses values which only the port has, so the slip may also be at {names}";
    case kLocatedBefore:
      return "the reference never has that statement's value. If that is as it should be, look at the lines that it goes on to: {names}";
    case kIoAgrees: return "what the two programs put out agrees to rounding: {names}";
    case kIoAgreesAnyway:
      return "left to themselves, the two programs put out the same to rounding: {names}. So the error is too small to show there, "
             "or one of the pairs below is wrong";
    case kIoNotCompared: return "what the programs print or write to files was not compared, because {0}";
    case kUnsteadyReference:
      return "the reference is not reproducible: run again with the same inputs, {quoted} gave "
             "other values, which count as noise. Look for threads, random seeds, clocks or other "
             "state that was not recorded";
    case kFailedTwin:
      return "the twin '{0}' {1}, so less noise was measured, and a finding may be noise; see {2}";
    case kUnrecordedState:
      return "the reference depends on state that was not recorded: {quoted} changed in a twin "
             "although no recorded input did. Mark what is read there as inputs, or an error in it"
             " will be blamed there";
    case kKeptIn: return "the traces and what the programs printed are in {0}; `stagescope view {0}` opens this report";
    case kWaitedForLaunches:
      return "--check-device waited around each launch, so the times are too long and nothing "
             "overlaps";
    case kWaitedForFields:
      return "reading fields waited for the streams, so they overlap less than under --level time";
    case kSlowedByWrapping:
      return "wrapped routines ran as their slow, recording copies; --level time gives their own times";
    case kLayersPairedByValues: return "paired by their values: {names}";
    case kLayersWithoutPartner:
      return "{count} layer{s} of the {0} without a partner, judged by what is computed from them: {others}";
    case kWithoutEffect:
      return "not held against the port, since what follows is no better with the reference's values: {names}";
    case kNarrowedState:
      return "the port has {0} in {1}, and the layer magnifies that rounding until it rivals the "
             "result. Keep it in {2}";
    case kIdleRows:
      return "some rows are far off and change no bit of the results, as with padding, so they were "
             "not judged: {names}";
    case kUntouchedAgrees:
      return "watching changes the last digits, as where it turns off a compiled or fused path. The "
             "untouched model's outputs were judged too, and agree; they would have shown an error of {share} of their scale";
    case kUntouchedAsClose:
      return "watching changes the last digits, as where it turns off a compiled or fused path. The "
             "untouched model's outputs were judged too, and are about as close as the watched one's";
    case kOnlyUntouched:
      return "the fault shows only in the untouched model, in a path that watching turns off: compiled, "
             "fused or checkpointed code. With every layer watched the port agrees";
    case kMadeBetweenLayers: return "this layer's own code made it, and hands it to {0}";
    case kReferencesLayer: return "the reference's is {0}";
    case kOtherParameter: return "its parameter {0} differs too{1}";
    case kLoneParameter: return "only the {0} has the parameter {1} here";
    case kWorstPiece: return "indices are global; the worst is {0} of {place}";
    case kStaleHalo:
      return "there, the halo of input {0} is out of date in {count} cell{s}: the exchange before "
             "this call was skipped or incomplete";
    case kOnRanks: return "the bad cells are on {0}";
  }  // clang-format on
  return "";
}

std::string Listed(std::span<const std::string> names, const char* quote) {
  constexpr size_t kMostNamed = 6;
  std::string text;
  for (const std::string& name : names.first(std::min(names.size(), kMostNamed)))
    text += (text.empty() ? "" : ", ") + (quote + Printable(name)) + quote;
  return names.size() > kMostNamed ? fmt::format("{} and {} more", text, names.size() - kMostNamed)
                                   : text;
}

std::string Sentence(const Notice& notice) {
  const auto& [kind, names, count, trace, call, capture, seconds, share] = notice;
  const std::string more = count > 1 ? fmt::format(" and {} more", count - 1) : "";
  std::string place = call == kNone ? "" : trace->SelectorOf(call).Text();
  if (capture != kNone) {
    place = fmt::format("{} {} of {}{}", SideName(trace->SideOf(capture)),
                        Printable(trace->FieldOf(capture).name),
                        trace->SelectorOf(trace->CallOf(capture)).Text(), more);
  }
  const auto name = [&](size_t i) {
    return i < notice.names.size() ? Printable(notice.names[i]) : "";
  };
  return fmt::format(
      fmt::runtime(PatternOf(kind)), name(0), name(1), name(2), fmt::arg("place", place),
      fmt::arg("names", Listed(names, "")), fmt::arg("quoted", Listed(names, "'")),
      fmt::arg("others", Listed(std::span(names).subspan(names.empty() ? 0 : 1), "")),
      fmt::arg("count", count), fmt::arg("share", Brief(share)),
      fmt::arg("time", TimeText(seconds)), fmt::arg("s", count == 1 ? "" : "s"),
      fmt::arg("more", more),
      fmt::arg("alike", count > 1 ? fmt::format(" (and {} more alike)", count - 1) : ""),
      fmt::arg("trace", trace == nullptr ? "" : Quoted(trace->path)));
}

}  // namespace

std::vector<std::string> Sentences(const Notices& notices) {
  std::vector<std::string> sentences(notices.size());
  std::ranges::transform(notices, sentences.begin(), Sentence);
  return sentences;
}

}  // namespace stagescope
