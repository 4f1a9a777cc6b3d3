#pragma once

#include <string>

#include "serialbox/index.hpp"

// The text of an archive's JSON files. All throw Error for what Serialbox could not read back.
namespace stagescope::serialbox {

std::string MainIndexText(const Index& index, const std::string& prefix);
std::string RecordIndexText(const Index& index);

// The lines of a journal.
std::string MetaLine(const MetaMap& meta);
std::string FieldLine(const std::string& name, const Field& field);
// Equal for two savepoints exactly when Serialbox takes them for one.
std::string SavepointLine(const Savepoint& savepoint);
std::string RecordLine(const std::string& field, const Record& record);
std::string WriteLine(const std::string& field, uint64_t savepoint, uint64_t record);
std::string JournalText(const Index& index);

}  // namespace stagescope::serialbox
