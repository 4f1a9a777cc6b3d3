#include "diff/noise_trace.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/noise_runs.hpp"
#include "match/pairing.hpp"
#include "trace/copy.hpp"
#include "trace/directory.hpp"
#include "trace/owned_array.hpp"
#include "trace/reader.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope {
namespace {

// Measures a field's noise when it is read. A locator is a capture of the original.
class NoiseStore : public ArrayStore {
 public:
  NoiseStore(const Trace& original, const std::vector<TwinRun>& twins,
             const PortPrecisions& precisions, bool is_of_port, Progress& progress)
      : original_(original), precisions_(precisions), is_of_port_(is_of_port), progress_(progress) {
    for (const TwinRun& run : twins) {
      CallPairing pairing = PairCalls(original, *run.trace, Filter());
      // Out of step, a twin was handed the values of other calls, and its spread means nothing.
      if (!pairing.needed_hindsight || is_of_port)
        twins_.emplace_back(run, std::move(pairing.reference.partner));
    }
  }

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return {.time_ns = original_.DetailsOf(static_cast<CaptureId>(capture.locator)).time_ns};
  }

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& /*trace*/,
                                                        const Capture& capture) const override {
    const auto id = static_cast<CaptureId>(capture.locator);
    const uint64_t cells = original_.FieldOf(id).cells();
    const auto array = std::make_shared<OwnedArray>(cells * sizeof(NoiseCode));
    const std::span codes(reinterpret_cast<NoiseCode*>(array->data()), cells);
    const std::vector<TwinPair> pairs = PairsOf(id);
    if (pairs.empty() || cells == 0) {
      std::ranges::fill(codes, NoiseCode{0});
    } else {
      MeasureNoise(Twinned(id, pairs), codes);
    }
    progress_.Advance(original_.FieldOf(id).bytes());
    return array;
  }

  std::string Verify(const Trace& /*trace*/, Progress& /*progress*/) const override { return {}; }

 private:
  // An input counts only where the code before its call has moved it.
  [[nodiscard]] std::vector<TwinPair> PairsOf(CaptureId id) const {
    std::map<std::pair<bool, uint64_t>, TwinPair> pairs;
    for (const auto& [run, partners] : twins_) {
      const CallId call = partners[original_.CallOf(id)];
      const FieldPair both{&original_, run.trace, id,
                           call == kNone ? kNone : PartnerField(original_, id, *run.trace, call)};
      if (both.run == kNone || !both.HashesCompare() || !both.reference_capture().has_values)
        continue;
      const bool has_moved = !both.SameHash() && both.HasValues();
      if (!has_moved && (original_.SideOf(id) == Side::kInput || !both.SameHash())) continue;
      TwinPair& pair = pairs[{run.twin.rounds(), run.twin.seed}];
      pair.rounds = run.twin.rounds();
      pair.seeks_flips = run.twin.seeks_flips();
      if (has_moved) (pair.first ? pair.second : pair.first) = ArrayView::Of(*run.trace, both.run);
    }
    std::vector<TwinPair> list;
    list.reserve(pairs.size());
    for (auto& [key, pair] : pairs) list.push_back(std::move(pair));
    return list;
  }

  [[nodiscard]] TwinnedField Twinned(CaptureId id, const std::vector<TwinPair>& pairs) const {
    const FieldInfo& field = original_.FieldOf(id);
    TwinnedField twinned{ArrayView::Of(original_, id),
                         field.order,
                         field.fill,
                         precisions_.Of(original_, id),
                         0,
                         false,
                         is_of_port_,
                         pairs};
    for (const CaptureId other : original_.CapturesBeside(id)) {
      const ElementType type = original_.FieldOf(other).type;
      if (!IsFloating(type)) continue;
      twinned.scale = std::max(twinned.scale, original_.DetailsOf(other).summary.Scale(type));
      twinned.has_inputs = twinned.has_inputs || original_.SideOf(other) == Side::kInput;
    }
    return twinned;
  }

  const Trace& original_;
  const PortPrecisions& precisions_;
  bool is_of_port_;
  Progress& progress_;
  std::vector<std::pair<TwinRun, std::vector<CallId>>> twins_;
};

}  // namespace

