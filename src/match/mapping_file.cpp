// The parser assumes that a key follows each '[', and without that assumption reports the mistake.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "match/mapping.hpp"
#include "trace/settings.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kMostBytes = uint64_t{4} << 20U;
constexpr size_t kMostDotsInALine = 1000;

// One table of the file, whose every complaint has a line.
class Entry {
 public:
  Entry(const std::string& path, const toml::table& table, const std::vector<std::string>& keys)
      : path_(path), table_(table) {
    for (const auto& [key, value] : table) {
      if (std::ranges::find(keys, key.str()) != keys.end()) continue;
      throw Error(At(key.source()) + ": there is no key " + Quoted(key.str()) + " here; " +
                  DescribeNearest(key.str(), keys));
    }
  }

  [[nodiscard]] std::string Where() const { return At(table_.source()); }
  [[nodiscard]] bool Has(const char* key) const { return table_.contains(key); }

  [[noreturn]] void Refuse(const char* key, const std::string& wanted) const {
    throw Error(At(table_.get(key)->source()) + ": '" + key + "' takes " + wanted);
  }

  template <class T>
  [[nodiscard]] std::optional<T> Get(const char* key, const char* wanted) const {
    if (!Has(key)) return std::nullopt;
    auto value = std::is_same_v<T, double> ? table_[key].value<T>() : table_[key].value_exact<T>();
    if (!value) Refuse(key, wanted);
    return value;
  }

  [[nodiscard]] std::string Name(const char* key) const {
    const auto name = Get<std::string>(key, "a name in quotes");
    if (name && (name->empty() || name->size() > kMaxNameBytes)) {
      Refuse(key, "a name of 1 to 4096 bytes");
    }
    return name.value_or("");
  }

  // A single value counts as a list of one.
  [[nodiscard]] std::vector<const toml::node*> List(const char* key) const {
    std::vector<const toml::node*> items;
    if (const toml::array* array = table_[key].as_array()) {
      for (const toml::node& item : *array) items.push_back(&item);
    } else if (Has(key)) {
      items.push_back(table_.get(key));
    }
    return items;
  }

  [[nodiscard]] Shape Integers(const char* key, int64_t least, const char* wanted) const {
    Shape numbers;
    for (const toml::node* item : List(key)) {
      numbers.push_back(item->value_exact<int64_t>().value_or(least - 1));
      if (numbers.back() < least || numbers.size() > kMaxDimensions) Refuse(key, wanted);
    }
    return numbers;
  }

  // Puts this entry's place in front of an Error.
  template <class Parse>
  auto Located(const char* key, Parse parse) const {
    try {
      return parse();
    } catch (const Error& error) {
      throw Error(At(table_.get(key)->source()) + ": " + error.what());
    }
  }

 private:
  [[nodiscard]] std::string At(const toml::source_region& source) const {
    return Printable(path_) + ":" + std::to_string(source.begin.line);
  }

  const std::string& path_;
  const toml::table& table_;
};

StageRule ReadStageRule(const std::string& path, const toml::table& table) {
  const Entry entry(path, table, {"reference", "run", "ignore"});
  StageRule rule{.where = entry.Where(),
                 .ignore = entry.Get<bool>("ignore", "true or false").value_or(false)};
  for (const toml::node* item : entry.List("reference")) {
    const auto text = item->value_exact<std::string>();
    if (!text || text->empty()) {
      entry.Refuse("reference", "a stage path in quotes, or a list of them");
    }
    rule.reference.push_back(entry.Located("reference", [&] { return PathPattern(*text); }));
  }
  if (const std::string run = entry.Name("run"); !run.empty()) {
    rule.run = entry.Located("run", [&] { return PathPattern(run); });
    if (!rule.ignore && run.find('*') != std::string::npos) {
      entry.Refuse("run", "a path with {key} in place of *");
    }
  }
  if (rule.ignore ? rule.reference.empty() && !rule.run : rule.reference.empty() || !rule.run) {
    throw Error(rule.where +
                ": a [[stage]] needs both 'reference' and 'run', or one of them and ignore = true");
  }
  return rule;
}

Halo ReadHalo(const Entry& entry) {
  Halo halo;
  for (const toml::node* item : entry.List("halo")) {
    const toml::array* pair = item->as_array();
    const auto width = [&](size_t end) {
      const toml::node* number = pair != nullptr && pair->size() == 2 ? pair->get(end) : item;
      const int64_t cells = number->value_exact<int64_t>().value_or(-1);
      if (cells < 0) entry.Refuse("halo", "a width, or one for each axis such as [2, [1, 0], 0]");
      return cells;
    };
    halo.push_back({width(0), width(1)});
  }
  return halo;
}

Convention ReadConvention(const Entry& entry) {
  Convention convention{.period = entry.Get<double>("period", "a number").value_or(0)};
  if (entry.Has("period") && (convention.period <= 0 || !std::isfinite(convention.period)))
    entry.Refuse("period", "a number above 0, such as 360");
  for (const toml::node* item : entry.List("sort_by")) {
    convention.sort_by.push_back(item->value_exact<std::string>().value_or(""));
    if (convention.sort_by.back().empty())
      entry.Refuse("sort_by", "the name of a field in quotes, or a list of them");
  }
  if (entry.Has("up_to")) {
    convention.up_to = FromWord<Convention::UpTo>(Lowercase(Trimmed(entry.Name("up_to"))))
                           .value_or(Convention::UpTo::kNothing);
    if (convention.up_to == Convention::UpTo::kNothing)
      entry.Refuse("up_to", R"("sign" or "constant")");
  }
  if (const auto axis = entry.Get<int64_t>("axis", "a whole number")) {
    if (*axis < 0 || (convention.sort_by.empty() && !entry.Has("up_to")))
      entry.Refuse("axis", "a number from 0, beside 'sort_by' or 'up_to'");
    convention.axis = *axis;
  }
  return convention;
}

