#include "formats/variables.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

constexpr int64_t kMostRecordFields = 50'000'000;

// A field has the number of its variable, and a capture's locator is its record.
class VariableStore : public ArrayStore {
 public:
  explicit VariableStore(std::shared_ptr<const VariableFile> file) : file_(std::move(file)) {}

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return {{.hash = {capture.locator, capture.field}}};
  }

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override {
    return ReaderFrom(file_->variables[capture.field].open(),
                      capture.locator * trace.fields()[capture.field].bytes());
  }

  std::string Verify(const Trace& /*trace*/, Progress& progress) const override {
    for (const Variable& variable : file_->variables) progress.Expect(variable.field.bytes());
    bool has_sums = true;
    for (const Variable& variable : file_->variables) {
      const FieldInfo& field = variable.field;
      has_sums = has_sums && variable.check_sum;
      if (variable.check_sum) variable.check_sum();
      const ArrayView view{variable.open(), field.type, field.shape,
                           DenseStrides(field.shape, field.order)};
      view.Stream(field.order,
                  [&](std::span<const std::byte> bytes) { progress.Advance(bytes.size()); });
    }
    return has_sums ? "every array matches its checksum"
                    : "every array can be read to its end; without checksums, a changed byte would "
                      "not show";
  }

 private:
  std::shared_ptr<const VariableFile> file_;
};

struct Key {
  CallSelector call;
  Side side;
  std::string field;
};

