#include "hdf/handles.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"

namespace stagescope::hdf {
namespace {

std::deque<std::pair<const LazyDataset*, Id>>& OpenDatasets() {
  static auto& open = *new std::deque<std::pair<const LazyDataset*, Id>>;
  return open;
}

}  // namespace

std::string LastCause() {
  std::string cause = "the library gives no cause";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  return cause.substr(0, 300);
}

bool IsMissingFeature(std::string_view cause) {
  return std::ranges::any_of(
      std::array{"version", "unknown", "supported", "driver"},
      [&](const char* word) { return cause.find(word) != std::string_view::npos; });
}

std::string MissingFeatureText(std::string_view cause) {
  return "HDF5 " H5_PACKAGE_VERSION " does not know a part of it (" + Printable(cause) +
         "). If a later HDF5 wrote it, build Stagescope with that, or convert it with that one's "
         "h5repack";
}

void Refuse(const std::string& path) {
  const std::string cause = LastCause();
  if (cause.find("unable to lock") != std::string::npos) {
    throw Error(Quoted(path) +
                " is locked by the program that writes it. Wait until that closes it");
  }
  if (cause.find("already open for write") != std::string::npos) {
    throw Error(
        Quoted(path) +
        " is still being written, or its writer died. Wait for it, or run h5clear -s on it");
  }
  if (cause.starts_with("filter returned failure")) {
    throw Error(Quoted(path) +
                " cannot be unpacked by the plug-in of its filter. Try another build of that in "
                "HDF5_PLUGIN_PATH; if h5py fails too, the file is damaged");
  }
  if (IsMissingFeature(cause))
    throw Error(Quoted(path) + " cannot be read: " + MissingFeatureText(cause));
  throw NotValid(path, "HDF5", cause);
}

Id OpenHdf5File(const std::string& path) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Id access(H5Pcreate(H5P_FILE_ACCESS), path);
  // The usual driver insists on a file's real name.
  if (IsNameless(path)) H5Pset_fapl_stdio(access);
  return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, access), path};
}

Shape ShapeOf(hid_t space) {
  std::vector<hsize_t> extents(static_cast<size_t>(std::max(H5Sget_simple_extent_ndims(space), 0)));
  H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  return H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0}
                                                      : Shape(extents.begin(), extents.end());
}

LazyDataset::LazyDataset(std::string path, std::string name, Shape shape, hid_t creation)
    : path_(std::move(path)), name_(std::move(name)), shape_(std::move(shape)) {
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  H5D_fill_value_t value = H5D_FILL_VALUE_UNDEFINED;
  H5Pget_fill_time(creation, &time);
  H5Pfill_value_defined(creation, &value);
  has_no_fill_ = time == H5D_FILL_TIME_NEVER || value == H5D_FILL_VALUE_UNDEFINED;
}

LazyDataset::~LazyDataset() {
  const std::scoped_lock lock(LibraryMutex());
  std::erase_if(OpenDatasets(), [&](const auto& entry) { return entry.first == this; });
}

hid_t LazyDataset::Open() const {
  constexpr size_t kMostOpen = 24;
  // Each thread has its own setting.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  auto& open = OpenDatasets();
  const auto found =
      std::ranges::find_if(open, [&](const auto& entry) { return entry.first == this; });
  if (found != open.end()) return found->second;
  Id dataset(H5Dopen2(OpenHdf5File(path_), name_.c_str(), H5P_DEFAULT), path_);
  if (ShapeOf(Id(H5Dget_space(dataset), path_)) != shape_)
    throw Error(Quoted(path_) + " changed while it was read. Try again");
  if (open.size() == kMostOpen) open.pop_back();
  return open.emplace_front(this, std::move(dataset)).second;
}

void LazyDataset::Read(hid_t type, const Box& box, const Box& around, std::byte* out) const {
  const auto sizes = [](const Shape& numbers) {
    return std::vector<hsize_t>(numbers.begin(), numbers.end());
  };
  const hid_t dataset = Open();
  const Id stored(H5Dget_space(dataset), path_);
  const Id memory(
      H5Screate_simple(static_cast<int>(shape_.size()), sizes(around.shape).data(), nullptr),
      path_);
  const auto select = [&](hid_t space, const Index& start) {
    return shape_.empty() || H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes(start).data(),
                                                 nullptr, sizes(box.shape).data(), nullptr) >= 0;
  };
  Index within = box.start;
  for (size_t axis = 0; axis < within.size(); ++axis) within[axis] -= around.start[axis];
  if (!select(stored, box.start) || !select(memory, within) ||
      (has_no_fill_ && H5Dfill(nullptr, type, out, type, memory) < 0) ||
      H5Dread(dataset, type, memory, stored, H5P_DEFAULT, out) < 0)
    Refuse(path_);
}

}  // namespace stagescope::hdf
