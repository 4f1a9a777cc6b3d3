#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/meta.hpp"
#include "trace/field.hpp"

// What the JSON files of a Serialbox archive say. docs/serialbox.md describes them.
namespace stagescope::serialbox {

enum TypeId : uint8_t { kBoolean = 1, kInt32, kInt64, kFloat32, kFloat64, kString };
inline constexpr int kArray = 16;

struct Meta {
  int type = kInt32;  // A TypeId, with kArray for a list.
  MetaValue value;

  bool operator==(const Meta&) const = default;
};
using MetaMap = std::map<std::string, Meta>;

struct Record {
  uint64_t offset = 0;
  std::string checksum;
};

struct Field {
  ElementType type = ElementType::kFloat64;
  Shape dims;  // An extent of 0 or less is an axis that is not used, and holds one cell.
  MetaMap meta;
  std::vector<Record> records;

  // As a trace describes it.
  [[nodiscard]] FieldInfo Info(const std::string& name) const;
  [[nodiscard]] uint64_t RecordBytes() const;
};

struct Savepoint {
  std::string name;
  MetaMap meta;
  std::vector<std::pair<std::string, uint64_t>> records;  // By field, in the order of writing.
};

struct Index {
  int version = 200;  // Which every reader of version 2 accepts.
  std::string back_end = "Binary";
  std::string hash_algorithm = "SHA256";
  MetaMap meta;
  std::map<std::string, Field> fields;
  std::vector<Savepoint> savepoints;
  bool is_unfinished = false;  // It comes from the journal of a writer that has not closed.
};

// The files of one prefix.
struct Location {
  std::string directory;
  std::string prefix;

  [[nodiscard]] std::string Path(const std::string& name) const;
  [[nodiscard]] std::string MainIndex() const { return Path("MetaData-" + prefix + ".json"); }
  [[nodiscard]] std::string RecordIndex() const {
    return Path("ArchiveMetaData-" + prefix + ".json");
  }
  [[nodiscard]] std::string OldIndex() const { return Path(prefix + ".json"); }
  [[nodiscard]] std::string Journal() const { return Path("Journal-" + prefix + ".jsonl"); }
  [[nodiscard]] std::string Data(const std::string& field, const char* suffix = ".dat") const {
    return Path(prefix + "_" + field + suffix);
  }
  [[nodiscard]] bool Exists() const;
};

// Keys of our own, which Serialbox passes over.
inline constexpr const char* kWriterKey = "Stagescope";
inline constexpr const char* kEmptyKey = "stagescope:empty";

// None for a type that Serialbox does not have.
std::optional<int> TypeIdOf(ElementType type);
std::optional<ElementType> ElementTypeOf(int64_t type_id);
std::vector<MetaItem> Untyped(const MetaMap& meta);
// The sixteen keys that Serialbox gives a field from Fortran.
MetaMap FortranMeta(const std::string& name, ElementType type, const Shape& dims, const Halo& halo);
// Why an archive cannot hold such a field, or nothing if it can.
std::optional<std::string> FieldFault(const std::string& name, const Field& field);

// Sorted.
std::vector<std::string> PrefixesIn(const std::string& directory);
// The archive that a file is the index of, if its name says so.
std::optional<Location> LocationOfIndex(const std::string& path);
// Throws DamageError or Error.
Index ReadIndex(const Location& location);

}  // namespace stagescope::serialbox
