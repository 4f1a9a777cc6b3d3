#pragma once

#include <string>

#include "base/file_cache.hpp"
#include "serialbox/index.hpp"
#include "trace/view.hpp"

namespace stagescope::serialbox {

// The bytes of a record in a .dat file. Throws DamageError if the file lacks them.
std::shared_ptr<const ArrayReader> OpenRecord(FileCache& files, const std::string& path,
                                              const Field& field, const Record& record);

// Reads all of a record. False if it has no checksum that can be checked; throws DamageError if
// it fails the one that it has.
bool VerifyRecord(FileCache& files, const std::string& path, const Field& field,
                  const Record& record, const std::string& algorithm);

}  // namespace stagescope::serialbox
