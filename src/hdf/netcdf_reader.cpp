#include <netcdf.h>
// It needs the one above.
#include <netcdf_mem.h>

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"
#include "base/scratch_pages.hpp"
#include "base/text.hpp"
#include "formats/netcdf_classic.hpp"
#include "hdf/hdf5.hpp"
#include "hdf/netcdf.hpp"

// netCDF-C gives the names, dimensions, attributes and texts. Numbers are read without it, on all
// cores.
namespace stagescope::hdf {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

Value DefaultFill(ElementType type) {
  using enum ElementType;
  if (IsFloating(type)) return Value::Nearest(type, NC_FILL_DOUBLE).value_or(Value{});
  if (type == kInt64 || type == kUint64) {
    const uint64_t bits = type == kInt64 ? static_cast<uint64_t>(NC_FILL_INT64) : NC_FILL_UINT64;
    return Value::Load(type, &bits);
  }
  // One above the least, or the greatest.
  const uint64_t bits =
      IsSignedInteger(type) ? (uint64_t{1} << ((8 * SizeOf(type)) - 1)) + 1 : UINT64_MAX;
  return Value::Load(type, &bits);
}

// A variable's dataset ends at its last value, though an unlimited dimension has grown further.
Variable PaddedTo(const Shape& shape, const Value& fill, const Variable& stored) {
  const auto open = [shape, fill, stored] {
    const ArrayView view{stored.open(), fill.type, stored.field.shape,
                         DenseStrides(stored.field.shape, Order::kRowMajor)};
    return ReaderOf([shape, fill, view](uint64_t offset, size_t size, Buffer& scratch) {
      const size_t cell = SizeOf(fill.type);
      std::byte* const data = scratch.Reserve(size);
      for (size_t at = 0; at < size; at += cell) std::memcpy(data + at, fill.bytes.data(), cell);
      std::byte* out = data;
      for (const Box& box :
           BoxesOfRange(shape, Order::kRowMajor, offset / cell, (offset + size) / cell)) {
        Box there = box;
        for (size_t i = 0; i < shape.size(); ++i)
          there.shape[i] = std::clamp<int64_t>(view.shape[i] - box.start[i], 0, box.shape[i]);
        view.Within(there).CopyTo(
            out, DenseStrides(box.shape, Order::kRowMajor, static_cast<int64_t>(cell)));
        out += CellCount(box.shape) * cell;
      }
      return data;
    });
  };
  return {stored.field, open};
}

std::optional<ElementType> TypeOf(nc_type type) {
  const auto* found =
      std::ranges::find(kNetcdfTypes, type, &std::pair<nc_type, ElementType>::first);
  return found == kNetcdfTypes.end() ? std::nullopt : std::optional(found->second);
}

class GroupReader {
 public:
  GroupReader(std::string path, VariableFile& file) : path_(std::move(path)), file_(file) {
    const File opened = File::OpenForReading(path_);
    if (BytesAt(opened, 0, 3) == "CDF") {
      classic_ = std::make_shared<ClassicLayout>(path_);
    } else {
      root_ = OpenHdf5File(path_);
    }
    file_.format = classic_ ? "classic netCDF file" : "netCDF-4 file";
  }

  void Read() {
    int id = 0;
    std::optional<ScratchPages> image;
    if (root_ && IsNameless(path_)) {
      const File opened = File::OpenForReading(path_);
      Check(nc_open_mem("unpacked", NC_NOWRITE, opened.Size(), image.emplace(opened).data(), &id));
    } else {
      Check(nc_open(IsNameless(path_) ? path_.c_str() : LocalPath(path_).c_str(), NC_NOWRITE, &id));
    }
    {
      const std::unique_ptr<const int, Closer> closer(new int(id));
      ReadGroup(id, "");
    }
    if (root_) AddOtherDatasets(path_, *root_, read_, file_);
  }

 private:
  void ReadGroup(int group, const std::string& prefix) {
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
      throw Error(Quoted(path_) + " is over the limit of " + std::to_string(kMaxNesting) +
                  " nested groups");
    }
    for (const int child : children) {
      Name name{};
      Check(nc_inq_grpname(child, name.data()));
      ReadGroup(child, prefix + (prefix.empty() ? "" : "/") + name.data());
    }
  }

