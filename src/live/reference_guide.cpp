#include "live/reference_guide.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/noise_trace.hpp"
#include "match/join.hpp"
#include "match/mapping.hpp"
#include "trace/directory.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

Trace Mapped(Trace reference, const RecordSettings& settings, const Trace* run) {
  if (settings.map == kNoMapping) return reference;
  return MapReference(std::make_shared<Trace>(std::move(reference)), LoadMapping(settings.map), run,
                      false);
}

Trace ReadRank(const std::string& path, const Trace& run) {
  std::error_code ignored;
  Trace trace =
      std::filesystem::is_directory(path, ignored)
          ? ReadNativeTrace(path, ReadDepth::kEverything, run.processes.front().origin.rank)
          : Trace();
  if (trace.processes.empty() && !IsNativeTrace(path)) {
    throw Error("--against " + Quoted(path) +
                " is not a Stagescope trace. `stagescope run` converts other formats first");
  }
  // The run's fields may yet have a place in the arrays of the other ranks.
  if (trace.processes.empty()) trace.processes.emplace_back().origin.rank_count = 0;
  return trace;
}

std::optional<Trace> ReadEarlierRun(const Trace& run) {
  const char* path = std::getenv(kEarlierRunVariable);
  return path == nullptr ? std::nullopt : std::optional(ReadRank(path, run));
}

}  // namespace

ReferenceGuide::ReferenceGuide(const RecordSettings& settings, const Trace& run, bool judges)
    : settings_(settings),
      run_(run),
      earlier_(ReadEarlierRun(run)),
      reference_(
          Mapped(ReadRank(settings.against, run), settings, earlier_ ? &*earlier_ : nullptr)),
      counterparts_(reference_),
      guesser_(reference_, settings.filter) {
  if (const char* noise = std::getenv(kNoiseVariable); judges)
    noise_ = noise == nullptr ? OpenNoiseOf(reference_) : ReadRank(noise, run);
  if (noise_ && !noise_->RecordedWith(kNoiseOption)) noise_.reset();
  if (noise_) noise_ = Mapped(std::move(*noise_), settings, earlier_ ? &*earlier_ : nullptr);
  if (earlier_) guesser_.LearnFrom(*earlier_);
  const uint32_t ranks = reference_.processes.front().origin.rank_count;
  const uint32_t own = run.processes.front().origin.rank_count;
  // A copy of Serialbox's archives does not say how many ranks there are.
  const bool has_other_ranks =
      ranks != own && (ranks != 1 || ListTrace(reference_.path).processes.back().rank + 1 != own);
  if (has_other_ranks || HasBlocks(reference_)) Join();
}

void ReferenceGuide::Join() {
  const auto source = std::make_shared<Trace>(ReadNativeTrace(settings_.against));
  placed_names_ = PlacedNames(*source);
  const std::vector<std::string> names = source->FieldNames();
  joined_guesser_.emplace(
      joined_.emplace(Mapped(JoinTrace(source, {.placed_names = {names.begin(), names.end()}}),
                             settings_, nullptr)),
      Filter());
}

void ReferenceGuide::Begin(CallId call) { open_[call].partner = guesser_.Pair(run_, call); }

bool ReferenceGuide::IsSplitAlike(const OpenCall& call, const FieldInfo& field) const {
  if (call.partner == kNone || field.placement.blocking) return false;
  return std::ranges::any_of(reference_.CapturesOf(call.partner), [&](CaptureId id) {
    const FieldInfo& other = reference_.FieldOf(id);
    // With several ranks, a reference that declares no places can only be split alike.
    return other.shape == field.shape && (other.placement == field.placement ||
                                          (other.placement.empty() && run_.has_several_ranks()));
  });
}

CaptureId ReferenceGuide::FindNamesake(const Trace& in, CallId call, CaptureId capture) {
  if (call == kNone) return kNone;
  const Capture& own = run_.captures()[capture];
  const std::string& name = run_.FieldOf(capture).name;
  for (const bool exact : {true, false}) {
    for (const CaptureId id : in.CapturesLike(call, name)) {
      const std::string& other = in.FieldOf(id).name;
      // One call may hold several pieces of a joined field.
      if (in.SideOf(id) == own.side && AreOfOneKind(in.FieldOf(id), run_.FieldOf(capture)) &&
          (exact ? other == name : Lowercase(other) == Lowercase(name)) &&
          (joined_ || open_[own.call].taken.insert(id).second)) {
        return id;
      }
    }
  }
  return kNone;
}

CaptureId ReferenceGuide::PartnerOf(CaptureId capture) {
  const FieldInfo& field = run_.FieldOf(capture);
  const CallId id = run_.CallOf(capture);
  OpenCall& call = open_[id];
  const bool is_placed = !field.placement.empty();
  if (!joined_ && is_placed && !std::exchange(has_seen_placement_, true) &&
      !IsSplitAlike(call, field))
    Join();
  if (!joined_) {
    const CaptureId namesake = FindNamesake(reference_, call.partner, capture);
    return namesake == kNone ? kNone : counterparts_.WithAxesOf(namesake, field);
  }
  // A field without a place may be a rank's own, such as a partial sum.
  if (!is_placed && (run_.has_several_ranks() || !placed_names_.contains(field.name))) return kNone;
  if (!call.whole) call.whole = joined_guesser_->FindForPart(run_, id, field.placement.start);
  const CaptureId whole = FindNamesake(*joined_, *call.whole, capture);
  return whole == kNone ? kNone : counterparts_.PartOf(*joined_, whole, run_, capture);
}

}  // namespace stagescope
