#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/meta.hpp"
#include "trace/field.hpp"

// The JSON files of a Serialbox archive, of version 2 or 0.1.
namespace stagescope {

struct Savepoint {
  struct Record {
    std::string field;
    uint64_t offset = 0;
  };

  std::string name;
  std::vector<MetaItem> meta;
  std::vector<Record> records;
};

struct SerialboxIndex {
  std::string version;
  std::vector<MetaItem> meta;
  std::map<std::string, FieldInfo> fields;
  std::vector<Savepoint> savepoints;
};

// Whether the file starts as the index of a version 0.1 archive does.
bool IsOldSerialboxIndex(const std::string& path);

// Throws DamageError or Error.
SerialboxIndex ReadSerialboxIndex(const std::string& directory, const std::string& prefix);

}  // namespace stagescope
