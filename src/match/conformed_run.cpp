#include "match/conformed_run.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "match/pairing.hpp"
#include "trace/conform.hpp"
#include "trace/owned_array.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

CaptureId FoundNamesake(const Trace& trace, CallId call, Side side, const std::string& name) {
  for (const CaptureId id : trace.CapturesOf(call)) {
    if (trace.SideOf(id) == side && trace.FieldOf(id).found_at && trace.FieldOf(id).name == name)
      return id;
  }
  return kNone;
}

Conformed ConformCapture(const Trace& reference, CaptureId theirs, const Trace& run, CaptureId id) {
  const ExpectedField expected = ReadExpected(reference, theirs);
  ExpectedField own = ReadExpected(run, id);
  if (FitOf(expected.info, own.info.shape, own.info.order) == Fit::kByIndex)
    ArrayView::Of(run, id).CopyTo(reinterpret_cast<std::byte*>(own.cells.data()), expected.info.order);
  const CaptureId input =
      FoundNamesake(reference, reference.CallOf(theirs), Side::kInput, expected.info.name);
  std::optional<ExpectedField> before;
  const auto cell_of = [&](const ExpectedField& field, uint64_t cell) -> const std::byte* {
    // One that lies before the field's first wraps round.
    cell += static_cast<uint64_t>(expected.info.found_at.value_or(0) - field.info.found_at.value_or(0));
    return cell < field.info.cells() && field.Has(cell) ? field.At(cell) : nullptr;
  };
  return Conform(expected, own.info, [&](uint64_t cell) -> const std::byte* {
    if (const std::byte* value = cell_of(own, cell)) return value;
    if (expected.side == Side::kInput) return expected.At(cell);
    // The reference may only have read it.
    if (!before && input != kNone) before = ReadExpected(reference, input);
    const std::byte* old = before ? cell_of(*before, cell) : nullptr;
    const bool is_unchanged =
        old != nullptr && std::memcmp(old, expected.At(cell), SizeOf(expected.info.type)) == 0;
    return is_unchanged ? expected.At(cell) : nullptr;
  });
}

class ConformedFields : public ArrayStore {
 public:
  static constexpr uint64_t kChanged = uint64_t{1} << 63U;
  struct Change {
    CaptureId own;
    CaptureId theirs;
    Summary summary;
  };

  ConformedFields(std::shared_ptr<const Trace> reference, std::shared_ptr<const Trace> run)
      : reference_(std::move(reference)), run_(std::move(run)) {}

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    if (capture.locator < kChanged) return run_->DetailsOf(static_cast<CaptureId>(capture.locator));
    CaptureDetails details = run_->DetailsOf(changes[capture.locator - kChanged].own);
    details.summary = changes[capture.locator - kChanged].summary;
    return details;
  }
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& /*trace*/,
                                                        const Capture& capture) const override {
    if (capture.locator < kChanged)
      return run_->store->Open(*run_, run_->captures()[capture.locator]);
    const Change& change = changes[capture.locator - kChanged];
    const std::string cells = ConformCapture(*reference_, change.theirs, *run_, change.own).cells;
    const auto array = std::make_shared<OwnedArray>(cells.size());
    std::memcpy(array->data(), cells.data(), cells.size());
    return array;
  }
  std::string Verify(const Trace& /*trace*/, Progress& progress) const override {
    return run_->store->Verify(*run_, progress);
  }

  std::vector<Change> changes;

 private:
  std::shared_ptr<const Trace> reference_;
  std::shared_ptr<const Trace> run_;
};

}  // namespace

bool IsWrapped(const Trace& trace) {
  return std::ranges::any_of(trace.fields(), [](const FieldInfo& field) { return field.found_at.has_value(); });
}

std::optional<Trace> ConformRun(const std::shared_ptr<const Trace>& reference,
                                const std::shared_ptr<const Trace>& run) {
  if (!IsWrapped(*reference) || !IsWrapped(*run) || run->RecordedWith("against")) return std::nullopt;
  const CallPairing pairing = PairCalls(*reference, *run, Filter());
  const auto store = std::make_shared<ConformedFields>(reference, run);
  Trace conformed = *run;
  std::unordered_map<std::string, uint32_t> numbers;
  for (CaptureId id = 0; id < run->captures().size(); ++id) {
    Capture& capture = conformed.EditCapture(id);
    capture.locator = id;
    const FieldInfo& own = run->FieldOf(id);
    const CallId partner = pairing.run.partner[capture.call];
    const CaptureId theirs = partner == kNone || !own.found_at
                                 ? kNone
                                 : FoundNamesake(*reference, partner, capture.side, own.name);
    if (theirs == kNone) continue;
    const FieldInfo& expected = reference->FieldOf(theirs);
    const Fit fit = FitOf(expected, own.shape, own.order);
    const bool is_same = own.found_at == expected.found_at && own.cells() == expected.cells() &&
                         fit == Fit::kInMemoryOrder &&
                         run->DetailsOf(id).summary.hash == reference->DetailsOf(theirs).summary.hash;
    if (fit == Fit::kNot || (is_same && own.shape == expected.shape && own.order == expected.order)) continue;
    FieldInfo info = expected;
    Summary summary = is_same ? reference->DetailsOf(theirs).summary : run->DetailsOf(id).summary;
    info.type = own.type;
    info.fill = own.fill;
    info.terms = {};
    if (capture.has_values && CanConformTo(*reference, theirs)) {
      Conformed field = ConformCapture(*reference, theirs, *run, id);
      info = std::move(field.info);
      summary = SummaryOf({MemoryReader(reinterpret_cast<const std::byte*>(field.cells.data())), info.type,
                           info.shape, DenseStrides(info.shape, info.order)}, info);
    } else {
      // Summaries of other cells show only that the two may differ.
      capture.has_values = false;
      if (!is_same && !std::ranges::any_of(summary.special, [](const auto& cells) { return cells.count > 0; })) {
        const Hash hash = summary.hash;
        if (own.type == expected.type) summary = reference->DetailsOf(theirs).summary;
        summary.fill_cells = reference->DetailsOf(theirs).summary.fill_cells;
        summary.hash = {hash.low, hash.high + 1};
      }
    }
    const auto [known, is_new] = numbers.try_emplace(Framed(info));
    if (is_new) known->second = conformed.AddField(std::move(info));
    capture.field = known->second;
    capture.locator = ConformedFields::kChanged + store->changes.size();
    store->changes.push_back({id, theirs, summary});
  }
  if (store->changes.empty()) return std::nullopt;
  conformed.store = store;
  return conformed;
}

}  // namespace stagescope
