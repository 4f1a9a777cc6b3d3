#include "formats/serialbox.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/file_cache.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/serialbox_index.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

class Record : public ArrayReader {
 public:
  Record(std::shared_ptr<const File> file, uint64_t start, uint64_t bytes)
      : file_(std::move(file)), start_(start) {
    if (file_->Size() < start + bytes) ThrowCut(start + bytes);
  }

  const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
    std::byte* out = scratch.Reserve(size);
    if (file_->ReadAt(start_ + offset, {out, size}) != size) ThrowCut(start_ + offset + size);
    return out;
  }

 private:
  [[noreturn]] void ThrowCut(uint64_t needed) const {
    throw DamageError(Quoted(file_->path()) + " is cut short: it has " +
                      std::to_string(file_->Size()) + " bytes, and a record needs " +
                      std::to_string(needed) + ". Restore it, or write the archive again");
  }

  std::shared_ptr<const File> file_;
  uint64_t start_;
};

// A capture's locator is the offset of its record in the field's file.
class RecordStore : public ArrayStore {
 public:
  std::vector<std::string> data_files;  // One for each field.

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override {
    const std::string& path = data_files[capture.field];
    if (!fs::exists(path)) throw DamageError(Quoted(path) + " is missing. Copy the whole archive");
    return std::make_shared<Record>(files_.Open(path), capture.locator,
                                    trace.fields[capture.field].bytes());
  }

  std::string Verify(const Trace& trace, Progress& progress) const override {
    std::map<Hash, const Capture*> records;
    for (const Capture& capture : trace.captures) {
      if (records.emplace(capture.summary.hash, &capture).second) {
        progress.Expect(trace.fields[capture.field].bytes());
      }
    }
    Buffer scratch;
    for (const auto& [identity, capture] : records) {
      const auto record = Open(trace, *capture);
      const uint64_t bytes = trace.fields[capture->field].bytes();
      for (uint64_t offset = 0; offset < bytes; offset += kChunkBytes) {
        const size_t size = std::min<uint64_t>(kChunkBytes, bytes - offset);
        record->Read(offset, size, scratch);
        progress.Advance(size);
      }
    }
    return "every record has its full length; Serialbox's checksums were not checked";
  }

 private:
  mutable FileCache files_;
};

// Turns the savepoints of a run's archives into calls.
class CallBuilder {
 public:
  CallBuilder(Trace& trace, RecordStore& store) : trace_(trace), store_(store) {}

  void AddArchive(const std::string& directory, const std::string& prefix, uint32_t rank) {
    SerialboxIndex index = ReadSerialboxIndex(directory, prefix);
    trace_.format = "Serialbox " + index.version + " archive";
    Process& process = trace_.processes.emplace_back();
    process.origin.rank = rank;
    process.meta = std::move(index.meta);
    std::map<std::string, uint32_t> fields;
    for (auto& [name, field] : index.fields) {
      fields[name] = static_cast<uint32_t>(trace_.fields.size());
      store_.data_files.push_back(fs::path(directory) / (prefix + "_" + name + ".dat"));
      trace_.fields.push_back(std::move(field));
    }
    calls_made_.clear();
    awaiting_outputs_.clear();
    for (Savepoint& savepoint : index.savepoints) {
      const auto [call, side] = CallOf(savepoint);
      for (const Savepoint::Record& record : savepoint.records) {
        const uint32_t field = fields[record.field];
        trace_.captures.push_back({.call = call,
                                   .field = field,
                                   .side = side,
                                   .summary = {.hash = {record.offset, field}},
                                   .locator = record.offset});
      }
    }
  }

 private:
  std::pair<CallId, Side> CallOf(Savepoint& savepoint) {
    const std::string& name = savepoint.name;
    const MetaValue* stage = FindMeta(savepoint.meta, "stage_name");
    const bool is_input = name.ends_with("__in");
    if (stage == nullptr || !(is_input || name.ends_with("__out"))) {
      return {AddCall(name, savepoint.meta), Side::kOutput};
    }
    const std::string path = name.substr(0, name.rfind("__")) + "/" + MetaText(*stage);
    const std::string identity = path + "\n" + DescribeMeta(savepoint.meta);
    // A stage's id is its position, which one more stage in a port would shift.
    std::erase_if(savepoint.meta, [](const MetaItem& item) {
      return item.key == "stage_name" || item.key == "stage_id";
    });
    if (is_input) {
      return {awaiting_outputs_[identity] = AddCall(path, savepoint.meta), Side::kInput};
    }
    const auto entered = awaiting_outputs_.extract(identity);
    return {entered ? entered.mapped() : AddCall(path, savepoint.meta), Side::kOutput};
  }

  CallId AddCall(const std::string& path, std::vector<MetaItem> meta) {
    if (meta.size() > kMaxMetaValues) {
      throw Error("savepoint " + Quoted(path) + " of " + Quoted(trace_.path) +
                  " is over the limit of " + std::to_string(kMaxMetaValues) + " meta values");
    }
    const auto [stage, is_new] = stages_.try_emplace(path, trace_.stages.size());
    if (is_new) trace_.stages.push_back(path);
    return trace_.AddCall({.stage = stage->second,
                           .process = static_cast<uint32_t>(trace_.processes.size() - 1),
                           .number = calls_made_[stage->second]++},
                          meta);
  }

  Trace& trace_;
  RecordStore& store_;
  std::map<std::string, uint32_t> stages_;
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
  const std::vector<std::string> prefixes = SerialboxPrefixes(directory);
  if (prefix && std::ranges::binary_search(prefixes, *prefix)) return {{0, *prefix}};
  const auto runs = GroupIntoRuns(prefixes);
  if (prefix ? runs.contains(*prefix) : runs.size() == 1) {
    return prefix ? runs.at(*prefix) : runs.begin()->second;
  }
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const auto& [name, ranks] : runs) names.push_back(name);
  if (prefix) {
    throw Error(Quoted(directory) + " has no Serialbox archive " + Quoted(*prefix) + "; " +
                DescribeNearest(*prefix, names));
  }
  throw Error(Quoted(directory) +
              " holds several Serialbox archives: " + Printable(Join(names, ", ")) +
              ". Pick one as " + ShellWord(directory + ":" + names.back()));
}

}  // namespace

std::vector<std::string> SerialboxPrefixes(const std::string& directory) {
  constexpr std::string_view kIndex = "MetaData-";
  std::set<std::string> prefixes;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    if (entry.path().extension() != ".json" || !entry.is_regular_file(ignored)) continue;
    const std::string stem = entry.path().stem();
    if (stem.starts_with(kIndex)) {
      prefixes.insert(stem.substr(kIndex.size()));
    } else if (IsOldSerialboxIndex(entry.path())) {
      prefixes.insert(stem);
    }
  }
  return {prefixes.begin(), prefixes.end()};
}

Trace ReadSerialbox(const std::string& path, const std::string& directory,
                    const std::optional<std::string>& prefix) {
  Trace trace;
  trace.path = path;
  trace.pads_shapes = true;
  const auto store = std::make_shared<RecordStore>();
  CallBuilder builder(trace, *store);
  for (const auto& [rank, archive] : ChooseRun(directory, prefix)) {
    builder.AddArchive(directory, archive, rank);
  }
  trace.store = store;
  trace.Finish();
  return trace;
}

}  // namespace stagescope
