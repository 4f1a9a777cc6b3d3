#include "serialbox/index.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/file.hpp"

namespace stagescope::serialbox {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTypes = {ElementType::kBool, ElementType::kInt32, ElementType::kInt64,
                               ElementType::kFloat32, ElementType::kFloat64};
static_assert(kTypes.size() == kFloat64);
constexpr size_t kFortranAxes = 4;

std::string AxisKey(size_t axis, const char* ending) {
  return std::string("__") + "ijkl"[axis] + ending;
}

Halo HaloFromMeta(const Shape& shape, const MetaMap& meta) {
  // FortranTestGenerator keeps array bounds under the same keys.
  if (std::ranges::any_of(meta, [](const auto& item) { return item.first.starts_with("ftg:"); })) {
    return {};
  }
  Halo halo(shape.size());
  for (size_t axis = 0; axis < std::min(shape.size(), kFortranAxes); ++axis) {
    const auto width = [&](const char* ending) -> int64_t {
      const auto found = meta.find(AxisKey(axis, ending));
      const auto* number =
          found == meta.end() ? nullptr : std::get_if<int64_t>(&found->second.value);
      return number == nullptr ? 0 : *number;
    };
    const auto [lower, upper] = halo[axis] = {width("minushalosize"), width("plushalosize")};
    // Widths that leave no interior would hide the whole field from the comparison.
    if (lower < 0 || upper < 0 || lower >= shape[axis] || upper >= shape[axis] - lower) return {};
  }
  return halo == Halo(shape.size()) ? Halo{} : halo;
}

bool IsOldIndex(const std::string& path) {
  const std::string start = File::OpenForReading(path).ReadText(0, 256);
  return start.find("\"GlobalMetainfo\"") != std::string::npos ||
         start.find("\"FieldsTable\"") != std::string::npos;
}

}  // namespace

FieldInfo Field::Info(const std::string& name) const {
  FieldInfo info{.name = name, .type = type, .shape = dims, .order = Order::kColumnMajor};
  for (int64_t& extent : info.shape)
    extent = std::max<int64_t>(extent, meta.contains(kEmptyKey) ? 0 : 1);
  info.halo = HaloFromMeta(info.shape, meta);
  info.from_fortran = meta.contains("__isize");
  return info;
}

uint64_t Field::RecordBytes() const {
  uint64_t bytes = SizeOf(type);
  for (const int64_t extent : dims) bytes *= static_cast<uint64_t>(std::max<int64_t>(extent, 1));
  return bytes;
}

std::string Location::Path(const std::string& name) const { return fs::path(directory) / name; }

bool Location::Exists() const {
  std::error_code ignored;
  return fs::exists(MainIndex(), ignored) || fs::exists(Journal(), ignored) ||
         (fs::is_regular_file(OldIndex(), ignored) && IsOldIndex(OldIndex()));
}

std::optional<int> TypeIdOf(ElementType type) {
  const auto* found = std::ranges::find(kTypes, type);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<int>(found - kTypes.begin()) + 1;
}

std::optional<ElementType> ElementTypeOf(int64_t type_id) {
  if (type_id < kBoolean || type_id > kFloat64) return std::nullopt;
  return kTypes[static_cast<size_t>(type_id - 1)];
}

std::vector<MetaItem> Untyped(const MetaMap& meta) {
  std::vector<MetaItem> items;
  items.reserve(meta.size());
  for (const auto& [key, typed] : meta) items.push_back({key, typed.value});
  return items;
}

MetaMap FortranMeta(const std::string& name, ElementType type, const Shape& dims,
                    const Halo& halo) {
  constexpr std::array kNames = {"bool", "int", "std::int64_t", "float", "double"};
  static_assert(kNames.size() == kTypes.size());
  const auto integer = [](auto number) { return Meta{kInt32, static_cast<int64_t>(number)}; };
  MetaMap meta = {
      {"__name", {kString, name}},
      {"__elementtype",
       {kString, std::string(kNames.at(static_cast<size_t>(TypeIdOf(type).value_or(1) - 1)))}},
      {"__bytesperelement", integer(SizeOf(type))},
      {"__rank", integer(dims.size())}};
  for (size_t axis = 0; axis < kFortranAxes; ++axis) {
    const HaloWidth width = axis < halo.size() ? halo[axis] : HaloWidth{};
    meta[AxisKey(axis, "size")] = integer(axis < dims.size() ? dims[axis] : 0);
    meta[AxisKey(axis, "minushalosize")] = integer(width.lower);
    meta[AxisKey(axis, "plushalosize")] = integer(width.upper);
  }
  return meta;
}

std::optional<std::string> FieldFault(const std::string& name, const Field& field) {
  if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return "its name is not that of a file";
  }
  return field.Info(name).Fault();
}

std::optional<Location> LocationOfIndex(const std::string& path) {
  const fs::path file(path);
  const std::string directory = file.has_parent_path() ? file.parent_path() : ".";
  const std::string stem = file.stem();
  std::error_code ignored;
  if ((file.extension() != ".json" && file.extension() != ".jsonl") ||
      !fs::is_regular_file(file, ignored)) {
    return std::nullopt;
  }
  const std::string_view start = file.extension() == ".json" ? "MetaData-" : "Journal-";
  if (stem.starts_with(start)) return Location{directory, stem.substr(start.size())};
  if (file.extension() == ".json" && IsOldIndex(path)) return Location{directory, stem};
  return std::nullopt;
}

std::vector<std::string> PrefixesIn(const std::string& directory) {
  std::set<std::string> prefixes;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    if (const auto location = LocationOfIndex(entry.path())) prefixes.insert(location->prefix);
  }
  return {prefixes.begin(), prefixes.end()};
}

}  // namespace stagescope::serialbox
