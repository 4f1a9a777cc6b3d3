// HDF5's attributes as text. They are not judged, but a difference between them is noted.
#include "base/text.hpp"
#include "hdf/hdf5.hpp"

namespace stagescope::hdf {
namespace {

std::optional<std::string> AttributeText(hid_t attribute, const std::string& path) {
  constexpr size_t kMostAttributeBytes = 65'536;
  const Id type(H5Aget_type(attribute), path);
  const Shape shape = ShapeOf(Id(H5Aget_space(attribute), path));
  const H5T_class_t kind = H5Tget_class(type);
  const bool is_number = kind == H5T_INTEGER || kind == H5T_FLOAT;
  const size_t size = is_number ? sizeof(double) : H5Tget_size(type);
  const uint64_t bytes = CheckedByteCount(shape, std::max<size_t>(size, 1)).value_or(0);
  if ((!is_number && kind != H5T_STRING) || bytes == 0 || bytes > kMostAttributeBytes)
    return std::nullopt;
  std::string cells(bytes, '\0');
  if (H5Aread(attribute, is_number ? H5T_NATIVE_DOUBLE : hid_t{type}, cells.data()) < 0)
    return std::nullopt;
  std::vector<std::string> words;
  for (size_t at = 0; at < bytes; at += size) {
    if (is_number) {
      words.push_back(ShortestText(NumberAt<double>(cells, at)));
    } else if (H5Tis_variable_str(type) <= 0) {
      words.push_back(cells.substr(at, std::min(size, cells.find('\0', at) - at)));
    } else if (char* text = NumberAt<char*>(cells, at)) {
      words.emplace_back(text);
      H5free_memory(text);
    }
  }
  return Join(words, " ");
}

std::string EnumText(hid_t type) {
  std::set<std::string> entries;
  for (unsigned i = 0; std::cmp_less(i, H5Tget_nmembers(type)); ++i) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, i),
                                                               H5free_memory);
    std::string value(H5Tget_size(type), '\0');
    H5Tget_member_value(type, i, value.data());
    entries.insert((name ? name.get() : "") + ("=" + std::to_string(NumberAt<uint64_t>(value, 0))));
  }
  return Join({entries.begin(), entries.end()}, " ");
}

}  // namespace

void AddAttributes(const std::string& path, hid_t object, const std::string& prefix,
                   VariableFile& file) {
  std::vector<std::string> names;
  const auto keep = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, keep, &names);
  for (const std::string& name : names) {
    const hid_t opened = H5Aopen(object, name.c_str(), H5P_DEFAULT);
    if (auto text = opened < 0 ? std::nullopt : AttributeText(Id(opened, path), path))
      file.attributes.push_back({prefix + name, std::move(*text)});
  }
  if (H5Iget_type(object) != H5I_DATASET) return;
  const Id type(H5Dget_type(object), path);
  if (H5Tget_class(type) == H5T_ENUM) file.attributes.push_back({prefix + "enum", EnumText(type)});
}

}  // namespace stagescope::hdf
