// The datasets of an HDF5 file.
#include "hdf/hdf5.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace stagescope::hdf {
namespace {

// netCDF-4 stores a dimension that has no variable as a dataset.
bool IsOnlyDimension(hid_t object, const std::string& path) {
  constexpr std::string_view kMark = "This is a netCDF dimension but not a netCDF variable";
  if (H5Aexists(object, "NAME") <= 0) return false;
  const Id attribute(H5Aopen(object, "NAME", H5P_DEFAULT), path);
  const Id type(H5Aget_type(attribute), path);
  std::string name(std::min<size_t>(H5Tget_size(type), kMaxNameBytes), '\0');
  return H5Tget_class(type) == H5T_STRING && name.size() >= kMark.size() &&
         H5Aget_storage_size(attribute) == name.size() &&
         H5Aread(attribute, type, name.data()) >= 0 && name.starts_with(kMark);
}

// Lists an object under each of its names, since two files may give one name to different objects.
class Walker {
 public:
  using Visitor = std::function<void(const std::string& location, hid_t dataset)>;

  Walker(const std::string& path, VariableFile& file, Visitor visit,
         const std::set<std::string>* known = nullptr)
      : path_(path),
        file_(file),
        visit_(std::move(visit)),
        known_(known),
        access_(H5Pcreate(H5P_LINK_ACCESS), path) {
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
      if (known_ != nullptr && known_->contains(prefix + name)) continue;
      const hid_t opened = H5Oopen(group, name.c_str(), access_);
      if (opened < 0 && !is_hard) {
        file_.skipped.push_back({prefix + name, "it is a link to another file, or to nothing"});
        continue;
      }
      if (const std::string cause = opened < 0 ? LastCause() : ""; IsMissingFeature(cause)) {
        file_.skipped.push_back({prefix + name, MissingFeatureText(cause)});
        continue;
      }
      const Id object(opened, path_);
      if (H5Iget_type(object) == H5I_DATASET) visit_(prefix + name, object);
      if (H5Iget_type(object) == H5I_GROUP) Walk(object, prefix + name + "/");
    }
    around_.pop_back();
  }

 private:
  static constexpr size_t kMostNames = 1'000'000;

  const std::string& path_;
  VariableFile& file_;
  Visitor visit_;
  const std::set<std::string>* known_;
  Id access_;
  std::vector<std::pair<uint64_t, uint64_t>> around_;
  size_t names_ = 0;
};

// Before version 4.4.1, netCDF left no sure mark of its own. But it has always kept the order in
// which objects were made, which few others do, and given each variable dimension scales.
bool MayBeOldNetcdf4(const std::string& path, hid_t root) {
  unsigned order = 0;
  H5Pget_link_creation_order(
      Id(H5Gget_create_plist(Id(H5Gopen2(root, "/", H5P_DEFAULT), path)), path), &order);
  if (order == 0) return false;
  bool has_scales = false;
  bool lacks_scales = false;
  VariableFile unread;
  Walker(path, unread, [&](const std::string&, hid_t dataset) {
    const bool is_scaled =
        H5Aexists(dataset, "DIMENSION_LIST") > 0 || H5Aexists(dataset, "CLASS") > 0;
    has_scales = has_scales || is_scaled;
    lacks_scales =
        lacks_scales || (!is_scaled && !ShapeOf(Id(H5Dget_space(dataset), path)).empty());
  }).Walk(root, "");
  return (has_scales || H5Aexists(root, "_nc3_strict") > 0) && !lacks_scales &&
         unread.skipped.empty();
}

bool HasNetcdfMarks(hid_t root) {
  const auto is_dimension = [](hid_t group, const char* name, const H5L_info_t* link,
                               void*) -> herr_t {
    return link->type == H5L_TYPE_HARD &&
           H5Aexists_by_name(group, name, "_Netcdf4Dimid", H5P_DEFAULT) > 0;
  };
  return H5Aexists(root, "_NCProperties") > 0 ||
         H5Literate(root, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, is_dimension, nullptr) > 0;
}

}  // namespace

void AddOtherDatasets(const std::string& path, hid_t root, const std::set<std::string>& read,
                      VariableFile& file) {
  const auto add = [&](const std::string& location, hid_t dataset) {
    std::string name = location;
    if (const size_t at = name.find(kNotCoordinate); at != std::string::npos)
      name.erase(at, kNotCoordinate.size());
    if (!IsOnlyDimension(dataset, path)) AddDataset(path, location, dataset, name, file);
  };
  Walker(path, file, add, &read).Walk(root, "");
}

VariableFile ReadHdf5(const std::string& path) {
  const std::scoped_lock lock(LibraryMutex());
  const Id root = OpenHdf5File(path);
  if (HasNetcdfMarks(root) || MayBeOldNetcdf4(path, root)) return ReadNetcdf(path);
  VariableFile file{.format = "HDF5 file"};
  AddAttributes(path, root, "", file);
  Walker(path, file, [&](const std::string& location, hid_t dataset) {
    AddDataset(path, location, dataset, location, file);
    AddAttributes(path, dataset, location + ":", file);
  }).Walk(root, "");
  return file;
}

}  // namespace stagescope::hdf
