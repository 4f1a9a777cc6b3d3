#include "serialbox/archive.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "serialbox/checksum.hpp"
#include "serialbox/claims.hpp"
#include "serialbox/index_text.hpp"
#include "serialbox/records.hpp"

namespace stagescope::serialbox {
namespace {

namespace fs = std::filesystem;

std::atomic<bool>& Switch() {
  const char* disabled = std::getenv("SERIALBOX_SERIALIZATION_DISABLED");
  static std::atomic<bool> enabled =
      disabled == nullptr || ParseNumber<int>(disabled).value_or(0) <= 0;
  return enabled;
}

std::string Describe(const Savepoint& savepoint) {
  const std::string meta = DescribeMeta(Untyped(savepoint.meta));
  return "savepoint " + Quoted(savepoint.name) + (meta.empty() ? "" : " (" + meta + ")");
}

Shape WithoutUnitAxes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

void RequireFit(const FieldInfo& field, ElementType type, const Shape& shape) {
  if (field.type == type && WithoutUnitAxes(field.shape) == WithoutUnitAxes(shape)) return;
  throw Error("field " + Quoted(field.name) + " is registered as " +
              std::string(Traits(field.type).name) + IndexText(field.shape) +
              ", and this array is " + std::string(Traits(type).name) + IndexText(shape) +
              ". A name has one type and shape in an archive");
}

}  // namespace

bool IsEnabled() { return Switch(); }
void SetEnabled(bool enabled) { Switch() = enabled; }

Field FieldLike(const std::string& name, ElementType type, const Shape& shape) {
  if (!TypeIdOf(type)) {
    throw Error("field " + Quoted(name) + " is " + std::string(Traits(type).name) +
                "; Serialbox has only bool, int32, int64, float32 and float64. Convert it");
  }
  Field field{type, shape.empty() ? Shape{1} : shape, {}, {}};
  if (CellCount(shape) == 0) field.meta[kEmptyKey] = {kBoolean, true};
  return field;
}

std::shared_ptr<Archive> Archive::Open(Mode mode, Location location, const std::string& back_end) {
  if (back_end != "Binary") {
    throw Error(
        "the back end " + Quoted(back_end) +
        " is not offered; use 'Binary'. `stagescope convert` rewrites a NetCDF archive as one");
  }
  if (location.prefix.find('/') != std::string::npos) {
    throw Error("the prefix " + Quoted(location.prefix) +
                " holds a '/'; put that part into the directory");
  }
  // The program may change its working directory.
  location.directory =
      fs::weakly_canonical(fs::absolute(location.directory.empty() ? "." : location.directory));
  const std::shared_ptr<Archive> archive(new Archive(mode, std::move(location)));
  if (mode == Mode::kRead) {
    archive->Load();
    return archive;
  }
  // Never destroyed, so that it is there for the exit handler.
  static auto& writers = *new std::map<std::string, std::weak_ptr<Archive>>;
  static auto& writers_mutex = *new std::mutex;
  const std::scoped_lock lock(writers_mutex);
  if (writers.empty()) {
    (void)std::atexit([] {
      for (const auto& [path, held] : writers) {
        if (const auto writer = held.lock()) writer->CloseQuietly();
      }
    });
  }
  std::weak_ptr<Archive>& held = writers[archive->location_.Journal()];
  if (const auto earlier = held.lock()) earlier->Close();
  archive->StartWriting();
  held = archive;
  return archive;
}

Archive::~Archive() { CloseQuietly(); }

std::string Archive::Name() const { return Quoted(location_.Path(location_.prefix)); }

void Archive::Load() {
  if (!location_.Exists()) {
    throw Error(Quoted(location_.directory) + " has no Serialbox archive " +
                Quoted(location_.prefix) + "; " +
                DescribeNearest(location_.prefix, PrefixesIn(location_.directory)));
  }
  index_ = ReadIndex(location_);
  if (index_.back_end != "Binary") {
    throw Error(Name() + " is of the NetCDF back end. `stagescope convert` rewrites it as Binary");
  }
  for (size_t i = 0; i < index_.savepoints.size(); ++i) {
    for (const auto& [field, record] : index_.savepoints[i].records) written_[{i, field}] = record;
    try {
      savepoints_.emplace(SavepointLine(index_.savepoints[i]), i);
    } catch (const Error&) {
      // A savepoint with a NaN equals none, so that only reading can go on.
      if (mode_ != Mode::kRead) throw;
    }
  }
}

void Archive::StartWriting() {
  std::error_code error;
  fs::create_directories(location_.directory, error);
  if (error) throw Error("cannot create " + Quoted(location_.directory) + ": " + error.message());
  RequireNoWriter(location_);
  if (!fs::exists(location_.MainIndex()) && !fs::exists(location_.Journal()) &&
      location_.Exists()) {
    throw Error(Name() + " is of version 0.1, which is only read. Choose another prefix");
  }
  if (mode_ == Mode::kWrite) {
    RemoveArchive(location_);
  } else if (location_.Exists()) {
    Load();
    WriteIndex();  // With our key, which tells readers that the journal is the newer.
  }
  const std::string text = JournalText(index_);
  ReplaceFile(location_.Journal(), text);
  File journal = File::OpenForWriting(location_.Journal());
  if (!journal.TryLock()) RequireNoWriter(location_);
  journal_ = std::move(journal);
  journal_size_ = text.size();
  writer_ = getpid();
}

void Archive::RequireWritable() const {
  if (mode_ == Mode::kRead)
    throw Error(Name() + " is open for reading; open it to write or append");
  if (!journal_) throw Error(Name() + " has been closed, or opened for writing once more");
  if (writer_ != getpid())
    throw Error(Name() + " belongs to the parent process; give a child its own prefix");
}

// What a failed write leaves has no line's end, and the next one overwrites it.
void Archive::Log(const std::string& lines) {
  journal_->WriteAt(journal_size_, std::as_bytes(std::span(lines)));
  journal_size_ += lines.size();
}

void Archive::WriteIndex() const {
  const std::string main = MainIndexText(index_, location_.prefix);
  ReplaceFile(location_.RecordIndex(), RecordIndexText(index_));
  ReplaceFile(location_.MainIndex(), main);
}

void Archive::Flush() {
  const std::scoped_lock lock(mutex_);
  RequireWritable();
  WriteIndex();
}

void Archive::Close() {
  if (writer_ != getpid()) return;
  const std::scoped_lock lock(mutex_);
  const std::optional<File> journal = std::exchange(journal_, std::nullopt);
  if (!journal) return;
  data_files_.clear();
  WriteIndex();
  if (unlink(journal->path().c_str()) != 0) throw Error(SystemFailure("remove", journal->path()));
}

void Archive::CloseQuietly() noexcept {
  try {
    Close();
  } catch (const std::exception& error) {
    // An archive that has been deleted needs no index.
    if (access(location_.Journal().c_str(), F_OK) != 0) return;
    (void)std::fprintf(stderr,
                       "stagescope: %s. Stagescope can read the archive, but Serialbox cannot\n",
                       error.what());
  }
}

const Field& Archive::Known(const std::string& name) const {
  if (const auto found = index_.fields.find(name); found != index_.fields.end())
    return found->second;
  throw Error(Name() + " has no field " + Quoted(name) + "; " +
              DescribeNearest(name, NamesIn(index_.fields)));
}

std::optional<Field> Archive::FindField(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return index_.fields.contains(name) ? std::optional(RequireField(name)) : std::nullopt;
}

Field Archive::RequireField(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const Field& field = Known(name);
  return {field.type, field.dims, field.meta, {}};
}

std::optional<size_t> Archive::Find(const Savepoint& savepoint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = savepoints_.find(SavepointLine(savepoint));
  return found == savepoints_.end() ? std::nullopt : std::optional(found->second);
}

void Archive::SetMeta(MetaMap meta) {
  const std::scoped_lock lock(mutex_);
  if (mode_ != Mode::kRead) {
    RequireWritable();
    Log(MetaLine(meta));
  }
  index_.meta = std::move(meta);
}

bool Archive::Register(const std::string& name, Field field) {
  const std::scoped_lock lock(mutex_);
  if (const auto fault = FieldFault(name, field)) {
    throw Error("field " + Quoted(name) + " cannot be in an archive: " + *fault);
  }
  if (const auto known = index_.fields.find(name); known != index_.fields.end()) {
    RequireFit(known->second.Info(name), field.type, field.Info(name).shape);
    return false;
  }
  // Serialbox's directives register fields whatever the mode.
  if (mode_ != Mode::kRead) {
    RequireWritable();
    Log(FieldLine(name, field));
  }
  index_.fields[name] = std::move(field);
  return true;
}

void Archive::SetFieldMeta(const std::string& name, MetaMap meta) {
  const std::scoped_lock lock(mutex_);
  Field changed = RequireField(name);
  if (const auto empty = changed.meta.find(kEmptyKey); empty != changed.meta.end())
    meta.insert(*empty);
  changed.meta = std::move(meta);
  if (mode_ != Mode::kRead) {
    RequireWritable();
    Log(FieldLine(name, changed));
  }
  index_.fields[name].meta = std::move(changed.meta);
}

size_t Archive::Add(const Savepoint& savepoint) {
  std::string line = SavepointLine(savepoint);
  if (const auto found = savepoints_.find(line); found != savepoints_.end()) return found->second;
  Log(line);
  index_.savepoints.push_back({savepoint.name, savepoint.meta, {}});
  return savepoints_[std::move(line)] = index_.savepoints.size() - 1;
}

bool Archive::Register(const Savepoint& savepoint) {
  const std::scoped_lock lock(mutex_);
  RequireWritable();
  const size_t count = index_.savepoints.size();
  return Add(savepoint) == count;
}

Archive::DataFile& Archive::DataFileOf(const std::string& name, const Field& field) {
  if (const auto found = data_files_.find(name); found != data_files_.end()) return found->second;
  if (field.records.empty()) ClaimDataFile(location_, name);
  DataFile file;
  for (uint64_t i = 0; i < field.records.size(); ++i) {
    file.size = std::max(file.size, field.records[i].offset + field.RecordBytes());
    file.by_checksum.emplace(field.records[i].checksum, i);
  }
  // Writing beyond the end of a file that was cut would fill the lost records with zeros.
  if (file.size > 0)
    OpenRecord(files_, location_.Data(name), field, {file.size - field.RecordBytes(), {}});
  return data_files_[name] = std::move(file);
}

uint64_t Archive::Store(const std::string& name, Field& field, const Array& array) {
  const auto cell_bytes = static_cast<int64_t>(SizeOf(array.type));
  std::span<const std::byte> bytes(array.data, field.RecordBytes());
  if (CellCount(array.shape) == 0 ||
      !IsDense(array.shape, array.strides, Order::kColumnMajor, cell_bytes)) {
    std::byte* copy = rearranged_.Reserve(bytes.size());
    // Serialbox expects a cell on each empty axis.
    if (CellCount(array.shape) == 0) std::memset(copy, 0, bytes.size());
    CopyStrided({array.data, array.shape, array.strides, SizeOf(array.type)}, copy,
                DenseStrides(array.shape, Order::kColumnMajor, cell_bytes));
    bytes = {copy, bytes.size()};
  }
  Checksum checksum(Checksum::Kind::kOurs);
  checksum.Add(bytes);
  DataFile& file = DataFileOf(name, field);
  const Record record{file.size, checksum.Finish()};
  if (const auto same = file.by_checksum.find(record.checksum); same != file.by_checksum.end())
    return same->second;
  if (!file.open) file.open = File::OpenForWriting(location_.Data(name));
  file.open->WriteAt(record.offset, bytes);
  // An archive may have more fields than a process may have files open.
  constexpr size_t kMostOpen = 64;
  if (data_files_.size() > kMostOpen) file.open.reset();
  Log(RecordLine(name, record));
  file.size += bytes.size();
  field.records.push_back(record);
  return file.by_checksum[record.checksum] = field.records.size() - 1;
}

void Archive::Write(const std::string& name, const Savepoint& savepoint, const Array& array) {
  const std::scoped_lock lock(mutex_);
  RequireWritable();
  RequireFit(Known(name).Info(name), array.type, array.shape);
  const size_t position = Add(savepoint);
  if (written_.contains({position, name})) {
    throw Error(Describe(savepoint) + " of " + Name() + " holds " + Quoted(name) +
                " already. Give each savepoint meta-info that tells it from the others");
  }
  const uint64_t record = Store(name, index_.fields[name], array);
  Log(WriteLine(name, position, record));
  index_.savepoints[position].records.emplace_back(name, record);
  written_[{position, name}] = record;
}

void Archive::Read(const std::string& name, const Savepoint& savepoint, const Array& array,
                   const std::vector<SliceSpec>& slices) const {
  std::unique_lock lock(mutex_);
  const Field& known = Known(name);
  const FieldInfo info = known.Info(name);
  RequireFit(info, array.type, array.shape);
  const auto position = Find(savepoint);
  const auto written = position ? written_.find({*position, name}) : written_.end();
  if (written == written_.end()) {
    throw Error(Name() + " has no " + (position ? "field " + Quoted(name) + " at " : "") +
                Describe(savepoint) +
                (index_.is_unfinished ? ", and its writer did not finish" : "") +
                ". The types of meta-info count too; `stagescope show` lists the savepoints");
  }
  if (slices.size() > array.shape.size()) {
    throw Error("the slice has more axes than field " + Quoted(name) + ", " +
                IndexText(array.shape));
  }
  const Record record = known.records[written->second];
  ArrayView view{OpenRecord(files_, location_.Data(name), known, record), info.type, array.shape,
                 DenseStrides(array.shape, Order::kColumnMajor)};
  const Field field{known.type, known.dims, {}, {}};
  lock.unlock();
  // Serialbox's own checksums take ten times as long as the read, and are left to `verify`.
  if (slices.empty() && record.checksum.starts_with(kOurChecksum)) {
    VerifyRecord(files_, location_.Data(name), field, record, {});
  }
  std::byte* out = array.data;
  Shape strides = array.strides;
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    const Slice slice = slices[axis].Within(array.shape[axis]);
    view = view.Sliced(axis, slice.start, slice.count, slice.step);
    out += slice.start * strides[axis];
    strides[axis] *= slice.count > 1 ? slice.step : 1;
  }
  view.CopyTo(out, strides);
}

}  // namespace stagescope::serialbox