void WriteNoiseTrace(const Trace& original, const std::vector<TwinRun>& twins,
                     const PortPrecisions& precisions, std::string_view label,
                     const std::string& directory, Progress& progress) {
  Trace noise = original;
  noise.store =
      std::make_shared<NoiseStore>(original, twins, precisions, label == kNoiseOfPort, progress);
  noise.remarks.clear();
  for (Process& process : noise.processes) {
    process.origin.options[std::string(kNoiseOption)] = label;
    process.origin.options.erase("precision");
    if (!precisions.declared().empty()) process.origin.options["precision"] = precisions.declared();
    process.notes.clear();
  }
  for (uint32_t number = 0; number < noise.fields().size(); ++number) {
    FieldInfo& field = noise.EditField(number);
    field.type = kNoiseType;
    field.fill.reset();
    field.strides.clear();
    field.is_text = false;
  }
  for (CaptureId id = 0; id < noise.captures().size(); ++id) {
    Capture& capture = noise.EditCapture(id);
    capture.locator = id;
    capture.has_values = true;
    capture.replaced = false;
    progress.Expect(original.FieldOf(id).bytes());
  }
  WriteTraceCopy(noise, directory, {{"compress", "1"}, {"overwrite", "1"}});
}

std::optional<Trace> OpenNoiseOf(const Trace& reference) {
  if (!reference.events || reference.processes.empty()) return std::nullopt;
  const std::string directory = NoiseDirectoryOf(reference.path);
  if (!std::filesystem::exists(directory)) return std::nullopt;
  const uint32_t rank = reference.processes.front().origin.rank;
  const bool is_one_rank = rank == reference.processes.back().origin.rank;
  Trace noise = ReadNativeTrace(directory, ReadDepth::kEverything,
                                is_one_rank ? std::optional(rank) : std::nullopt);
  if (noise.processes.empty() || !noise.RecordedWith(kNoiseOption) ||
      !std::ranges::all_of(noise.processes, &Process::whole)) {
    throw Error("the noise of the baseline " + Quoted(reference.path) +
                " is not whole. Copy all of it, or make it again with `stagescope baseline`");
  }
  return noise;
}

std::string PrecisionToJudgeIn(const std::string& given, const std::vector<const Trace*>& noise) {
  for (const Trace* trace : noise) {
    const Options& options = trace->processes.front().origin.options;
    if (given.empty() && options.contains(kNoiseOption) && options.contains("precision"))
      return options.at("precision");
  }
  return given;
}

bool IsRepeatOf(const Trace& original, const Trace& twin) {
  const auto hashes = [](const Trace& trace) {
    Hash sum;
    for (CaptureId id = 0; id < trace.captures().size(); ++id)
      sum.low += trace.DetailsOf(id).summary.hash.low;
    return sum;
  };
  return hashes(original) == hashes(twin);
}

std::vector<std::string> StagesThatDifferUnprompted(const Trace& original, const Trace& twin,
                                                    bool is_nudged) {
  const CallPairing pairing = PairCalls(original, twin, Filter());
  std::set<std::string> stages;
  std::vector<bool> prompted(twin.calls().size());
  std::vector<bool> starts_with_input(twin.calls().size());
  for (CaptureId id = 0; id < twin.captures().size(); ++id) {
    const Capture& capture = twin.captures()[id];
    const CallId partner = pairing.run.partner[capture.call];
    const FieldPair pair{&original, &twin,
                         partner == kNone ? kNone : PartnerField(twin, id, original, partner), id};
    const bool differs =
        pair.reference != kNone && !pair.SameHash() && twin.FieldOf(id).halo.empty();
    const bool moves = differs || (is_nudged && IsFloating(twin.FieldOf(id).type));
    const CallId parent = twin.calls()[capture.call].parent;
    if (capture.side == Side::kInput && moves) prompted[capture.call] = true;
    if (capture.previous == kNone) starts_with_input[capture.call] = capture.side == Side::kInput;
    const bool has_inputs = starts_with_input[capture.call];
    if (capture.side == Side::kOutput && differs && !prompted[capture.call] &&
        (has_inputs || parent == kNone || !prompted[parent])) {
      stages.insert(twin.PathOf(capture.call));
    }
    for (CallId call = parent; moves && call != kNone; call = twin.calls()[call].parent)
      prompted[call] = true;
  }
  return {stages.begin(), stages.end()};
}

}  // namespace stagescope