  // HDF5 has opened the file by now, or we have read its header.
  void Check(int status) const {
    if (status == NC_NOERR) return;
    if (classic_) throw NotValid(path_, "netCDF", nc_strerror(status));
    VariableFile ignored;
    if (root_) AddOtherDatasets(path_, *root_, {}, ignored);  // It throws if the file is damaged.
    const std::string_view version = nc_inq_libvers();
    throw Error(
        Quoted(path_) + " cannot be read by netCDF " +
        std::string(version.substr(0, version.find(' '))) + ": " + nc_strerror(status) +
        (ignored.skipped.empty()
             ? ". If a later netCDF wrote it, build Stagescope with that"
             : ". " + Quoted(ignored.skipped[0].name) + " is why: " + ignored.skipped[0].reason));
  }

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

  [[nodiscard]] std::string LocationOf(const std::string& prefix, const std::string& name) const {
    const std::string start = prefix + (prefix.empty() ? "" : "/");
    const std::string other = start + std::string(kNotCoordinate) + name;
    return root_ && H5Lexists(*root_, other.c_str(), H5P_DEFAULT) > 0 ? other : start + name;
  }

  // None if it has been listed as skipped.
  std::optional<Variable> Stored(int group, int variable, const std::string& location,
                                 const FieldInfo& field) {
    if (!root_) {
      return Variable{field, [field, variable, classic = classic_] {
                        return classic->Open(static_cast<size_t>(variable), field);
                      }};
    }
    VariableFile own;
    AddDataset(path_, location, Id(H5Dopen2(*root_, location.c_str(), H5P_DEFAULT), path_),
               field.name, own);
    std::ranges::move(own.skipped, std::back_inserter(file_.skipped));
    if (own.variables.empty()) return std::nullopt;
    Variable& stored = own.variables.front();
    if (SizeOf(stored.field.type) != SizeOf(field.type) ||
        stored.field.shape.size() != field.shape.size() ||
        !std::ranges::equal(stored.field.shape, field.shape, std::less_equal())) {
      file_.Add(std::move(stored));  // The dataset is not what netCDF makes of it.
      return std::nullopt;
    }
    if (stored.field.shape == field.shape) return stored;
    const std::vector<Value> given = Numbers(group, variable, "_FillValue");
    return PaddedTo(
        field.shape,
        (given.empty() ? std::nullopt : given[0].As(field.type)).value_or(DefaultFill(field.type)),
        stored);
  }

  void AddVariable(int group, int variable, const std::string& prefix) {
    Name name{};
    nc_type type = NC_NAT;
    int axes = 0;
    Check(nc_inq_var(group, variable, name.data(), &type, &axes, nullptr, nullptr));
    std::vector<int> dimensions(static_cast<size_t>(axes));
    Check(nc_inq_vardimid(group, variable, dimensions.data()));
    const std::string dataset = prefix + (prefix.empty() ? "" : "/") + name.data();
    const std::string location = LocationOf(prefix, name.data());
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
      read_.insert(location);
      AddStrings(group, variable, field, type);
      return;
    }
    int kind = 0;
    nc_type base = NC_NAT;
    if (type > NC_MAX_ATOMIC_TYPE)
      Check(nc_inq_user_type(group, type, nullptr, nullptr, &base, nullptr, &kind));
    const auto element = TypeOf(kind == NC_ENUM ? base : type);
    if (!element) return;  // It is read as a dataset of HDF5.
    read_.insert(location);
    field.type = *element;
    const auto stored = Stored(group, variable, location, field);
    if (!stored) return;
    const Decoding decoding = DecodingOf(
        [&](const char* attribute) { return Numbers(group, variable, attribute); },
        Lowercase(Text(group, variable, "_Unsigned")) == "true", DefaultFill(field.type), field);
    const auto open = [open = stored->open, decoding, field] {
      return Decoded(open(), decoding, field);
    };
    file_.Add({field, open, axes > 0 && std::ranges::count(unlimited_, dimensions[0]) > 0});
  }

  std::string path_;
  VariableFile& file_;
  // One of these two.
  std::shared_ptr<const ClassicLayout> classic_;
  std::optional<Id> root_;
  std::vector<int> unlimited_;
  std::set<std::string> read_;
};

}  // namespace

VariableFile ReadNetcdf(const std::string& path) {
  const std::scoped_lock lock(LibraryMutex());
  VariableFile file;
  GroupReader(path, file).Read();
  return file;
}

}  // namespace stagescope::hdf
