#include "formats/netcdf_classic.hpp"

#include <algorithm>
#include <cstring>

#include "formats/array_files.hpp"
#include "trace/file_region.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

uint64_t Padded(uint64_t bytes) { return (bytes + 3) / 4 * 4; }

class HeaderReader {
 public:
  explicit HeaderReader(const File& file)
      : file_(file), size_(file.Size()), version_(Number(4) & 0xFFU) {}

  [[nodiscard]] DamageError Invalid(std::string_view cause) const {
    return NotValid(file_.path(), "netCDF", cause);
  }

  uint64_t Number(size_t bytes) {
    constexpr size_t kWindow = 65'536;
    const uint64_t start = Skip(bytes);
    if (start + bytes > window_start_ + window_.size())
      window_ = BytesAt(file_, window_start_ = start, kWindow);
    return __builtin_bswap64(NumberAt<uint64_t>(window_, start - window_start_)) >>
           (64 - (8 * bytes));
  }
  uint64_t Size() { return Number(version_ == 5 ? 8 : 4); }
  uint64_t Offset() { return Number(version_ == 1 ? 4 : 8); }
  // Of things that each take at least a byte of the header.
  uint64_t Count() {
    const uint64_t count = Size();
    if (count > size_ - at_) throw Invalid("its header is longer than the file");
    return count;
  }
  uint64_t ListLength() {
    Number(4);
    return Count();
  }
  size_t CellBytes() {
    constexpr std::array<size_t, 12> kSizes = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const uint64_t type = Number(4);
    if (type == 0 || type >= (version_ == 5 ? kSizes.size() : 7))
      throw Invalid("it has an unknown type");
    return kSizes[type];
  }
  void SkipName() {
    constexpr uint64_t kLongestName = 256;
    const uint64_t length = Count();
    if (length > kLongestName) throw Invalid("a name is over the limit of 256 bytes");
    Skip(Padded(length));
  }
  void SkipAttributes() {
    for (uint64_t left = ListLength(); left > 0; --left) {
      SkipName();
      const size_t cell_bytes = CellBytes();
      Skip(Padded(cell_bytes * Count()));
    }
  }

 private:
  uint64_t Skip(uint64_t bytes) {
    if (bytes > size_ - at_) throw Invalid("it ends inside its header");
    return std::exchange(at_, at_ + bytes);
  }

  const File& file_;
  uint64_t size_;
  uint64_t at_ = 0;
  uint64_t window_start_ = 0;
  std::string window_;
  uint64_t version_;
};

}  // namespace

ClassicLayout::ClassicLayout(const std::string& path) : path_(path) {
  const File file = File::OpenForReading(path);
  HeaderReader header(file);
  const uint64_t records = header.Size();
  std::vector<uint64_t> lengths;
  for (uint64_t left = header.ListLength(); left > 0; --left) {
    header.SkipName();
    lengths.push_back(header.Size());
  }
  header.SkipAttributes();
  for (uint64_t left = header.ListLength(); left > 0; --left) {
    header.SkipName();
    Extent& extent = extents_.emplace_back();
    Shape shape;
    for (uint64_t axes = header.Count(); axes > 0; --axes) {
      const uint64_t dimension = header.Size();
      if (dimension >= lengths.size()) throw header.Invalid("a variable has an unknown dimension");
      extent.has_records = extent.has_records || lengths[dimension] == 0;
      if (lengths[dimension] > 0) shape.push_back(static_cast<int64_t>(lengths[dimension]));
    }
    header.SkipAttributes();
    const auto bytes = CheckedByteCount(shape, header.CellBytes());
    if (!bytes) throw header.Invalid("a variable is over the limit of 1 TiB");
    extent.bytes = *bytes;
    header.Size();
    extent.start = header.Offset();
    if (extent.has_records) record_bytes_ += Padded(extent.bytes);
  }
  // The records of a lone variable are not padded.
  if (std::ranges::count(extents_, true, &Extent::has_records) == 1) {
    record_bytes_ = std::ranges::find(extents_, true, &Extent::has_records)->bytes;
  }
  for (const Extent& extent : extents_) {
    if (extent.has_records && records == 0) continue;
    if (extent.has_records && records - 1 > file.Size() / record_bytes_)
      throw header.Invalid("it is cut short, and lacks records that its header counts");
    RequireBytes(file, extent.start,
                 extent.bytes + (extent.has_records ? (records - 1) * record_bytes_ : 0));
  }
}

std::shared_ptr<const ArrayReader> ClassicLayout::Open(size_t variable,
                                                       const FieldInfo& field) const {
  const Extent& extent = extents_.at(variable);
  auto rest = VariableAt(field, path_, extent.start, SizeOf(field.type)).open();
  if (!extent.has_records) return rest;
  // The records of all variables take turns in the file.
  return ReaderOf([rest, bytes = extent.bytes, step = record_bytes_](
                      uint64_t offset, size_t size, Buffer& scratch) -> const std::byte* {
    const auto stored = [&](uint64_t at) { return (at / bytes * step) + (at % bytes); };
    if ((offset % bytes) + size <= bytes) return rest->Read(stored(offset), size, scratch);
    std::byte* out = scratch.Reserve(size);
    Buffer part;
    for (size_t done = 0; done < size;) {
      const size_t length = std::min<uint64_t>(size - done, bytes - ((offset + done) % bytes));
      std::memcpy(out + done, rest->Read(stored(offset + done), length, part), length);
      done += length;
    }
    return out;
  });
}

}  // namespace stagescope
