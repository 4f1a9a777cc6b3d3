#include "diff/notices.hpp"

#include <algorithm>
#include <set>

#include <cstring>
#include "diff/noise_runs.hpp"

namespace stagescope {
namespace {

// Whether the call had these very values as an input, in the same place or under the same name.
bool IsLeftUnchanged(const Trace& trace, CaptureId output) {
  const CaptureDetails after = trace.DetailsOf(output);
  return std::ranges::any_of(
      trace.CapturesLike(trace.CallOf(output), trace.FieldOf(output).name, after.address),
      [&](CaptureId id) {
        if (trace.SideOf(id) != Side::kInput) return false;
        const CaptureDetails before = trace.DetailsOf(id);
        return (trace.FieldOf(id).name == trace.FieldOf(output).name ||
                (after.address != 0 && before.address == after.address)) &&
               before.summary.hash == after.summary.hash;
      });
}

bool IsConstant(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);

  if (trace.captures()[capture].has_summary) {
    const Summary summary = trace.DetailsOf(capture).summary;
    return summary.min_bits == summary.max_bits && summary.OrdinaryCells(field) == field.cells();
  }
  // The first few cells mostly settle it.
  const ArrayView view = ArrayView::Of(trace, capture);
  const size_t size = SizeOf(field.type);
  Buffer buffer;
  for (uint64_t first = 0, end = 0; end < view.cells(); first = end - 1) {
    end = std::min(first + std::clamp<uint64_t>(first, 16, kChunkBytes), view.cells());
    std::byte* cells = buffer.Reserve((end - first) * size);
    view.CopyRange(view.natural_order(), first, end, cells);
    if (std::memcmp(cells, cells + size, (end - first - 1) * size) != 0) return false;
  }
  return true;
}

std::optional<Untested::Reason> WhyUntested(const FieldPair& pair, const ErrorStats& stats) {
  if (stats.compared == 0) return Untested::Reason::kNotFinite;
  // Equal integers are not measured.
  const bool is_measured = pair.precision().epsilon > 0;
  if (is_measured && stats.reference_scale == 0 && stats.run_scale == 0)
    return Untested::Reason::kZero;
  const auto on_both_sides = [&](auto holds) {
    return holds(*pair.run_trace, pair.run) && holds(*pair.reference_trace, pair.reference);
  };
  if (on_both_sides(IsLeftUnchanged)) return Untested::Reason::kUnchanged;
  if (!on_both_sides(IsConstant)) return std::nullopt;
  if (!is_measured && SummaryOf(*pair.run_trace, pair.run).min_bits == 0)
    return Untested::Reason::kZero;
  return stats.compared > 1 ? std::optional(Untested::Reason::kConstant) : std::nullopt;
}

void NoteWeakIsolation(const DiffResult& result, Notices& notices) {
  std::set<std::string> said;
  for (const Trace* trace : {result.run, result.reference}) {
    for (const Process& process : trace->processes) {
      for (const Note& note : process.notes) {
        const bool counts = note.kind == Note::Kind::kRemark ||
                            (note.kind == Note::Kind::kUnwritable && trace == result.run);
        if (counts && said.insert(note.subject).second)
          notices.push_back({Notice::Kind::kRecorded, {note.message}});
      }
    }
  }
  const auto is_free = [](const Trace* twin) {
    return twin->RecordedWith("jitter") && !twin->RecordedWith("isolate");
  };
  if (result.run->RecordedWith("isolate") && std::ranges::any_of(result.options.noise, is_free))
    notices.push_back({Notice::Kind::kFreeNoiseRun});
}

void NoteMissingCalls(const DiffResult& result, Notices& notices) {
  const auto is_missing = [](const Gap& gap) { return gap.kind == Gap::Kind::kMissingCall; };
  if (std::ranges::none_of(result.gaps, is_missing)) return;
  const auto is_bare = [&](const Gap& gap) {
    const Trace& trace = gap.in_reference ? *result.reference : *result.run;
    return is_missing(gap) && !trace.HasCaptures(gap.call) &&
           std::ranges::count(trace.calls(), gap.call, &Call::parent) == 0;
  };
  for (const Trace* trace : {result.run, result.reference}) {
    if (const CallId unended = UnendedParent(*trace); unended != kNone) {
      notices.push_back({.kind = Notice::Kind::kHoldsLaterStages, .trace = trace, .call = unended});
      return;
    }
  }
  if (std::ranges::all_of(result.gaps, is_bare)) notices.push_back({Notice::Kind::kBareCalls});
}

void NoteNeedOfMapping(const DiffResult& result, Notices& notices) {
  const auto has_own_names = [&](bool in_reference) {
    return std::ranges::any_of(result.gaps, [&](const Gap& gap) {
      const Trace& trace = in_reference ? *result.reference : *result.run;
      const Trace& other = in_reference ? *result.run : *result.reference;
      return gap.in_reference == in_reference &&
             (gap.kind == Gap::Kind::kMissingField ||
              (gap.kind == Gap::Kind::kMissingCall &&
               std::ranges::count(other.stages(), trace.PathOf(gap.call)) == 0));
    });
  };
  const auto is_reshaped = [&](const Finding& finding) {
    const FieldPair pair = result.PairOf(finding.result);
    return !pair.ShapesAgree() && pair.reference_field().cells() == pair.run_field().cells();
  };
  if (result.run->path.empty()) return;
  if (std::ranges::any_of(result.findings, is_reshaped) ||
      (has_own_names(true) && has_own_names(false))) {
    notices.push_back({result.options.mapping.paired.empty() ? Notice::Kind::kNeedsMapping
                                                             : Notice::Kind::kNeedsOtherPairing});
  }
}

}  // namespace

