// A zip file of .npy files.
#include <zlib.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/text.hpp"
#include "formats/array_files.hpp"
#include "trace/file_region.hpp"

namespace stagescope {
namespace {

constexpr uint32_t kInZip64 = 0xFFFFFFFF;
constexpr size_t kMostDirectoryBytes = size_t{256} << 20U;
constexpr size_t kStepBytes = size_t{256} << 10U;
constexpr uint64_t kBestDeflateRatio = 1032;

struct Member {
  std::string name;
  uint16_t flags = 0;
  uint16_t method = 0;
  uint32_t crc = 0;
  uint64_t stored = 0;
  uint64_t size = 0;
  uint64_t start = 0;
};

std::string ReadDirectory(const File& file) {
  constexpr size_t kEndBytes = 22;
  const uint64_t tail_start = file.Size() - std::min<uint64_t>(file.Size(), 66'000);
  const std::string tail = BytesAt(file, tail_start, 66'000);
  const size_t end = tail.rfind("PK\5\6", tail.size() - std::min(tail.size(), kEndBytes));
  if (end == std::string::npos || tail.size() < kEndBytes)
    throw NotValid(file.path(), "npz", "it is cut short, and has lost its directory");
  uint64_t size = NumberAt<uint32_t>(tail, end + 12);
  uint64_t start = NumberAt<uint32_t>(tail, end + 16);
  if (end >= 20 && tail.compare(end - 20, 4, "PK\6\7") == 0) {
    const std::string record = BytesAt(file, NumberAt<uint64_t>(tail, end - 12), 56);
    if (!record.starts_with("PK\6\6"))
      throw NotValid(file.path(), "npz", "its zip64 record is lost");
    size = NumberAt<uint64_t>(record, 40);
    start = NumberAt<uint64_t>(record, 48);
  }
  RequireBytes(file, start, size);
  if (size > kMostDirectoryBytes)
    throw NotValid(file.path(), "npz", "its directory is over the limit of 256 MiB");
  return BytesAt(file, start, size);
}

void WidenToZip64(std::string_view extra, Member& member) {
  for (size_t at = 0; at + 4 <= extra.size(); at += size_t{4} + NumberAt<uint16_t>(extra, at + 2)) {
    if (NumberAt<uint16_t>(extra, at) != 1) continue;
    size_t next = at + 4;
    for (uint64_t* number : {&member.size, &member.stored, &member.start}) {
      if (*number == kInZip64) *number = NumberAt<uint64_t>(extra, std::exchange(next, next + 8));
    }
  }
}

std::vector<Member> ReadMembers(const File& file) {
  constexpr size_t kEntryBytes = 46;
  const std::string directory = ReadDirectory(file);
  std::vector<Member> members;
  for (std::string_view rest = directory; !rest.empty();) {
    const size_t name = NumberAt<uint16_t>(rest, 28);
    const size_t extra = NumberAt<uint16_t>(rest, 30);
    const size_t length = kEntryBytes + name + extra + NumberAt<uint16_t>(rest, 32);
    if (!rest.starts_with("PK\1\2") || length > rest.size())
      throw NotValid(file.path(), "npz", "its directory is malformed");
    Member member{std::string(rest.substr(kEntryBytes, name)),
                  NumberAt<uint16_t>(rest, 8),
                  NumberAt<uint16_t>(rest, 10),
                  NumberAt<uint32_t>(rest, 16),
                  NumberAt<uint32_t>(rest, 20),
                  NumberAt<uint32_t>(rest, 24),
                  NumberAt<uint32_t>(rest, 42)};
    WidenToZip64(rest.substr(kEntryBytes + name, extra), member);
    const std::string local = BytesAt(file, member.start, 30);
    if (!local.starts_with("PK\3\4"))
      throw NotValid(file.path(), "npz", Quoted(member.name) + " is not where its directory says");
    member.start += uint64_t{30} + NumberAt<uint16_t>(local, 26) + NumberAt<uint16_t>(local, 28);
    RequireBytes(file, member.start, member.stored);
    if ((member.method == 0 && member.size != member.stored && (member.flags & 1U) == 0) ||
        (member.method == Z_DEFLATED && member.size / kBestDeflateRatio > member.stored)) {
      throw NotValid(file.path(), "npz",
                     Quoted(member.name) + " cannot have the size that its directory says");
    }
    members.push_back(std::move(member));
    rest.remove_prefix(length);
  }
  return members;
}

// Passes on up to `most` of a member's bytes, and checks them if that is all.
void Extract(const File& file, const Member& member, uint64_t most,
             const std::function<void(std::string_view)>& take) {
  const auto spoilt = [&] {
    return NotValid(file.path(), "npz", Quoted(member.name) + " fails its checksum");
  };
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  const uint64_t wanted = std::min(most, member.size);
  std::string in;
  std::string out;
  uLong crc = 0;
  for (uint64_t done = 0, read = 0; done < wanted; done += out.size()) {
    const size_t step = std::min<uint64_t>(kStepBytes, wanted - done);
    if (stream.avail_in == 0) {
      in = BytesAt(file, member.start + read,
                   std::min<uint64_t>(std::max<size_t>(step, 1024), member.stored - read));
      read += in.size();
      stream.next_in = reinterpret_cast<Bytef*>(in.data());
      stream.avail_in = member.method == 0 ? 0 : static_cast<uInt>(in.size());
    }
    out = member.method == 0 ? in.substr(0, step) : std::string(step, '\0');
    if (member.method != 0) {
      stream.next_out = reinterpret_cast<Bytef*>(out.data());
      stream.avail_out = static_cast<uInt>(step);
      const int status = inflate(&stream, Z_NO_FLUSH);
      if (status != Z_OK && (status != Z_STREAM_END || done + step - stream.avail_out < wanted))
        throw spoilt();
      out.resize(step - stream.avail_out);
    }
    if (member.method == 0 && out.empty()) throw spoilt();
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(out.data()), out.size());
    take(out);
  }
  if (wanted == member.size && crc != member.crc) throw spoilt();
}

// Deflate has no random access, so the members in use are kept in temporary files.
class Zip {
 public:
  explicit Zip(std::string path) : path_(std::move(path)) {}

  std::pair<std::shared_ptr<const File>, uint64_t> Locate(const Member& member) {
    auto file = std::make_shared<const File>(File::OpenForReading(path_));
    if (member.method == 0) return {file, member.start};
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find(inflated_, member.start, &Entry::first);
      if (found != inflated_.end()) return {found->second, 0};
    }
    const auto copy = std::make_shared<const File>(File::Temporary());
    Extract(*file, member, member.size, [&](std::string_view bytes) { copy->Append(bytes); });
    const std::scoped_lock lock(mutex_);
    if (inflated_.size() == kMostKept) inflated_.pop_back();
    inflated_.emplace_front(member.start, copy);
    return {copy, 0};
  }

 private:
  using Entry = std::pair<uint64_t, std::shared_ptr<const File>>;
  static constexpr size_t kMostKept = 16;

  std::string path_;
  std::mutex mutex_;
  std::deque<Entry> inflated_;
};

}  // namespace

VariableFile ReadNpz(const std::string& path, const ReadAs& as) {
  const File opened = File::OpenForReading(path);
  const auto zip = std::make_shared<Zip>(path);
  VariableFile file{.format = "npz file"};
  for (const Member& member : ReadMembers(opened)) {
    if (member.name.ends_with('/')) continue;
    const std::string name =
        member.name.substr(0, member.name.size() - (member.name.ends_with(".npy") ? 4 : 0));
    const auto first_bytes = [&](size_t most) {
      std::string bytes;
      Extract(opened, member, most, [&](std::string_view more) { bytes += more; });
      return bytes;
    };
    if ((member.flags & 1U) != 0 || (member.method != 0 && member.method != Z_DEFLATED)) {
      file.skipped.push_back({name, "it is encrypted, or compressed in another way than deflate"});
    } else if (first_bytes(kNpyMagic.size()) != kNpyMagic) {
      file.skipped.push_back(
          {name, name.ends_with(".pkl")
                     ? "it is a pickle, which is never loaded; save tensors as safetensors"
                     : "it is not an npy file"});
    } else {
      const auto check_sum = [path, member] {
        Extract(File::OpenForReading(path), member, member.size, [](std::string_view) {});
      };
      AddNpy(name,
             {path + ":" + member.name, member.size, first_bytes,
              [zip, member] { return zip->Locate(member); }, check_sum, as},
             file);
    }
  }
  return file;
}

}  // namespace stagescope