FieldRule ReadFieldRule(const std::string& path, const toml::table& table) {
  const Entry entry(path, table,
                    {"stage",     "name",   "reference", "run",    "slice",  "permute", "reshape",
                     "run_slice", "halo",   "fill",      "ignore", "rtol",   "atol",    "ulp",
                     "sort_by",   "period", "up_to",     "axis",   "within", "offset"});
  FieldRule rule{.where = entry.Where(),
                 .stage = entry.Name("stage"),
                 .reference = entry.Name(entry.Has("name") ? "name" : "reference"),
                 .run = entry.Name("run"),
                 .halo = ReadHalo(entry),
                 .fill = entry.Get<double>("fill", "a number"),
                 .convention = ReadConvention(entry),
                 .ignore = entry.Get<bool>("ignore", "true or false").value_or(false)};
  if (entry.Has("name") ? entry.Has("reference") || entry.Has("run")
                        : !entry.Has("reference") || !entry.Has("run")) {
    throw Error(rule.where + ": a [[field]] needs 'name', or else both 'reference' and 'run'");
  }
  for (const auto& [key, slices] :
       {std::pair{"slice", &rule.slice}, {"run_slice", &rule.run_slice}}) {
    const auto text = entry.Get<std::string>(key, R"(a slice in quotes, such as "1:-1, :")");
    if (text) *slices = entry.Located(key, [&] { return ParseSlices(*text); });
  }
  if (std::ranges::any_of(rule.run_slice, [](const SliceSpec& slice) {
        return !slice.is_range || slice.step != 1;
      })) {
    entry.Refuse("run_slice", R"(ranges without a step, such as "2:-2, :")");
  }
  constexpr const char* kPermutation = "each axis once, counted from 0, such as [1, 0]";
  for (const int64_t axis : entry.Integers("permute", 0, kPermutation)) {
    rule.permute.push_back(static_cast<size_t>(axis));
  }
  for (size_t axis = 0; axis < rule.permute.size(); ++axis) {
    if (std::ranges::count(rule.permute, axis) != 1) entry.Refuse("permute", kPermutation);
  }
  constexpr const char* kWithin = "the extents of the port's variable, such as [18, 26]";
  rule.padding = {entry.Integers("within", 1, kWithin),
                  entry.Get<int64_t>("offset", "a whole number").value_or(0)};
  const auto cells = CheckedByteCount(rule.padding.within, 1);
  if (!cells) entry.Refuse("within", kWithin);
  if (const auto most = static_cast<int64_t>(*cells);
      rule.padding.offset <= -most || rule.padding.offset >= most)
    entry.Refuse("offset", "a cell of the shape in 'within'");
  if (entry.Has("reshape")) {
    rule.reshape = entry.Integers("reshape", -1, "extents, of which one may be -1");
  }
  for (const auto& [key, member] : {std::pair{"rtol", &Tolerance::rtol},
                                    {"atol", &Tolerance::atol},
                                    {"ulp", &Tolerance::ulp}}) {
    const auto number = entry.Get<double>(key, "a number");
    if (!number) continue;
    if (*number < 0 || !std::isfinite(*number)) entry.Refuse(key, "a finite number, 0 or more");
    if (!rule.tolerance) rule.tolerance.emplace();
    (*rule.tolerance).*member = *number;
  }
  return rule;
}

toml::table Parse(const std::string& text, const std::string& path) {
  if (text.find('\0') != std::string::npos) {
    throw Error(Quoted(path) +
                " is not UTF-8, which TOML must be; it may be UTF-16. Save it as UTF-8");
  }
  // The parser limits the nesting of values, and recurses without limit on that of dotted keys.
  size_t dots = 0;
  for (const char c : text) {
    dots = c == '\n' ? 0 : dots + static_cast<size_t>(c == '.');
    if (dots > kMostDotsInALine) {
      throw Error(Quoted(path) + " has a line that is over the limit of 1000 dots");
    }
  }
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    throw Error(Printable(path) + ":" + std::to_string(error.source().begin.line) +
                ": this is not valid TOML: " + Printable(error.description()) +
                ". Text goes in straight quotes, and the file in UTF-8");
  }
}

}  // namespace

Mapping LoadMapping(const std::string& path) {
  if (path == kNoMapping || (path.empty() && !std::filesystem::exists(kDefaultMappingFile))) {
    return {};
  }
  const std::string file = path.empty() ? kDefaultMappingFile : path;
  return ParseMapping(ReadMappingText(file), file);
}

std::string ReadMappingText(const std::string& path) {
  const File file = File::OpenForReading(path);
  if (file.Size() > kMostBytes)
    throw Error(Quoted(path) + " is over the limit of 4 MiB for a mapping");
  return file.ReadAll();
}

Mapping ParseMapping(const std::string& text, const std::string& path) {
  const toml::table table = Parse(text, path);
  const Entry file(path, table, {"stage", "field"});
  const auto rules = [&](const char* kind, auto read) {
    return Transformed(file.List(kind), [&](const toml::node* item) {
      if (item->is_table()) return read(path, *item->as_table());
      file.Refuse(kind, std::string("tables, each under a line [[") + kind + "]]");
    });
  };
  return {path, rules("stage", ReadStageRule), rules("field", ReadFieldRule)};
}

}  // namespace stagescope
