#include "ledger/ledger.hpp"

#include <algorithm>

namespace stagescope {
namespace {

// By process: the innermost open call, which is where it died, or else the last that it made.
std::vector<CallId> LastCalls(const Trace& trace) {
  std::vector<CallId> last(trace.processes.size(), kNone);
  const auto is_open = [&](CallId id) { return trace.calls()[id].status == CallStatus::kOpen; };
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    CallId& call = last[trace.calls()[id].process];
    if (call == kNone || is_open(id) || !is_open(call)) call = id;
  }
  return last;
}

}  // namespace

Ledger::Ledger(const Trace* reference, const Trace& run, const Filter& filter)
    : books_{{{&run}, {reference}}} {
  for (const bool in_reference : {false, true}) {
    auto& [trace, calls, captures] = books_[in_reference];
    if (trace == nullptr) continue;
    calls.resize(trace->calls().size());
    captures.resize(trace->captures().size());
    AddFaultsOf(in_reference, filter);
  }
}

void Ledger::AddFaultsOf(bool in_reference, const Filter& filter) {
  using enum Gap::Kind;
  const Trace& trace = *books_[in_reference].trace;
  const auto add = [&](Gap::Kind kind, std::string detail, CallId call, CallId position) {
    Add({.kind = kind,
         .in_reference = in_reference,
         .call = call,
         .detail = std::move(detail),
         .position = position});
  };
  const std::vector<CallId> last = LastCalls(trace);
  for (uint32_t number = 0; number < last.size(); ++number) {
    const Process& process = trace.processes[number];
    const CallId end = last[number] == kNone ? 0 : last[number];
    if (!process.whole()) add(kCutShort, process.cut_reason, last[number], end);
    for (const Note& note : process.notes) {
      if (note.kind == Note::Kind::kMisuse) add(kMisuse, note.message, kNone, 0);
      if (note.IsFailure() || note.kind == Note::Kind::kUnseen)
        add(kFailure, note.Headline(), kNone, 0);
      if (process.WasHaltedBy(note)) add(kHalted, note.Headline(), kNone, end);
    }
  }
  if (std::string ranks = trace.MissingRanks(filter); !ranks.empty())
    add(kMissingRanks, std::move(ranks), kNone, kNone);
}

void Ledger::JudgeCall(bool in_reference, CallId call, CallId position) {
  const Trace& trace = *books_[in_reference].trace;
  const CallStatus status = trace.calls()[call].status;
  const Ending ending = trace.ProcessOf(call).ending;
  if (status == CallStatus::kEnded || (status == CallStatus::kOpen && ending == Ending::kStopped)) {
    books_[in_reference].calls[call] = Entry::kJudged;
  } else if (status == CallStatus::kFailed || ending == Ending::kFinished) {
    Add({.kind = status == CallStatus::kFailed ? Gap::Kind::kFailedCall : Gap::Kind::kOpenCall,
         .in_reference = in_reference,
         .call = call,
         .position = position});
  }
}

void Ledger::JudgeField(CaptureId reference, CaptureId run, Verdict verdict) {
  worst_ = std::max(worst_, verdict);
  // A pair counts once, in the run's book.
  if (reference != kNone) books_[1].captures[reference] = Entry::kJudged;
  if (verdict != Verdict::kIncomplete) books_[0].captures[run] = Entry::kJudged;
}

void Ledger::LeaveOutCall(bool in_reference, CallId call) {
  Book& book = books_[in_reference];
  book.calls[call] = Entry::kLeftOut;
  for (const CaptureId capture : book.trace->CapturesOf(call)) LeaveOutField(in_reference, capture);
}

void Ledger::LeaveOutField(bool in_reference, CaptureId capture) {
  books_[in_reference].captures[capture] = Entry::kLeftOut;
}

void Ledger::CoverField(bool in_reference, CaptureId capture) {
  books_[in_reference].captures[capture] = Entry::kCovered;
}

void Ledger::Add(Gap gap) {
  const Trace& trace = *books_[gap.in_reference].trace;
  const auto [entry, is_new] = known_.try_emplace(
      {gap.kind, gap.in_reference, gap.call == kNone ? kNone : trace.calls()[gap.call].stage,
       gap.capture == kNone ? gap.name : trace.FieldOf(gap.capture).name, gap.detail},
      gaps_.size());
  if (is_new) {
    gaps_.push_back(std::move(gap));
  } else {
    gaps_[entry->second].count += gap.count;
  }
}

// A gap stands for all that follows from it, such as the fields of a missing call.
void Ledger::RequireReasons() {
  for (const bool in_reference : {false, true}) {
    const auto& [trace, calls, captures] = books_[in_reference];
    const auto first = [](const std::vector<Entry>& entries) {
      const auto found = std::ranges::find(entries, Entry::kNotJudged);
      return found == entries.end() ? kNone : static_cast<uint32_t>(found - entries.begin());
    };
    const CaptureId capture = first(captures);
    const CallId call = capture == kNone ? first(calls) : trace->CallOf(capture);
    if (call != kNone && gaps_.empty()) {
      Add({.kind = Gap::Kind::kUnentered,
           .in_reference = in_reference,
           .call = call,
           .capture = capture});
    }
  }
}

Coverage Ledger::Count() const {
  using Tally = std::array<std::array<uint64_t, 3>, 2>;  // By book and entry.
  std::map<std::string_view, std::map<std::string_view, Tally>> stages;
  for (const size_t side : {0U, 1U}) {
    const auto& [trace, calls, entries] = books_[side];
    std::unordered_map<uint64_t, Tally*> known;
    for (CaptureId id = 0; id < entries.size(); ++id) {
      const Capture& capture = trace->captures()[id];
      if (capture.side != Side::kOutput || entries[id] == Entry::kCovered) continue;
      Tally*& tally = known[(uint64_t{trace->calls()[capture.call].stage} << 32U) | capture.field];
      if (tally == nullptr) tally = &stages[trace->PathOf(capture.call)][trace->FieldOf(id).name];
      ++(*tally)[side][static_cast<size_t>(entries[id])];
    }
  }
  Coverage coverage{.stages = stages.size()};
  for (const auto& [path, fields] : stages) {
    const Coverage before = coverage;
    for (const auto& [name, tally] : fields) {
      const auto& [run, reference] = tally;
      coverage.not_judged += run[0] + reference[0];
      coverage.judged += run[1];
      coverage.left_out += std::max(run[2], reference[2]);  // A filter takes from both sides.
    }
    coverage.stages_judged +=
        coverage.judged > before.judged && coverage.not_judged == before.not_judged;
  }
  return coverage;
}

Account Ledger::Close(bool needs_output) && {
  const Coverage coverage = Count();
  RequireReasons();
  const bool is_idle = std::ranges::count(books_[0].captures, Entry::kJudged) == 0;
  if (gaps_.empty() && worst_ < Verdict::kIncomplete &&
      (is_idle || (needs_output && coverage.judged == 0)))
    Add({.kind = Gap::Kind::kNoOutput});
  std::ranges::stable_sort(gaps_, {},
                           [](const Gap& gap) { return std::pair(gap.position, gap.kind); });
  const Verdict verdict = gaps_.empty() ? worst_ : std::max(worst_, Verdict::kIncomplete);
  return {verdict, std::move(gaps_), coverage};
}

}  // namespace stagescope