CallId UnendedParent(const Trace& trace) {
  const auto found = std::ranges::find_if(trace.calls(), [&](const Call& call) {
    return call.parent != kNone && trace.calls()[call.parent].status == CallStatus::kOpen &&
           trace.ProcessOf(call.parent).ending == Ending::kFinished;
  });
  return found == trace.calls().end() ? kNone : found->parent;
}

FieldSurvey::FieldSurvey(DiffResult& result)
    : result_(result),
      is_repeat_(SameCommand(*result.reference, *result.run) &&
                 !result.run->RecordedWith("jitter") && !result.reference->RecordedWith("jitter")) {
}

void FieldSurvey::Take(uint32_t number, const Comparison& comparison) {
  using enum Notice::Kind;
  const FieldResult& field = result_.results[number];
  const FieldPair pair = result_.PairOf(number);
  const ErrorStats& stats = comparison.interior;
  const bool passed = field.ruling.standing <= Standing::kEquivalent;
  const bool same_type = pair.reference_field().type == pair.run_field().type;
  const auto note_if = [&](bool holds, Notice::Kind kind) {
    if (holds) CountIn(notices_, {.kind = kind, .trace = result_.run, .capture = pair.run});
  };
  const auto passed_as = [&](Reason reason) { return passed && field.ruling.reason == reason; };
  has_compared_ = has_compared_ || stats.compared > 0;
  note_if(field.escaped_isolation, kEscapedIsolation);
  note_if(!result_.options.noise.empty() && !field.has_noise && field.error > 0 &&
              pair.run_capture().side == Side::kOutput,
          kNoSpread);
  note_if(field.halo_differs, kHaloDiffers);
  const bool has_masks = passed && stats.bits_differ && pair.Masks();
  note_if(has_masks, kOtherMasks);
  note_if(passed && field.error == 0 && same_type && stats.bits_differ && !has_masks, kOtherBits);
  note_if(passed && stats.compared == 0 && pair.run_field().cells() > 0, kNoFiniteValue);
  note_if(!same_type, kOtherTypes);
  note_if(passed_as(Reason::kCancellation), kCancellation);
  note_if(passed_as(Reason::kAmplified), kAmplified);
  note_if(passed_as(Reason::kBranchFlipped), kBranchFlipped);
  note_if(passed_as(Reason::kFlushed), kFlushed);
  note_if(is_repeat_ && passed && field.from_equal_inputs && field.error > 0 && same_type,
          kNotReproducible);

  if (pair.run_capture().side == Side::kInput) return;
  const auto [entry, is_first] = outputs_.try_emplace(
      {result_.run->calls()[pair.run_capture().call].stage, pair.run_field().name});
  if (!is_first && !entry->second) return;
  const auto reason = passed ? WhyUntested(pair, stats) : std::nullopt;
  if (!reason) entry->second.reset();
  if (reason && is_first) entry->second = {pair.run, *reason};
}

void FieldSurvey::Finish() {
  std::ranges::sort(notices_, {}, &Notice::kind);
  NoteWeakIsolation(result_, notices_);
  NoteMissingCalls(result_, notices_);
  NoteNeedOfMapping(result_, notices_);
  if (result_.run->IsPartial() && result_.reference->IsPartial())
    notices_.push_back({Notice::Kind::kRecordedWithFilters});
  result_.notices.insert(result_.notices.begin(), notices_.begin(), notices_.end());
  for (const auto& [key, untested] : outputs_) {
    if (untested) result_.coverage.untested.push_back(*untested);
  }
  std::ranges::sort(result_.coverage.untested, {}, &Untested::capture);
}

}  // namespace stagescope
