#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.hpp"
#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

// Of letters, digits and underscores, which every tool accepts.
std::string NewName(const std::string& wanted, std::map<std::string, int>& taken) {
  constexpr size_t kLongest = 200;
  std::string plain = wanted.substr(0, kLongest);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  if (plain.empty() || std::isalpha(static_cast<unsigned char>(plain[0])) == 0)
    plain.insert(0, "v");
  std::string name = plain;
  while (!taken.try_emplace(name, 1).second) name = plain + "_" + std::to_string(++taken[plain]);
  return name;
}

}  // namespace

// The lock is not held throughout, since other threads read the arrays, perhaps from such a file.
void WriteNetcdf(const std::string& path, const std::vector<Export>& arrays) {
  const auto check = [&](int status) {
    if (status != NC_NOERR)
      throw Error("cannot write " + Quoted(path) + ": " + nc_strerror(status));
  };
  int file = 0;
  int mode = NC_NETCDF4 | NC_CLOBBER;
#ifdef NC_NODIMSCALE_ATTACH
  // HDF5 rewrites a dimension's list of variables for each new one. Readers before netCDF 4.9 need
  // it.
  constexpr size_t kMostAttached = 500;
  if (arrays.size() > kMostAttached) mode |= NC_NODIMSCALE_ATTACH;
#endif
  check(nc_create(LocalPath(path).c_str(), mode, &file));
  const std::unique_ptr<const int, Closer> closer(new int(file));
  std::map<std::pair<std::string, int64_t>, int> known_dimensions;
  std::map<std::string, int> dimension_names;
  std::map<std::string, int> variable_names;
  // All are defined before any is written, since each change of mode visits every variable.
  for (const Export& array : arrays) {
    const FieldInfo& field = array.field;
    std::vector<int> dimensions;
    for (size_t axis = 0; axis < field.shape.size(); ++axis) {
      const int64_t extent = field.shape[axis];
      const bool is_named = !field.axes.empty() && !field.axes[axis].empty();
      const std::string wanted = is_named
                                     ? field.axes[axis]
                                     : "axis" + std::to_string(axis) + "_" + std::to_string(extent);
      const auto [known, is_new] = known_dimensions.try_emplace({wanted, extent});
      if (is_new) {
        check(nc_def_dim(file, NewName(wanted, dimension_names).c_str(),
                         static_cast<size_t>(extent), &known->second));
      }
      dimensions.push_back(known->second);
    }
    const auto* known =
        std::ranges::find(kNetcdfTypes, field.type, &std::pair<nc_type, ElementType>::second);
    const nc_type type = field.is_text ? NC_CHAR : known->first;
    const std::string name = NewName(array.name, variable_names);
    int variable = 0;
    check(nc_def_var(file, name.c_str(), type, static_cast<int>(dimensions.size()),
                     dimensions.data(), &variable));
    if (name != array.name) {
      check(nc_put_att_text(file, variable, kNameAttribute, array.name.size(), array.name.data()));
    }
    if (field.fill) check(nc_def_var_fill(file, variable, NC_FILL, field.fill->bytes.data()));
  }
  for (int next = 0; const Export& array : arrays) {
    const FieldInfo& field = array.field;
    const int variable = next++;
    const size_t size = SizeOf(field.type);
    uint64_t done = 0;
    array.stream([&](std::span<const std::byte> bytes) {
      for (const Box& box :
           BoxesOfRange(field.shape, Order::kRowMajor, done, done + (bytes.size() / size))) {
        const std::vector<size_t> start(box.start.begin(), box.start.end());
        const std::vector<size_t> count(box.shape.begin(), box.shape.end());
        const std::scoped_lock lock(LibraryMutex());
        check(start.empty()
                  ? nc_put_var(file, variable, bytes.data())
                  : nc_put_vara(file, variable, start.data(), count.data(), bytes.data()));
        bytes = bytes.subspan(CellCount(box.shape) * size);
        done += CellCount(box.shape);
      }
    });
  }
  check(nc_sync(file));
}

}  // namespace stagescope::hdf
