#include "diff/lone_fields.hpp"

#include <map>
#include <unordered_set>

#include "base/text.hpp"
#include "lineage/lineage.hpp"
#include "trace/conform.hpp"

namespace stagescope {
namespace {

class AddressRanges {
 public:
  void Add(uint64_t begin, uint64_t end) {
    for (auto next = begins_.lower_bound(begin); next != begins_.end() && next->second <= end;
         next = begins_.erase(next)) {
      begin = std::min(begin, next->second);
      end = std::max(end, next->first);
    }
    begins_[end] = begin;
  }
  [[nodiscard]] bool Overlaps(uint64_t begin, uint64_t end) const {
    const auto next = begins_.upper_bound(begin);
    return next != begins_.end() && next->second < end;
  }

 private:
  std::map<uint64_t, uint64_t> begins_;  // By their ends.
};

}  // namespace

std::vector<bool> FindCoveredFields(const Trace& trace, const std::vector<bool>& has_partner) {
  std::vector<bool> is_covered(has_partner.size());
  std::vector<bool> matters(trace.calls().size());
  // A number that is returned has no address to follow, but it may be handed on to a judged call.
  std::unordered_set<Hash, HashHasher> judged_numbers;
  const auto is_real_number = [](const FieldInfo& field) {
    return field.cells() == 1 && IsFloating(field.type);
  };
  for (CaptureId id = 0; id < has_partner.size(); ++id) {
    if (has_partner[id] && is_real_number(trace.FieldOf(id)))
      judged_numbers.insert(trace.DetailsOf(id).summary.hash);
  }
  // By process and side: memory that is judged later.
  std::map<uint32_t, std::array<AddressRanges, 2>> needed;
  for (auto id = static_cast<CaptureId>(has_partner.size()); id-- > 0;) {
    const FieldInfo& field = trace.FieldOf(id);
    if (!field.found) continue;
    const CallId call = trace.CallOf(id);
    const bool is_input = trace.SideOf(id) == Side::kInput;
    const uint64_t begin = trace.DetailsOf(id).address;
    const uint64_t end = begin + ReachOf(field);
    auto& [read, written] = needed[trace.calls()[call].process];
    // The outputs of a caller leave out the same further cells.
    const bool is_judged_later =
        begin != 0 && (read.Overlaps(begin, end) ||
                       (written.Overlaps(begin, end) && !field.name.ends_with(kFurtherCells)));
    const Summary summary = trace.DetailsOf(id).summary;
    const bool is_handed_on = begin == 0 && is_real_number(field) &&
                              summary.Max(field.type).Real() != 0 &&
                              judged_numbers.contains(summary.hash);
    const bool is_needed =
        has_partner[id] || (is_input ? matters[call] : is_judged_later || is_handed_on);
    is_covered[id] = !has_partner[id] && (is_input || is_needed || field.found->is_private);
    if (is_needed && !is_input) matters[call] = true;
    if (is_needed && begin != 0) (is_input ? read : written).Add(begin, end);
  }
  return is_covered;
}

std::vector<bool> FindInputsFromLoneRoutines(const Trace& trace, const Trace& other) {
  std::vector<bool> is_lone;  // By stage.
  for (const std::string& path : trace.stages()) {
    const std::string routine = path.ends_with(kOwnCode) ? path.substr(0, path.rfind('/')) : path;
    is_lone.push_back(routine != "main" && std::ranges::count(other.stages(), routine) == 0);
  }
  std::vector<bool> found(trace.captures().size());
  if (std::ranges::count(is_lone, true) == 0) return found;
  Lineage lineage(trace);
  for (CaptureId id = 0; id < found.size(); ++id) {
    const CaptureId writer = lineage.Add(id);
    found[id] = trace.SideOf(id) == Side::kInput && writer != kNone &&
                trace.SideOf(writer) == Side::kOutput &&
                is_lone[trace.calls()[trace.CallOf(writer)].stage];
  }
  return found;
}

std::string OutputKey(const Trace& trace, CaptureId output) {
  return Printable(trace.PathOf(trace.CallOf(output))) + "\t" +
         Printable(trace.FieldOf(output).name);
}

std::string LoneOutputsOf(const Trace& reference, const DiffResult& diff) {
  // A mapping gives captures other names and numbers, and leaves their times.
  std::unordered_set<uint64_t> paired_times;
  for (const FieldResult& field : diff.results)
    paired_times.insert(diff.reference->DetailsOf(field.reference).time_ns);
  std::map<std::string, bool> has_partner;
  for (CaptureId id = 0; id < reference.captures().size(); ++id) {
    if (reference.SideOf(id) == Side::kInput || !IsFloating(reference.FieldOf(id).type)) continue;
    has_partner[OutputKey(reference, id)] |= paired_times.contains(reference.DetailsOf(id).time_ns);
  }
  std::string text;
  for (const auto& [key, is_paired] : has_partner) text += is_paired ? "" : key + "\n";
  return text;
}

void NoteWhatWrappingMisses(const Trace& run, Notices& notices) {
  std::vector<std::array<bool, 2>> has_values(run.stages().size());  // By side.
  for (CaptureId id = 0; id < run.captures().size(); ++id) {
    const FieldInfo& field = run.FieldOf(id);
    if (field.found && field.found->is_rebased)
      CountIn(notices, {Notice::Kind::kRebased, {}, 1, &run, kNone, id});
    if (IsFloating(field.type) ||
        (run.SideOf(id) == Side::kOutput && (field.cells() > 1 || field.name == "result")))
      has_values[run.calls()[run.CallOf(id)].stage][static_cast<size_t>(run.SideOf(id))] = true;
  }
  Notice readers{Notice::Kind::kOnlyReads};
  for (size_t stage = 0; stage < has_values.size(); ++stage) {
    if (has_values[stage][0] && !has_values[stage][1]) readers.names.push_back(run.stages()[stage]);
  }
  if (!readers.names.empty()) notices.push_back(std::move(readers));
}

}  // namespace stagescope
