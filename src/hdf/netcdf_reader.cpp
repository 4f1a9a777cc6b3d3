#include <algorithm>
#include <deque>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/netcdf_classic.hpp"
#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;
using NetcdfFile = std::shared_ptr<const int>;

void Check(int status, const std::string& path) {
  if (status != NC_NOERR) throw NotValid(path, "netCDF", nc_strerror(status));
}

// Opening reads all of a file's description, so the last few stay open while a trace uses them.
// A directory may hold more files than can be open at once.
class Source {
 public:
  explicit Source(std::string path) : path_(std::move(path)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() {
    const std::scoped_lock lock(LibraryMutex());
    std::erase(Recent(), file_.lock());
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  NetcdfFile Open() {
    constexpr size_t kMostOpen = 8;
    const std::scoped_lock lock(LibraryMutex());
    if (NetcdfFile file = file_.lock()) return file;
    int id = 0;
    Check(nc_open(LocalPath(path_).c_str(), NC_NOWRITE, &id), path_);
    if (Recent().size() == kMostOpen) Recent().pop_back();
    file_ = Recent().emplace_front(new int(id), Closer());
    return Recent().front();
  }

 private:
  static std::deque<NetcdfFile>& Recent() {
    static auto& recent = *new std::deque<NetcdfFile>;
    return recent;
  }

  std::string path_;
  std::weak_ptr<const int> file_;
};

std::shared_ptr<const ArrayReader> OpenNetcdf4(Source& source, const std::string& prefix,
                                               int variable, const FieldInfo& stored) {
  const std::scoped_lock lock(LibraryMutex());
  const NetcdfFile file = source.Open();
  int group = *file;
  if (!prefix.empty())
    Check(nc_inq_grp_full_ncid(*file, ("/" + prefix).c_str(), &group), source.path());
  int deflated = 0;
  nc_inq_var_deflate(group, variable, nullptr, &deflated, nullptr);
  // Setting it reopens the variable, which also frees what an earlier reader has cached.
  nc_set_var_chunk_cache(group, variable, deflated != 0 ? kChunkCacheBytes : 0, kChunkCacheSlots,
                         1);
  // The reader holds the cache, and with it the open file.
  const std::shared_ptr<void> cache(nullptr, [file, group, variable](void*) {
    const std::scoped_lock freeing(LibraryMutex());
    nc_set_var_chunk_cache(group, variable, 0, 1, 1);
  });
  return BoxReader(
      stored, [cache, group, variable, path = source.path()](const Box& box, std::byte* out) {
        const std::vector<size_t> start(box.start.begin(), box.start.end());
        const std::vector<size_t> count(box.shape.begin(), box.shape.end());
        Check(start.empty() ? nc_get_var(group, variable, out)
                            : nc_get_vara(group, variable, start.data(), count.data(), out),
              path);
      });
}

std::optional<ElementType> TypeOf(nc_type type) {
  const auto* found =
      std::ranges::find(kNetcdfTypes, type, &std::pair<nc_type, ElementType>::first);
  return found == kNetcdfTypes.end() ? std::nullopt : std::optional(found->second);
}

class GroupReader {
 public:
  GroupReader(std::shared_ptr<Source> source, std::shared_ptr<const ClassicLayout> classic,
              VariableFile& file)
      : source_(std::move(source)), classic_(std::move(classic)), file_(file) {}

  void Read(int group, const std::string& prefix) {
    int count = 0;
    Check(nc_inq_unlimdims(group, &count, nullptr));
    unlimited_.resize(unlimited_.size() + static_cast<size_t>(count));
    if (count > 0) {
      Check(nc_inq_unlimdims(group, &count,
                             &unlimited_[unlimited_.size() - static_cast<size_t>(count)]));
    }
    AddAttributes(group, NC_GLOBAL, prefix.empty() ? "" : prefix + ":");
    Check(nc_inq_nvars(group, &count));
    for (int variable = 0; variable < count; ++variable) AddVariable(group, variable, prefix);
    Check(nc_inq_grps(group, &count, nullptr));
    std::vector<int> children(static_cast<size_t>(count));
    Check(nc_inq_grps(group, &count, children.data()));
    if (!children.empty() &&
        std::cmp_greater_equal(std::ranges::count(prefix, '/') + 1, kMaxNesting)) {
      throw Error(Quoted(source_->path()) + " is over the limit of " + std::to_string(kMaxNesting) +
                  " nested groups");
    }
    for (const int child : children) {
      Name name{};
      Check(nc_inq_grpname(child, name.data()));
      Read(child, prefix + (prefix.empty() ? "" : "/") + name.data());
    }
  }

 private:
  void Check(int status) const { hdf::Check(status, source_->path()); }

  [[nodiscard]] std::vector<Value> Numbers(int group, int variable, const char* name) const {
    nc_type type = NC_NAT;
    size_t length = 0;
    std::vector<Value> values;
    if (nc_inq_att(group, variable, name, &type, &length) != NC_NOERR || !TypeOf(type) ||
        length == 0)
      return values;
    const size_t size = SizeOf(*TypeOf(type));
    std::vector<std::byte> bytes(length * size);
    Check(nc_get_att(group, variable, name, bytes.data()));
    values.reserve(length);
    for (size_t i = 0; i < length; ++i)
      values.push_back(Value::Load(*TypeOf(type), &bytes[i * size]));
    return values;
  }

  template <class Get>
  [[nodiscard]] std::vector<std::string> Strings(size_t count, Get get) const {
    std::vector<char*> pointers(count);
    if (count > 0) Check(get(pointers.data()));
    std::vector<std::string> lines;
    lines.reserve(count);
    for (const char* line : pointers) lines.emplace_back(line == nullptr ? "" : line);
    nc_free_string(count, pointers.data());
    return lines;
  }

  [[nodiscard]] std::string Text(int group, int variable, const char* name) const {
    nc_type type = NC_NAT;
    size_t length = 0;
    if (nc_inq_att(group, variable, name, &type, &length) != NC_NOERR) return {};
    if (type == NC_STRING) {
      return Join(
          Strings(length,
                  [&](char** into) { return nc_get_att_string(group, variable, name, into); }),
          " ");
    }
    if (type == NC_CHAR) {
      std::string text(length, '\0');
      if (length > 0) Check(nc_get_att_text(group, variable, name, text.data()));
      return text.substr(0, text.find('\0'));
    }
    std::vector<std::string> words;
    for (const Value& value : Numbers(group, variable, name))
      words.push_back(ShortestText(value.Real()));
    return Join(words, " ");
  }

  void AddAttributes(int group, int variable, const std::string& owner) {
    int count = 0;
    Check(nc_inq_varnatts(group, variable, &count));
    for (int number = 0; number < count; ++number) {
      Name name{};
      Check(nc_inq_attname(group, variable, number, name.data()));
      file_.attributes.push_back({owner + name.data(), Text(group, variable, name.data())});
    }
  }

  void AddStrings(int group, int variable, const FieldInfo& field, nc_type type) {
    const auto bytes = CheckedByteCount(field.shape, type == NC_STRING ? sizeof(char*) : 1);
    if (!bytes || *bytes > kMostTextBytes) {
      file_.skipped.push_back({field.name, kTooMuchText});
    } else if (type == NC_STRING) {
      file_.AddText(field.name, Strings(field.cells(), [&](char** into) {
                      return nc_get_var_string(group, variable, into);
                    }));
    } else {
      std::string letters(*bytes, '\0');
      if (*bytes > 0) Check(nc_get_var_text(group, variable, letters.data()));
      const size_t width = field.shape.empty() ? 1 : static_cast<size_t>(field.shape.back());
      std::vector<std::string> lines;
      for (size_t at = 0; at < letters.size(); at += width)
        lines.push_back(letters.substr(at, width));
      file_.AddText(field.name, lines);
    }
  }

  // Gives the field the type and the fill value that its cells have once they are decoded.
  Decoding ReadDecoding(int group, int variable, FieldInfo& field) const {
    const ElementType declared = field.type;
    if (IsSignedInteger(declared) && Lowercase(Text(group, variable, "_Unsigned")) == "true") {
      field.type = static_cast<ElementType>(static_cast<int>(declared) + 4);
    }
    Decoding decoding{.stored = field.type};
    for (const char* name : {"_FillValue", "missing_value"}) {
      for (const Value& given : Numbers(group, variable, name)) {
        const auto value = given.type == declared ? Value::Load(field.type, given.bytes.data())
                                                  : given.As(field.type);
        if (value) decoding.missing.push_back(*value);
      }
    }
    if (!decoding.missing.empty()) field.fill = decoding.missing.front();
    const auto scale = Numbers(group, variable, "scale_factor");
    const auto offset = Numbers(group, variable, "add_offset");
    if (!scale.empty() || !offset.empty()) {
      decoding.scale_and_offset = {scale.empty() ? 1 : scale[0].Real(),
                                   offset.empty() ? 0 : offset[0].Real()};
      const bool is_narrow = (scale.empty() ? offset : scale)[0].type == ElementType::kFloat32 &&
                             SizeOf(declared) <= 2;
      field.type = is_narrow ? ElementType::kFloat32 : ElementType::kFloat64;
      field.fill.reset();
    }
    // What the library returns for cells that were never written.
    if (!field.fill && IsFloating(field.type))
      field.fill = Value::Nearest(field.type, NC_FILL_DOUBLE);
    return decoding;
  }

  void AddVariable(int group, int variable, const std::string& prefix) {
    Name name{};
    nc_type type = NC_NAT;
    int axes = 0;
    Check(nc_inq_var(group, variable, name.data(), &type, &axes, nullptr, nullptr));
    std::vector<int> dimensions(static_cast<size_t>(axes));
    Check(nc_inq_vardimid(group, variable, dimensions.data()));
    const std::string dataset = prefix + (prefix.empty() ? "" : "/") + name.data();
    const std::string own_name = Text(group, variable, kNameAttribute);
    FieldInfo field{.name = own_name.empty() ? dataset : own_name};
    for (const int dimension : dimensions) {
      size_t length = 0;
      Check(nc_inq_dim(group, dimension, name.data(), &length));
      field.shape.push_back(static_cast<int64_t>(length));
      field.axes.emplace_back(name.data());
    }
    if (own_name.empty()) AddAttributes(group, variable, dataset + ":");
    if (type == NC_CHAR || type == NC_STRING) {
      AddStrings(group, variable, field, type);
      return;
    }
    int kind = 0;
    nc_type base = NC_NAT;
    if (type > NC_MAX_ATOMIC_TYPE)
      Check(nc_inq_user_type(group, type, nullptr, nullptr, &base, nullptr, &kind));
    const auto element = TypeOf(kind == NC_ENUM ? base : type);
    if (!element) {
      file_.skipped.push_back({field.name, "its type is not a number or a text"});
      return;
    }
    field.type = *element;
    const FieldInfo stored = field;
    const Decoding decoding = ReadDecoding(group, variable, field);
    const auto open = [=, source = source_, classic = classic_] {
      auto reader = classic ? classic->Open(static_cast<size_t>(variable), stored)
                            : OpenDataset(source->path(), dataset, stored, true);
      if (!reader) reader = OpenNetcdf4(*source, prefix, variable, stored);
      return Decoded(std::move(reader), decoding, field);
    };
    file_.Add({field, open, axes > 0 && std::ranges::count(unlimited_, dimensions[0]) > 0});
  }

  std::shared_ptr<Source> source_;
  std::shared_ptr<const ClassicLayout> classic_;  // Null for netCDF-4.
  VariableFile& file_;
  std::vector<int> unlimited_;
};

}  // namespace

VariableFile ReadNetcdf(const std::string& path) {
  const bool is_classic = BytesAt(File::OpenForReading(path), 0, 3) == "CDF";
  const auto classic = is_classic ? std::make_shared<ClassicLayout>(path) : nullptr;
  const auto source = std::make_shared<Source>(path);
  const std::scoped_lock lock(LibraryMutex());
  VariableFile file{.format = is_classic ? "classic netCDF file" : "netCDF-4 file"};
  GroupReader(source, classic, file).Read(*source->Open(), "");
  return file;
}

}  // namespace stagescope::hdf
