#include "trace/settings.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr std::array<std::string_view, 4> kLevelNames = {"off", "time", "summary", "full"};
constexpr uint64_t kSmallestCap = 4000;

std::string Lookup(const Options& options, std::string_view name) {
  const auto found = options.find(name);
  return found == options.end() ? "" : found->second;
}

[[noreturn]] void Refuse(const Options& options, const std::string& name, std::string_view wanted) {
  throw Error("--" + name + " (" + VariableName(name) + ") is " + Quoted(Lookup(options, name)) +
              "; it takes " + std::string(wanted));
}

bool ParseSwitch(const Options& options, const std::string& name) {
  const std::string text = Lowercase(Trimmed(Lookup(options, name)));
  if (text == "1" || text == "true" || text == "yes" || text == "on") return true;
  if (text.empty() || text == "0" || text == "false" || text == "no" || text == "off") return false;
  Refuse(options, name, "1 or 0");
}

void RefuseUnknown(const Options& options) {
  std::vector<std::string> known;
  known.reserve(kRecordOptions.size());
  for (const OptionSpec& spec : kRecordOptions) known.emplace_back(spec.name);
  for (const auto& [name, value] : options) {
    if (std::ranges::find(known, name) == known.end()) {
      throw Error("there is no recording option " + Quoted(name) + "; " +
                  DescribeNearest(name, known));
    }
  }
}

}  // namespace

std::string_view LevelName(Level level) { return kLevelNames[static_cast<size_t>(level)]; }

std::string VariableName(std::string_view option) {
  std::string name = "STAGESCOPE_";
  for (const char c : option) name += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return name;
}

Options OptionsFromEnvironment() {
  Options options;
  for (const OptionSpec& spec : kRecordOptions) {
    const char* value = std::getenv(VariableName(spec.name).c_str());
    if (value != nullptr && *value != '\0') options.emplace(spec.name, value);
  }
  return options;
}

FilterText FilterTextOf(const Options& options) {
  return {Lookup(options, "stage"), Lookup(options, "field"), Lookup(options, "rank"),
          Lookup(options, "calls")};
}

RecordSettings RecordSettings::Parse(Options options) {
  RefuseUnknown(options);
  RecordSettings settings;
  settings.overwrite = ParseSwitch(options, "overwrite");
  settings.compress = ParseSwitch(options, "compress");
  settings.filter = Filter(FilterTextOf(options));
  if (options.contains("level")) {
    const auto* found = std::ranges::find(kLevelNames, Lowercase(Trimmed(options["level"])));
    if (found == kLevelNames.end()) Refuse(options, "level", "off, time, summary or full");
    settings.level = static_cast<Level>(found - kLevelNames.begin());
  }
  if (options.contains("max-size")) {
    settings.max_size = ParseByteSize(options["max-size"]);
    if (settings.max_size.value_or(0) < kSmallestCap) {
      Refuse(options, "max-size", "a size of 4kB or more, such as 500MB or 2GiB");
    }
  }
  if (options.contains("stop-after")) {
    settings.stop_after = CallSelector::Parse(options["stop-after"]);
  }
  settings.options = std::move(options);
  return settings;
}

}  // namespace stagescope
