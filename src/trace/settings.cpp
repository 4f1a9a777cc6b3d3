#include "trace/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/element_type.hpp"
#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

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

// Leaves `options` as a trace's header should have them.
void ParseInterventions(Options& options, RecordSettings& settings) {
  if (options.contains("jitter")) {
    settings.jitter = ParseNumber<uint64_t>(Trimmed(options["jitter"]));
    if (!settings.jitter) Refuse(options, "jitter", "a seed: a whole number such as 1");
  }
  settings.precision = Lookup(options, "precision");
  PrecisionNamed(settings.precision);
  settings.isolate = ParseSwitch(options, "isolate");
  settings.keep_going = settings.isolate || ParseSwitch(options, "keep-going");
  if (!settings.isolate) options.erase("isolate");
  if (!ParseSwitch(options, "keep-going")) options.erase("keep-going");
  if (options.contains("against")) {
    // Absolute, because the program may change its directory.
    settings.against = options["against"] = std::filesystem::absolute(options["against"]);
    options.emplace(
        "map", std::filesystem::exists(kDefaultMappingFile) ? kDefaultMappingFile : kNoMapping);
    if (options["map"] != kNoMapping) options["map"] = std::filesystem::absolute(options["map"]);
    settings.map = options["map"];
  }
  if (settings.keep_going && settings.against.empty()) {
    throw Error("--isolate and --keep-going need a reference: add --against TRACE");
  }
  if (settings.jitter && !settings.against.empty() && !settings.isolate) {
    throw Error(
        "a jittered run is not judged, so --against would compare nothing. Add --isolate for a "
        "noise run, or leave out --jitter");
  }
  // Both need to see the arrays.
  if (settings.jitter || !settings.against.empty()) {
    settings.level = std::max(settings.level, Level::kSummary);
  }
}

void ParseSpecials(Options& options, RecordSettings& settings) {
  settings.expectations = Expectations(Lookup(options, "expect"));
  if (options.contains("stop-on")) {
    for (const std::string_view item : SplitUnescaped(options["stop-on"], ',')) {
      const std::string kind = Lowercase(Trimmed(item));
      if (kind != "nan" && kind != "inf") Refuse(options, "stop-on", "nan, inf or nan,inf");
      settings.stop_on[kind == "nan" ? kNanFamily : kInfFamily] = true;
    }
    settings.level = std::max(settings.level, Level::kSummary);
  }
  if (options.contains("keep-last")) {
    settings.keep_last = ParseNumber<uint64_t>(Trimmed(options["keep-last"])).value_or(0);
    if (settings.keep_last == 0) Refuse(options, "keep-last", "a number of calls, such as 20");
    settings.level = Level::kSummary;
  }
}

void ParseChecks(Options& options, RecordSettings& settings) {
  settings.check_device = ParseSwitch(options, "check-device");
  if (!settings.check_device) options.erase("check-device");
  if (!options.contains("on-failure")) return;
  settings.on_failure = FromWord<FailureAction>(Lowercase(Trimmed(options["on-failure"])));
  if (!settings.on_failure) Refuse(options, "on-failure", "abort, throw or continue");
}

}  // namespace

const OptionSpec& RecordOptionNamed(std::string_view name) {
  return *std::ranges::find(kRecordOptions, name, &OptionSpec::name);
}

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

void RecordSettings::RequireApartFrom(const std::string& trace) const {
  if (std::error_code ignored; std::filesystem::equivalent(against, trace, ignored))
    throw Error(Quoted(trace) + " is the reference itself. Record into another trace");
}

RecordSettings RecordSettings::Parse(Options options) {
  RefuseUnknown(options);
  RecordSettings settings;
  settings.overwrite = ParseSwitch(options, "overwrite");
  settings.compress = ParseSwitch(options, "compress");
  settings.filter = Filter(FilterTextOf(options));
  settings.nvtx = ParseSwitch(options, "nvtx");
  settings.kokkos = ParseSwitch(options, "kokkos");
  settings.to_nvtx = ParseSwitch(options, "to-nvtx");
  if (settings.nvtx && settings.to_nvtx) {
    throw Error("--nvtx takes the place of the tool that --to-nvtx would feed; choose one");
  }
  if (settings.nvtx || settings.kokkos) settings.level = Level::kTime;
  if (options.contains("level")) {
    const auto level = FromWord<Level>(Lowercase(Trimmed(options["level"])));
    if (!level) Refuse(options, "level", "off, time, summary or full");
    settings.level = *level;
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
  ParseChecks(options, settings);
  ParseSpecials(options, settings);
  ParseInterventions(options, settings);
  settings.options = std::move(options);
  return settings;
}

}  // namespace stagescope
