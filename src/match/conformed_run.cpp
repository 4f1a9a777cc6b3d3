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
    if (trace.SideOf(id) == side && trace.FieldOf(id).found && trace.FieldOf(id).name == name)
      return id;
  }
  return kNone;
}

struct PlacedCells {
  explicit PlacedCells(ExpectedField of) : field(std::move(of)), places(PlacesOf(field.info)) {}

  // Null if the field has no value for that place of its variable.
  [[nodiscard]] const std::byte* At(int64_t place) const {
    auto cell = static_cast<size_t>(place - field.info.found->first);
    if (!field.info.found->whole.empty())
      cell = static_cast<size_t>(std::ranges::lower_bound(places, place) - places.begin());
    return cell < places.size() && places[cell] == place && field.Has(cell) ? field.At(cell)
                                                                            : nullptr;
  }

  ExpectedField field;
  std::vector<int64_t> places;
};

Conformed ConformCapture(const Trace& reference, CaptureId theirs, const Trace& run, CaptureId id) {
  const ExpectedField expected = ReadExpected(reference, theirs);
  const PlacedCells own(ReadExpected(run, id));
  const bool is_by_index = FitOf(expected.info, own.field.info) == Fit::kByIndex;
  const std::vector<int64_t> places = PlacesOf(expected.info);
  const std::vector<int64_t> own_places =
      is_by_index ? PlacesOf(expected.info, own.field.info.order) : places;
  const CaptureId input =
      FoundNamesake(reference, reference.CallOf(theirs), Side::kInput, expected.info.name);
  std::optional<PlacedCells> before;
  return Conform(expected, own.field.info, [&](uint64_t cell) -> const std::byte* {
    if (const std::byte* value = own.At(own_places[cell])) return value;
    if (expected.side == Side::kInput) return expected.At(cell);
    // The reference may only have read it.
    if (!before && input != kNone) before.emplace(ReadExpected(reference, input));
    const std::byte* old = before ? before->At(places[cell]) : nullptr;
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

// Whether it has changed cells that the reference has not touched, to anything but zeros.
bool HasFurtherCells(const Trace& reference, CaptureId theirs, const Trace& run, CaptureId id) {
  const PlacedCells expected(ReadExpected(reference, theirs));
  const PlacedCells own(ReadExpected(run, id));
  const bool is_by_index = FitOf(expected.field.info, own.field.info) == Fit::kByIndex;
  const std::vector<int64_t> places =
      is_by_index ? PlacesOf(own.field.info, expected.field.info.order) : own.places;
  const CaptureId input = FoundNamesake(run, run.CallOf(id), Side::kInput, own.field.info.name);
  std::optional<PlacedCells> before;
  for (uint64_t cell = 0; cell < places.size(); ++cell) {
    if (!own.field.Has(cell) || expected.At(places[cell]) != nullptr) continue;
    if (!before && input != kNone) before.emplace(ReadExpected(run, input));
    const Value value = Value::Load(own.field.info.type, own.field.At(cell));
    const std::byte* old = before ? before->At(own.places[cell]) : nullptr;
    if (value != (old == nullptr ? Value{value.type} : Value::Load(value.type, old))) return true;
  }
  return false;
}

class Conformer {
 public:
  Conformer(const std::shared_ptr<const Trace>& reference, const std::shared_ptr<const Trace>& run)
      : reference_(*reference),
        run_(*run),
        store_(std::make_shared<ConformedFields>(reference, run)),
        conformed_(TraceOutline(*run)) {}

  std::optional<Trace> Run() && {
    const CallPairing pairing = PairCalls(reference_, run_, Filter());
    for (const std::string& stage : run_.stages()) conformed_.AddStage(stage);
    for (const FieldInfo& field : run_.fields()) conformed_.AddField(field);
    for (CallId call = 0; call < run_.calls().size(); ++call)
      conformed_.AddCallLike(run_.calls()[call], run_, call);
    for (CaptureId id = 0; id < run_.captures().size(); ++id) {
      Capture capture = run_.captures()[id];
      capture.locator = id;
      const FieldInfo& own = run_.FieldOf(id);
      const CallId partner = own.found ? pairing.run.partner[capture.call] : kNone;
      const CaptureId theirs =
          partner == kNone ? kNone : FoundNamesake(reference_, partner, capture.side, own.name);
      if (theirs == kNone || FitOf(reference_.FieldOf(theirs), own) == Fit::kNot) {
        conformed_.AddCapture(capture);
      } else {
        Add(capture, theirs);
      }
    }
    if (store_->changes.empty()) return std::nullopt;
    conformed_.store = store_;
    return std::move(conformed_);
  }

 private:
  uint32_t NumberOf(FieldInfo field) {
    const auto [known, is_new] = numbers_.try_emplace(Framed(field));
    if (is_new) known->second = conformed_.AddField(std::move(field));
    return known->second;
  }

  void Add(const Capture& original, CaptureId theirs) {
    const auto id = static_cast<CaptureId>(original.locator);
    const FieldInfo& own = run_.FieldOf(id);
    const FieldInfo& expected = reference_.FieldOf(theirs);
    const Summary own_summary = run_.DetailsOf(id).summary;
    Summary summary = reference_.DetailsOf(theirs).summary;
    const bool is_same = own_summary.hash == summary.hash && own.type == expected.type &&
                         FitOf(expected, own) == Fit::kInMemoryOrder &&
                         PlacesOf(own) == PlacesOf(expected);
    const bool is_conformed =
        is_same || (run_.RecordedWith("against") && own.found->first == expected.found->first);
    if (is_conformed && own.shape == expected.shape && own.order == expected.order) {
      conformed_.AddCapture(original);
      return;
    }
    Capture capture = original;
    FieldInfo field = expected;
    field.terms = {};
    capture.has_values = original.has_values && CanConformTo(reference_, theirs);
    if (capture.has_values && !is_same) {
      Conformed cells = ConformCapture(reference_, theirs, run_, id);
      field = std::move(cells.info);
      const auto reader = MemoryReader(reinterpret_cast<const std::byte*>(cells.cells.data()));
      summary = SummaryOf({reader, field.type, field.shape, DenseStrides(field.shape, field.order)},
                          field);
    } else if (!is_same) {
      // The summary is of other cells, so it shows only that the two may differ.
      summary.hash = {own_summary.hash.low, own_summary.hash.high + 1};
    }
    capture.field = NumberOf(std::move(field));
    capture.locator = ConformedFields::kChanged + store_->changes.size();
    store_->changes.push_back({id, theirs, summary});
    conformed_.AddCapture(capture);
    if (is_same || !capture.has_values || capture.side == Side::kInput ||
        !HasFurtherCells(reference_, theirs, run_, id))
      return;
    FieldInfo further = own;
    further.name += kFurtherCells;
    capture = original;
    capture.field = NumberOf(std::move(further));
    conformed_.AddCapture(capture);
  }

  const Trace& reference_;
  const Trace& run_;
  std::shared_ptr<ConformedFields> store_;
  Trace conformed_;
  std::unordered_map<std::string, uint32_t> numbers_;
};

}  // namespace

bool IsWrapped(const Trace& trace) {
  return std::ranges::any_of(trace.fields(),
                             [](const FieldInfo& field) { return field.found.has_value(); });
}

std::optional<Trace> ConformRun(const std::shared_ptr<const Trace>& reference,
                                const std::shared_ptr<const Trace>& run) {
  if (!IsWrapped(*reference) || !IsWrapped(*run)) return std::nullopt;
  return Conformer(reference, run).Run();
}

}  // namespace stagescope
