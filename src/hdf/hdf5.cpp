#include <hdf5.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "hdf/library.hpp"
#include "trace/file_region.hpp"

namespace stagescope::hdf {
namespace {

[[noreturn]] void Refuse(const std::string& path) {
  std::string cause = "the library gives no cause";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  throw NotValid(path, "HDF5", cause.substr(0, 300));
}

// Any identifier, which is released with this.
class Id {
 public:
  Id(hid_t id, const std::string& path) : id_(id) {
    if (id < 0) Refuse(path);
  }
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Id& operator=(Id&&) = delete;
  ~Id() {
    const std::scoped_lock lock(LibraryMutex());
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

Id OpenHdf5File(const std::string& path) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Id access(H5Pcreate(H5P_FILE_ACCESS), path);
  H5Pset_cache(access, 0, kChunkCacheSlots, kChunkCacheBytes, 1);
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), path};
}

std::optional<ElementType> RealType(hid_t type) {
  size_t sign = 0;
  size_t exponent = 0;
  size_t exponent_bits = 0;
  size_t mantissa = 0;
  size_t mantissa_bits = 0;
  if (H5Tget_class(type) != H5T_FLOAT) return std::nullopt;
  H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits);
  for (const ElementType known : {ElementType::kFloat16, ElementType::kBfloat16,
                                  ElementType::kFloat32, ElementType::kFloat64}) {
    if (SizeOf(known) == H5Tget_size(type) &&
        std::cmp_equal(Traits(known).mantissa_bits, mantissa_bits) &&
        exponent_bits + mantissa_bits + 1 == 8 * SizeOf(known)) {
      return known;
    }
  }
  return std::nullopt;
}

std::optional<ElementType> IntegerType(hid_t type) {
  const size_t size = H5Tget_size(type);
  if (!std::has_single_bit(size) || size > 8 || H5Tget_precision(type) != 8 * size)
    return std::nullopt;
  const ElementType first =
      H5Tget_sign(type) == H5T_SGN_NONE ? ElementType::kUint8 : ElementType::kInt8;
  return static_cast<ElementType>(static_cast<int>(first) + std::countr_zero(size));
}

// The type of the cells, and whether the bytes of each number are the other way round.
std::optional<std::pair<ElementType, bool>> CellType(hid_t type, const std::string& path) {
  const auto with_order = [](std::optional<ElementType> known, hid_t number) {
    return known ? std::optional(std::pair(*known, H5Tget_order(number) == H5T_ORDER_BE))
                 : std::nullopt;
  };
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_INTEGER) return with_order(IntegerType(type), type);
  if (kind == H5T_ENUM) {
    // h5py writes bool so.
    const bool is_bool = H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
                         H5Tget_member_index(type, "TRUE") == 1;
    const Id base(H5Tget_super(type), path);
    return with_order(is_bool ? ElementType::kBool : IntegerType(base), base);
  }
  if (kind != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return with_order(RealType(type), type);
  const Id real(H5Tget_member_type(type, 0), path);
  const auto part = RealType(real);
  if (part < ElementType::kFloat32 || H5Tequal(real, Id(H5Tget_member_type(type, 1), path)) <= 0 ||
      H5Tget_size(type) != 2 * SizeOf(*part) || H5Tget_member_offset(type, 0) != 0) {
    return std::nullopt;
  }
  return with_order(
      part == ElementType::kFloat32 ? ElementType::kComplex64 : ElementType::kComplex128, real);
}

Shape ShapeOf(hid_t space) {
  std::vector<hsize_t> extents(static_cast<size_t>(std::max(H5Sget_simple_extent_ndims(space), 0)));
  H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  return H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0}
                                                      : Shape(extents.begin(), extents.end());
}

void AddStrings(const std::string& path, const std::string& name, hid_t dataset, hid_t type,
                const Shape& shape, VariableFile& file) {
  const size_t size = H5Tget_size(type);
  const auto bytes = CheckedByteCount(shape, std::max<size_t>(size, 1));
  if (!bytes || *bytes > kMostTextBytes) {
    file.skipped.push_back({name, kTooMuchText});
    return;
  }
  std::string cells(*bytes, '\0');
  if (*bytes > 0 && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, cells.data()) < 0)
    Refuse(path);
  std::vector<std::string> lines(CellCount(shape));
  for (size_t i = 0; i < lines.size(); ++i) {
    if (H5Tis_variable_str(type) <= 0) {
      lines[i] = cells.substr(i * size, size);
    } else if (char* text = NumberAt<char*>(cells, i * size)) {
      lines[i] = text;
      H5free_memory(text);
    }
  }
  file.AddText(name, lines);
}

void AddDataset(const std::string& path, const std::string& name, hid_t dataset,
                VariableFile& file) {
  const Id type(H5Dget_type(dataset), path);
  const Id creation(H5Dget_create_plist(dataset), path);
  const Shape shape = ShapeOf(Id(H5Dget_space(dataset), path));
  const auto cell = CellType(type, path);
  // The library gives fill values, and no error, for other files that it does not find.
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) {
    file.skipped.push_back({name, "its data lies in other files"});
  } else if (H5Pall_filters_avail(creation) <= 0) {
    file.skipped.push_back({name, "it needs a filter that this HDF5 lacks; set HDF5_PLUGIN_PATH"});
  } else if (H5Tget_class(type) == H5T_STRING) {
    AddStrings(path, name, dataset, type, shape, file);
  } else if (!cell) {
    file.skipped.push_back({name, "its type is not a number or a text"});
  } else {
    const FieldInfo field{.name = name, .type = cell->first, .shape = shape};
    file.Add({field, [=] { return OpenDataset(path, name, field, false); }});
  }
}

