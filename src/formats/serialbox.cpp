#include "formats/serialbox.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "formats/hdf_module.hpp"
#include "serialbox/records.hpp"

namespace stagescope {
namespace {

// A capture's locator is the number of its record.
class RecordStore : public ArrayStore {
 public:
  struct Source {
    std::string name;
    std::string path;
    serialbox::Field field;
    std::optional<std::string> algorithm;  // None for the NetCDF back end.
  };
  std::vector<Source> sources;  // One for each field.

  // Savepoints share a record that did not change.
  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    const auto& [name, path, field, algorithm] = sources[capture.field];
    return {{.hash = {algorithm ? field.records[capture.locator].offset : capture.locator,
                      capture.field}}};
  }

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override {
    const auto& [name, path, field, algorithm] = sources[capture.field];
    if (algorithm) return OpenRecord(files_, path, field, field.records[capture.locator]);
    const FieldInfo& info = trace.fields()[capture.field];
    for (const Variable& variable : LoadHdfModule(path).read_netcdf(path).variables) {
      const Shape& shape = variable.field.shape;
      if (variable.field.name == name && variable.field.type == info.type && !shape.empty() &&
          capture.locator < static_cast<uint64_t>(shape[0]) &&
          CellCount({shape.begin() + 1, shape.end()}) == info.cells()) {
        return ReaderFrom(variable.open(), capture.locator * info.bytes());
      }
    }
    throw DamageError(
        Quoted(path) +
        " lacks a record that its index lists. Restore it, or write the archive again");
  }

  std::string Verify(const Trace& trace, Progress& progress) const override {
    std::set<Hash> seen;
    std::vector<const Capture*> records;
    for (const Capture& capture : trace.captures()) {
      if (!seen.insert(Describe(capture).summary.hash).second) continue;
      records.push_back(&capture);
      progress.Expect(trace.fields()[capture.field].bytes());
    }
    std::atomic<size_t> unchecked = 0;
    ParallelFor(records.size(), [&](size_t i) {
      const Capture& capture = *records[i];
      const auto& [name, path, field, algorithm] = sources[capture.field];
      if (!algorithm)
        View(trace, capture).Stream(Order::kRowMajor, [](std::span<const std::byte>) {});
      unchecked += !algorithm ||
                   !VerifyRecord(files_, path, field, field.records[capture.locator], *algorithm);
      progress.Advance(trace.fields()[capture.field].bytes());
    });
    if (unchecked == 0) return "every record matches its checksum";
    return "every record has its full length; " + std::to_string(unchecked) + " of " +
           std::to_string(records.size()) + " have no checksum that can be checked";
  }

 private:
  mutable FileCache files_;
};

// Turns the savepoints of a run's archives into calls.
class CallBuilder {
 public:
  CallBuilder(Trace& trace, RecordStore& store) : trace_(trace), store_(store) {}

  void AddArchive(const serialbox::Location& location, uint32_t rank) {
    serialbox::Index index = ReadIndex(location);
    const bool is_binary = index.back_end == "Binary";
    trace_.format = "Serialbox " + std::to_string(index.version / 100) + "." +
                    std::to_string(index.version / 10 % 10) + " archive";
    Process& process = trace_.processes.emplace_back();
    process.origin.rank = rank;
    process.meta = Untyped(index.meta);
    if (index.is_unfinished) {
      process.ending = Ending::kCutShort;
      process.cut_reason =
          "the writer of " + Quoted(location.prefix) + " was killed or is still running";
    }
    std::map<std::string, uint32_t> fields;
    for (auto& [name, field] : index.fields) {
      const auto own = field.meta.find(kOwnNameKey);
      fields[name] =
          trace_.AddField(field.Info(own == field.meta.end() ? name : MetaText(own->second.value)));
      if (!is_binary) trace_.EditField(fields[name]).order = Order::kRowMajor;
      store_.sources.push_back({name, location.Data(name, is_binary ? ".dat" : ".nc"),
                                std::move(field),
                                is_binary ? std::optional(index.hash_algorithm) : std::nullopt});
    }
    calls_made_.clear();
    awaiting_outputs_.clear();
    for (const auto& [name, meta, records] : index.savepoints) {
      const auto [call, side] = CallOf(name, Untyped(meta));
      for (const auto& [field_name, record] : records) {
        trace_.AddCapture(
            {.call = call, .field = fields[field_name], .side = side, .locator = record});
      }
    }
  }

