// A directory of files of arrays.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/array_files.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexSuffix = ".safetensors.index.json";

struct Entry {
  fs::path path;
  std::optional<VariableFile> file;
  std::string reason = "it is in no format that is read";

  [[nodiscard]] fs::path Unpacked() const {
    return path.extension() == ".gz" ? path.stem() : path.filename();
  }
  [[nodiscard]] bool HasSuffix(std::initializer_list<std::string_view> suffixes) const {
    return std::ranges::count(suffixes, Unpacked().extension().native()) > 0;
  }
  [[nodiscard]] bool IsIndex() const { return path.native().ends_with(kIndexSuffix); }
  [[nodiscard]] std::string Stem() const {
    const std::string name = path.filename();
    if (file && file->pads_shapes && Unpacked().stem() == "fort") return Unpacked();
    return IsIndex() ? name.substr(0, name.size() - kIndexSuffix.size())
                     : Unpacked().stem().native();
  }

  void Read(ReadAs as) {
    if (fs::is_directory(path)) reason = "it is a directory";
    // Any other JSON index is of pickles, and an archive of any size may end in .gz.
    if (!fs::is_regular_file(path) || (HasSuffix({".json", ".tar", ".tgz"}) && !IsIndex())) return;
    as.may_be_text = false;
    file = ReadArrayFile(path, as);
    if (file || !(HasSuffix({".csv", ".tsv", ".txt", ".dat"}) || Unpacked().stem() == "fort"))
      return;
    // A log may look like a table for a while. It is then compared as any other file is.
    try {
      as.may_be_text = true;
      file = ReadArrayFile(path, as);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      reason = "it" +
               std::string(message.substr(std::min(Quoted(path.native()).size(), message.size())));
    }
  }
};

void AddFile(const std::string& stem, VariableFile part, VariableFile& all) {
  const auto named = [&](const std::string& name) {
    return part.is_one_array ? stem : stem + "/" + name;
  };
  for (Variable& variable : part.variables) {
    variable.field.name = named(variable.field.name);
    all.Add(std::move(variable));
  }
  for (const Skipped& each : part.skipped) all.skipped.push_back({named(each.name), each.reason});
  for (MetaItem& item : part.attributes) {
    if (part.pads_shapes) all.attributes.push_back({stem + ":" + item.key, std::move(item.value)});
  }
  all.pads_shapes = all.pads_shapes || part.pads_shapes;
}

}  // namespace

std::optional<VariableFile> ReadArrayDirectory(const std::string& path, const ReadAs& as) {
  std::map<std::string, Entry> entries;
  for (const auto& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) entries[NaturalKey(name)].path = entry.path();
  }
  std::set<std::string> shards;
  for (auto& [key, entry] : entries) {
    if (entry.IsIndex()) entry.Read(as);
    if (entry.file) shards.insert(entry.file->parts.begin(), entry.file->parts.end());
  }
  std::erase_if(entries,
                [&](const auto& each) { return shards.contains(each.second.path.filename()); });
  std::map<std::string, size_t> stems;
  for (auto& [key, entry] : entries) {
    if (!entry.IsIndex()) entry.Read(as);
    if (entry.file) ++stems[entry.Stem()];
  }
  if (stems.empty()) return std::nullopt;
  VariableFile all{.format = "directory of arrays", .is_directory = true};
  for (auto& [key, entry] : entries) {
    if (entry.file) {
      // u.npy keeps the name u beside u.csv and u.npy.gz.
      const bool yields =
          stems[entry.Stem()] > 1 && (entry.file->pads_shapes || entry.path.extension() == ".gz");
      AddFile(yields ? entry.path.filename().native() : entry.Stem(), std::move(*entry.file), all);
      continue;
    }
    // What should hold arrays and does not must not pass unseen, as a README may.
    const bool may_hold_values =
        fs::is_directory(entry.path) || entry.HasSuffix({".npy", ".npz", ".safetensors", ".nc",
                                                         ".nc4", ".h5", ".hdf5", ".bin", ".dat"});
    all.skipped.push_back({entry.path.filename(), entry.reason, may_hold_values, entry.path});
  }
  return all;
}

}  // namespace stagescope
