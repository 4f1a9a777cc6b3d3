#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/buffer.hpp"
#include "base/file_cache.hpp"
#include "serialbox/index.hpp"

namespace stagescope::serialbox {

enum class Mode : uint8_t { kRead, kWrite, kAppend };

// An array of the program's. Strides count bytes.
struct Array {
  std::byte* data = nullptr;
  ElementType type = ElementType::kFloat64;
  Shape shape;
  Shape strides;
};

// Serialbox's switch for the whole process, which SERIALBOX_SERIALIZATION_DISABLED starts as off.
bool IsEnabled();
void SetEnabled(bool enabled);

// A field with this array's type and shape. Throws Error if Serialbox has no such type.
Field FieldLike(const std::string& name, ElementType type, const Shape& shape);

// One prefix, open for reading or writing. A write appends to a data file and a journal, and so
// survives a crash of the process; the index that Serialbox reads is written by Flush and Close.
// Members throw Error, and all but `index` are thread-safe.
class Archive {
 public:
  // A writer of the same prefix that this process still holds is closed first. Those that are open
  // when the process exits are closed then.
  static std::shared_ptr<Archive> Open(Mode mode, Location location,
                                       const std::string& back_end = "Binary");
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  [[nodiscard]] Mode mode() const { return mode_; }
  [[nodiscard]] const Location& location() const { return location_; }
  [[nodiscard]] const Index& index() const { return index_; }
  // A copy, without its records.
  [[nodiscard]] std::optional<Field> FindField(const std::string& name) const;
  [[nodiscard]] Field RequireField(const std::string& name) const;
  [[nodiscard]] std::optional<size_t> Find(const Savepoint& savepoint) const;

  void SetMeta(MetaMap meta);
  // False if one of that name is there already, with the same type and shape.
  bool Register(const std::string& name, Field field);
  void SetFieldMeta(const std::string& name, MetaMap meta);
  // False if it is there already.
  bool Register(const Savepoint& savepoint);
  void Write(const std::string& name, const Savepoint& savepoint, const Array& array);
  // With `slices`, fills only those cells of the array.
  void Read(const std::string& name, const Savepoint& savepoint, const Array& array,
            const std::vector<SliceSpec>& slices = {}) const;
  void Flush();
  void Close();

 private:
  struct DataFile {
    uint64_t size = 0;
    std::optional<File> open;
    std::unordered_map<std::string, uint64_t> by_checksum;
  };

  Archive(Mode mode, Location location) : mode_(mode), location_(std::move(location)) {}
  void Load();
  void StartWriting();
  void CloseQuietly() noexcept;
  void RequireWritable() const;
  void Log(const std::string& lines);
  void WriteIndex() const;
  size_t Add(const Savepoint& savepoint);
  DataFile& DataFileOf(const std::string& name, const Field& field);
  uint64_t Store(const std::string& name, Field& field, const Array& array);
  [[nodiscard]] const Field& Known(const std::string& name) const;
  [[nodiscard]] std::string Name() const;

  Mode mode_;
  Location location_;
  mutable std::recursive_mutex mutex_;
  Index index_;
  std::unordered_map<std::string, size_t> savepoints_;          // By SavepointLine.
  std::map<std::pair<size_t, std::string>, uint64_t> written_;  // By savepoint and field.
  mutable FileCache files_;

  pid_t writer_ = 0;
  std::optional<File> journal_;
  uint64_t journal_size_ = 0;
  std::map<std::string, DataFile> data_files_;
  Buffer rearranged_;
};

}  // namespace stagescope::serialbox
