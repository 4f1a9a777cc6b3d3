#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.hpp"
#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

class Writer {
 public:
  explicit Writer(const std::string& path) : path_(path) {
    int id = 0;
    Check(nc_create(LocalPath(path).c_str(), NC_NETCDF4 | NC_CLOBBER, &id));
    file_.reset(new int(id));
  }

  void Add(const Export& array) {
    const FieldInfo& field = array.field;
    std::vector<int> dimensions;
    dimensions.reserve(field.shape.size());
    for (size_t axis = 0; axis < field.shape.size(); ++axis)
      dimensions.push_back(Dimension(field, axis));
    const auto* known =
        std::ranges::find(kNetcdfTypes, field.type, &std::pair<nc_type, ElementType>::second);
    const nc_type type = field.is_text ? NC_CHAR : known->first;
    const std::string name = NewName(array.name, variable_names_);
    int variable = 0;
    Check(nc_def_var(*file_, name.c_str(), type, static_cast<int>(dimensions.size()),
                     dimensions.data(), &variable));
    if (name != array.name) {
      Check(
          nc_put_att_text(*file_, variable, kNameAttribute, array.name.size(), array.name.data()));
    }
    if (field.fill) Check(nc_def_var_fill(*file_, variable, NC_FILL, field.fill->bytes.data()));
    const size_t size = SizeOf(field.type);
    uint64_t done = 0;
    array.stream([&](std::span<const std::byte> bytes) {
      for (const Box& box :
           BoxesOfRange(field.shape, Order::kRowMajor, done, done + (bytes.size() / size))) {
        const std::vector<size_t> start(box.start.begin(), box.start.end());
        const std::vector<size_t> count(box.shape.begin(), box.shape.end());
        const std::scoped_lock lock(LibraryMutex());
        Check(start.empty()
                  ? nc_put_var(*file_, variable, bytes.data())
                  : nc_put_vara(*file_, variable, start.data(), count.data(), bytes.data()));
        bytes = bytes.subspan(CellCount(box.shape) * size);
        done += CellCount(box.shape);
      }
    });
  }

  void Finish() { Check(nc_sync(*file_)); }

 private:
  void Check(int status) const {
    if (status != NC_NOERR)
      throw Error("cannot write " + Quoted(path_) + ": " + nc_strerror(status));
  }

  // Of letters, digits and underscores, which every tool accepts.
  static std::string NewName(const std::string& wanted, std::set<std::string>& taken) {
    constexpr size_t kLongest = 200;
    std::string plain = wanted.substr(0, kLongest);
    std::ranges::replace_if(
        plain, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
    if (plain.empty() || std::isalpha(static_cast<unsigned char>(plain[0])) == 0)
      plain.insert(0, "v");
    std::string name = plain;
    for (int number = 2; !taken.insert(name).second; ++number)
      name = plain + "_" + std::to_string(number);
    return name;
  }

  int Dimension(const FieldInfo& field, size_t axis) {
    const int64_t extent = field.shape[axis];
    const bool is_named = !field.axes.empty() && !field.axes[axis].empty();
    const std::string wanted =
        is_named ? field.axes[axis] : "axis" + std::to_string(axis) + "_" + std::to_string(extent);
    const auto [known, is_new] = dimensions_.try_emplace({wanted, extent});
    if (is_new) {
      Check(nc_def_dim(*file_, NewName(wanted, dimension_names_).c_str(),
                       static_cast<size_t>(extent), &known->second));
    }
    return known->second;
  }

  std::string path_;
  std::unique_ptr<const int, Closer> file_;
  std::map<std::pair<std::string, int64_t>, int> dimensions_;
  std::set<std::string> dimension_names_;
  std::set<std::string> variable_names_;
};

}  // namespace

// The lock is not held throughout, since other threads read the arrays, perhaps from such a file.
void WriteNetcdf(const std::string& path, const std::vector<Export>& arrays) {
  Writer writer(path);
  for (const Export& array : arrays) writer.Add(array);
  writer.Finish();
}

}  // namespace stagescope::hdf