 private:
  std::pair<CallId, Side> CallOf(const std::string& name, std::vector<MetaItem> meta) {
    const MetaValue* stage = FindMeta(meta, "stage_name");
    const bool is_input = name.ends_with("__in");
    if (stage == nullptr || !(is_input || name.ends_with("__out"))) {
      return {AddCall(name, meta), Side::kOutput};
    }
    const MetaValue* own = FindMeta(meta, kOwnNameKey);
    const std::string path =
        own != nullptr ? MetaText(*own) : name.substr(0, name.rfind("__")) + "/" + MetaText(*stage);
    const std::string identity = path + "\n" + DescribeMeta(meta);
    // A stage's id is its position, which one more stage in a port would shift.
    std::erase_if(meta, [](const MetaItem& item) {
      return item.key == "stage_name" || item.key == "stage_id" || item.key == kOwnNameKey;
    });
    if (is_input) {
      return {awaiting_outputs_[identity] = AddCall(path, meta), Side::kInput};
    }
    const auto entered = awaiting_outputs_.extract(identity);
    return {entered ? entered.mapped() : AddCall(path, meta), Side::kOutput};
  }

  CallId AddCall(const std::string& path, std::vector<MetaItem> meta) {
    if (meta.size() > kMaxMetaValues) {
      throw Error("savepoint " + Quoted(path) + " of " + Quoted(trace_.path) +
                  " is over the limit of " + std::to_string(kMaxMetaValues) + " meta values");
    }
    const uint32_t stage = trace_.AddStage(path);
    // A stage that has had its inputs and not its outputs holds those whose paths continue its own.
    const std::string around = path.substr(0, path.rfind('/')) + "\n";
    const auto open = awaiting_outputs_.lower_bound(around);
    const bool is_inside = path.find('/') != std::string::npos && open != awaiting_outputs_.end() &&
                           open->first.starts_with(around);
    return trace_.AddCall({.stage = stage,
                           .parent = is_inside ? open->second : kNone,
                           .process = static_cast<uint32_t>(trace_.processes.size() - 1),
                           .number = calls_made_[stage]++},
                          {.meta = std::move(meta)});
  }

  Trace& trace_;
  RecordStore& store_;
  std::map<uint32_t, uint64_t> calls_made_;
  std::map<std::string, CallId> awaiting_outputs_;
};

using Ranks = std::map<uint32_t, std::string>;

std::map<std::string, Ranks> GroupIntoRuns(const std::vector<std::string>& prefixes) {
  constexpr std::string_view kRank = "_rank";
  std::map<std::string, Ranks> runs;
  for (const std::string& prefix : prefixes) {
    const size_t mark = prefix.rfind(kRank);
    const std::string run = prefix.substr(0, mark);
    const auto rank = mark == std::string::npos
                          ? std::nullopt
                          : ParseNumber<uint32_t>(prefix.substr(mark + kRank.size()));
    const bool is_rank = rank && !std::ranges::binary_search(prefixes, run) &&
                         runs[run].emplace(*rank, prefix).second;
    if (!is_rank) runs[prefix][0] = prefix;
  }
  return runs;
}

Ranks ChooseRun(const std::string& directory, const std::optional<std::string>& prefix) {
  const std::vector<std::string> prefixes = serialbox::PrefixesIn(directory);
  if (prefix && std::ranges::binary_search(prefixes, *prefix)) return {{0, *prefix}};
  const auto runs = GroupIntoRuns(prefixes);
  if (prefix ? runs.contains(*prefix) : runs.size() == 1) {
    return prefix ? runs.at(*prefix) : runs.begin()->second;
  }
  const std::vector<std::string> names = NamesIn(runs);
  if (prefix) {
    throw Error(Quoted(directory) + " has no Serialbox archive " + Quoted(*prefix) + "; " +
                DescribeNearest(*prefix, names));
  }
  throw Error(Quoted(directory) +
              " holds several Serialbox archives: " + Printable(Join(names, ", ")) +
              ". Pick one as " + ShellWord(directory + ":" + names.back()));
}

}  // namespace

Trace ReadSerialbox(const std::string& path, const std::string& directory,
                    const std::optional<std::string>& prefix) {
  Trace trace;
  trace.path = path;
  trace.pads_shapes = true;
  const auto store = std::make_shared<RecordStore>();
  CallBuilder builder(trace, *store);
  for (const auto& [rank, archive] : ChooseRun(directory, prefix)) {
    builder.AddArchive({directory, archive}, rank);
  }
  trace.store = store;
  return trace;
}

}  // namespace stagescope