// Lists an object under each of its names, since two files may give one name to different objects.
class Walker {
 public:
  Walker(const std::string& path, VariableFile& file)
      : path_(path), file_(file), access_(H5Pcreate(H5P_LINK_ACCESS), path) {
    const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                           void*) -> herr_t { return -1; };
    H5Pset_elink_cb(access_, refuse, nullptr);
  }

  void Walk(hid_t group, const std::string& prefix) {
    H5G_stat_t status{};
    if (H5Gget_objinfo(group, ".", true, &status) < 0) Refuse(path_);
    const std::pair identity(status.objno[0], status.objno[1]);
    if (std::ranges::count(around_, identity) > 0) {
      file_.skipped.push_back({prefix, "it leads back to a group around it", false});
      return;
    }
    using Links = std::vector<std::pair<std::string, bool>>;
    Links links;
    const auto keep = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
      static_cast<Links*>(list)->emplace_back(name, link->type == H5L_TYPE_HARD);
      return 0;
    };
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, keep, &links) < 0) Refuse(path_);
    names_ += links.size();
    if (names_ > kMostNames || around_.size() == kMaxNesting) {
      throw Error(Quoted(path_) + " is over the limit of a million names, or of 256 nested groups");
    }
    around_.push_back(identity);
    for (const auto& [name, is_hard] : links) {
      const hid_t opened = H5Oopen(group, name.c_str(), access_);
      if (opened < 0 && !is_hard) {
        file_.skipped.push_back({prefix + name, "it is a link to another file, or to nothing"});
        continue;
      }
      const Id object(opened, path_);
      if (H5Iget_type(object) == H5I_DATASET) AddDataset(path_, prefix + name, object, file_);
      if (H5Iget_type(object) == H5I_GROUP) Walk(object, prefix + name + "/");
    }
    around_.pop_back();
  }

 private:
  static constexpr size_t kMostNames = 1'000'000;

  const std::string& path_;
  VariableFile& file_;
  Id access_;
  std::vector<std::pair<uint64_t, uint64_t>> around_;
  size_t names_ = 0;
};

bool IsNetcdf4(const std::string& path) {
  const Id file = OpenHdf5File(path);
  // Before version 4.4.1, only the dimensions tell.
  const auto is_dimension = [](hid_t group, const char* name, const H5L_info_t* link,
                               void*) -> herr_t {
    return link->type == H5L_TYPE_HARD &&
           H5Aexists_by_name(group, name, "_Netcdf4Dimid", H5P_DEFAULT) > 0;
  };
  return H5Aexists(file, "_NCProperties") > 0 ||
         H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, is_dimension, nullptr) > 0;
}

}  // namespace

std::shared_ptr<const ArrayReader> OpenDataset(const std::string& path, const std::string& name,
                                               const FieldInfo& field, bool only_contiguous) {
  const std::scoped_lock lock(LibraryMutex());
  const Id file = OpenHdf5File(path);
  if (only_contiguous && H5Lexists(file, name.c_str(), H5P_DEFAULT) <= 0) return nullptr;
  Id dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT), path);
  Id own_type(H5Dget_type(dataset), path);
  const auto type = CellType(own_type, path);
  if (!type || type->first != field.type ||
      ShapeOf(Id(H5Dget_space(dataset), path)) != field.shape) {
    if (only_contiguous) return nullptr;
    throw Error(Quoted(path) + " changed while it was read. Try again");
  }
  const size_t swapped = type->second ? SizeOf(ComponentType(field.type)) : 1;
  const haddr_t offset = H5Dget_offset(dataset);
  if (offset != HADDR_UNDEF && H5Dget_storage_size(dataset) == field.bytes()) {
    return FileRegion(std::make_shared<File>(File::OpenForReading(path)), offset, field.bytes(),
                      swapped);
  }
  if (only_contiguous) return nullptr;
  // The cells are read as the file has them, so that the library converts nothing.
  return BoxReader(field, [=, dataset = std::move(dataset), own_type = std::move(own_type)](
                              const Box& box, std::byte* out) {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    const std::vector<hsize_t> start(box.start.begin(), box.start.end());
    const std::vector<hsize_t> count(box.shape.begin(), box.shape.end());
    const Id stored(H5Dget_space(dataset), path);
    const Id memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr), path);
    if ((!count.empty() && H5Sselect_hyperslab(stored, H5S_SELECT_SET, start.data(), nullptr,
                                               count.data(), nullptr) < 0) ||
        H5Dread(dataset, own_type, memory, stored, H5P_DEFAULT, out) < 0) {
      Refuse(path);
    }
    SwapBytes({out, CellCount(box.shape) * H5Tget_size(own_type)}, swapped);
  });
}

VariableFile ReadHdf5(const std::string& path) {
  const std::scoped_lock lock(LibraryMutex());
  if (IsNetcdf4(path)) return ReadNetcdf(path);
  const Id opened = OpenHdf5File(path);
  VariableFile file{.format = "HDF5 file"};
  Walker(path, file).Walk(opened, "");
  return file;
}

}  // namespace stagescope::hdf