std::optional<Key> ParseKey(const std::string& name) {
  const size_t number = name.find('#');
  const size_t input = name.find("/input/", number);
  const size_t split = std::min(input, name.find("/output/", number));
  if (split == std::string::npos) return std::nullopt;
  try {
    Key key{CallSelector::Parse(name.substr(0, split)),
            split == input ? Side::kInput : Side::kOutput,
            name.substr(name.find('/', split + 1) + 1)};
    if (key.call.number && !key.field.empty()) return key;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// False if the names are not those of captures.
bool AddNamedCalls(Trace& trace) {
  std::map<uint32_t, std::vector<std::pair<uint32_t, Key>>> by_rank;
  for (uint32_t field = 0; field < trace.fields().size(); ++field) {
    auto key = ParseKey(trace.fields()[field].name);
    if (!key) return false;
    uint32_t rank = 0;
    if (auto& conditions = key->call.conditions;
        !conditions.empty() && conditions.back().key == kRankKey) {
      rank = ParseNumber<uint32_t>(conditions.back().value).value_or(0);
      conditions.pop_back();
    }
    by_rank[rank].emplace_back(field, std::move(*key));
  }
  if (by_rank.empty()) return false;
  trace.structure = Structure::kStages;
  trace.processes.clear();
  for (const auto& [rank, keys] : by_rank) {
    trace.processes.emplace_back().origin.rank = rank;
    std::map<std::string, CallId> calls;
    std::map<std::string, CallId> latest;
    for (const auto& [field, key] : keys) {
      const auto [call, is_new] = calls.try_emplace(key.call.Text());
      if (is_new) {
        const std::string& path = key.call.path;
        std::vector<MetaItem> meta;
        for (const auto& [name, text] : key.call.conditions) {
          meta.push_back({name, text});
          if (const auto real = ParseNumber<double>(text)) meta.back().value = *real;
          if (const auto whole = ParseNumber<int64_t>(text)) meta.back().value = *whole;
        }
        const auto parent = latest.find(path.substr(0, path.rfind('/')));
        call->second = trace.AddCall(
            {.stage = trace.AddStage(path),
             .parent = parent == latest.end() || parent->first == path ? kNone : parent->second,
             .process = static_cast<uint32_t>(trace.processes.size() - 1),
             .number = *key.call.number},
            {.meta = meta});
        latest[path] = call->second;
      }
      trace.EditField(field).name = key.field;
      trace.AddCapture({.call = call->second, .field = field, .side = key.side});
    }
  }
  return true;
}

void AddRecords(Trace& trace, const std::vector<std::pair<uint32_t, int64_t>>& lengths) {
  int64_t records = 0;
  int64_t fields = 0;
  for (const auto& [field, length] : lengths) {
    records = std::max(records, length);
    fields += length;
    if (fields > kMostRecordFields) {
      throw Error(Quoted(trace.path) + " is over the limit of 50 million records of variables");
    }
    FieldInfo& info = trace.EditField(field);
    info.shape.erase(info.shape.begin());
    if (!info.axes.empty()) info.axes.erase(info.axes.begin());
  }
  for (int64_t record = 0; record < records; ++record) {
    const auto number = static_cast<uint64_t>(record);
    const CallId call = trace.AddCall({.stage = trace.AddStage("record"), .number = number},
                                      {.meta = {{"record", record}}});
    for (const auto& [field, length] : lengths) {
      if (record < length) trace.AddCapture({.call = call, .field = field, .locator = number});
    }
  }
}

Trace Build(const std::string& path, const std::shared_ptr<const VariableFile>& file,
            bool splits_records) {
  Trace trace;
  trace.path = path;
  trace.format = file->format;
  trace.structure = file->is_one_array ? Structure::kOneArray : Structure::kVariables;
  trace.skipped = file->skipped;
  trace.is_directory = file->is_directory;
  trace.pads_shapes = file->pads_shapes;
  trace.processes.emplace_back().meta = file->attributes;
  trace.store = std::make_shared<VariableStore>(file);
  for (const Variable& variable : file->variables) trace.AddField(variable.field);
  if (!AddNamedCalls(trace)) {
    std::vector<std::pair<uint32_t, int64_t>> lengths;
    for (uint32_t field = 0; field < trace.fields().size(); ++field) {
      if (splits_records && file->variables[field].has_records &&
          trace.fields()[field].shape.front() > 0) {
        lengths.emplace_back(field, trace.fields()[field].shape.front());
        continue;
      }
      if (trace.calls().empty()) trace.AddCall({.stage = trace.AddStage("variables")});
      trace.AddCapture({.field = field});
    }
    AddRecords(trace, lengths);
    if (!lengths.empty()) trace.without_records = [path, file] { return Build(path, file, false); };
  }
  return trace;
}

}  // namespace

std::shared_ptr<const ArrayReader> ReaderFrom(std::shared_ptr<const ArrayReader> whole,
                                              uint64_t start) {
  return ReaderOf([start, whole = std::move(whole)](uint64_t offset, size_t size, Buffer& scratch) {
    return whole->Read(start + offset, size, scratch);
  });
}

void VariableFile::Add(Variable variable) {
  if (const auto fault = variable.field.Fault()) {
    skipped.push_back({variable.field.name.substr(0, kMaxNameBytes), *fault});
    return;
  }
  variables.push_back(std::move(variable));
}

void VariableFile::AddText(const std::string& name, const std::vector<std::string>& lines) {
  std::vector<std::string> trimmed;
  trimmed.reserve(lines.size());
  for (const std::string& line : lines) {
    trimmed.push_back(line.substr(0, line.find_last_not_of(std::string_view(" \0", 2)) + 1));
  }
  std::string text = Join(trimmed, "\n");
  FieldInfo field{
      .name = name, .type = ElementType::kUint8, .shape = {std::ssize(text)}, .is_text = true};
  field.terms.tolerance.emplace();  // No tolerance makes one letter another.
  AddHeld(std::move(field), std::move(text));
}

Trace TraceOfVariables(const std::string& path, VariableFile file) {
  std::set<std::string_view> names;
  for (const Variable& variable : file.variables) {
    if (names.insert(variable.field.name).second || ParseKey(variable.field.name)) continue;
    throw Error(Quoted(path) + " holds two arrays named " + Quoted(variable.field.name) +
                ". Rename or remove one");
  }
  return Build(path, std::make_shared<VariableFile>(std::move(file)), true);
}

std::string CaptureKey(const Trace& trace, CaptureId capture) {
  const CallId call = trace.CallOf(capture);
  CallSelector selector{.path = trace.PathOf(call), .number = trace.calls()[call].number};
  for (const MetaItem& item : trace.InheritedMeta(call))
    selector.conditions.push_back({item.key, MetaText(item.value)});
  if (trace.has_several_ranks())
    selector.conditions.push_back({std::string(kRankKey), std::to_string(trace.RankOf(call))});
  return selector.Text() + "/" + SideName(trace.SideOf(capture)) + "/" +
         trace.FieldOf(capture).name;
}

}  // namespace stagescope
