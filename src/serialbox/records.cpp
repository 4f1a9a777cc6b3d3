#include "serialbox/records.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "serialbox/checksum.hpp"
#include "trace/file_region.hpp"

namespace stagescope::serialbox {

std::shared_ptr<const ArrayReader> OpenRecord(FileCache& files, const std::string& path,
                                              const Field& field, const Record& record) {
  if (!std::filesystem::exists(path)) {
    throw DamageError(Quoted(path) + " is missing. Copy the whole archive");
  }
  return FileRegion(files.Open(path), record.offset, field.RecordBytes());
}

bool VerifyRecord(FileCache& files, const std::string& path, const Field& field,
                  const Record& record, const std::string& algorithm) {
  const uint64_t size = field.RecordBytes();
  const bool is_ours = record.checksum.starts_with(kOurChecksum);
  // Serialbox passes its hashes the length as an int.
  const bool is_known = is_ours || (!record.checksum.empty() && size < uint64_t{1} << 31U &&
                                    (algorithm == "SHA256" || algorithm == "MD5"));
  const auto theirs = algorithm == "MD5" ? Checksum::Kind::kMd5 : Checksum::Kind::kSha256;
  Checksum checksum(is_ours || !is_known ? Checksum::Kind::kOurs : theirs);
  const ArrayView bytes{OpenRecord(files, path, field, record),
                        ElementType::kUint8,
                        {static_cast<int64_t>(size)},
                        {1}};
  bytes.Stream(Order::kRowMajor, [&](std::span<const std::byte> piece) { checksum.Add(piece); });
  if (is_known && checksum.Finish() != record.checksum) {
    throw DamageError(Quoted(path) + " is damaged: the record at byte " +
                      std::to_string(record.offset) +
                      " does not match its checksum. Restore it, or write the archive again");
  }
  return is_known;
}

}  // namespace stagescope::serialbox
