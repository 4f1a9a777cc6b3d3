#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/filter.hpp"
#include "base/selector.hpp"
#include "trace/option_tables.hpp"
#include "trace/specials.hpp"

namespace stagescope {

enum class Level : uint8_t { kOff, kTime, kSummary, kFull };

// In the order of stagescope::OnFailure.
enum class FailureAction : uint8_t { kAbort, kThrow, kContinue };

// Options as text, by the names in their tables. A trace's header keeps those of its recording.
using Options = std::map<std::string, std::string, std::less<>>;

inline constexpr const char* kDefaultMappingFile = "stagescope.toml";
inline constexpr const char* kNoMapping = "none";  // In place of --map's file.

const OptionSpec& RecordOptionNamed(std::string_view name);
// "STAGESCOPE_STOP_AFTER" for "stop-after".
std::string VariableName(std::string_view option);
Options OptionsFromEnvironment();
FilterText FilterTextOf(const Options& options);

struct RecordSettings {
  Options options;
  bool overwrite = false;
  Level level = Level::kFull;
  Filter filter;
  std::optional<uint64_t> max_size;
  bool compress = false;
  std::optional<CallSelector> stop_after;
  std::array<bool, kFamilies> stop_on{};
  Expectations expectations;
  uint64_t keep_last = 0;
  bool check_device = false;
  std::optional<FailureAction> on_failure;
  bool nvtx = false;
  bool kokkos = false;
  bool to_nvtx = false;
  std::optional<uint64_t> jitter;
  std::string against;
  std::string map;  // kNoMapping if there is none.
  std::string precision;
  bool isolate = false;
  bool keep_going = false;

  // A warning, if the program goes on with other values than it computed.
  [[nodiscard]] std::string Alteration() const {
    if (!jitter && !isolate) return {};
    return std::string(isolate ? "--isolate" : "--jitter") +
           " alters the program's own results: what it prints and writes is not that of an "
           "ordinary run";
  }
  // Throws Error if recording into `trace` would destroy the reference.
  void RequireApartFrom(const std::string& trace) const;
  // Throws Error, naming the option.
  static RecordSettings Parse(Options options);
};

}  // namespace stagescope
