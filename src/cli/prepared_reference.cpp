#include "cli/prepared_reference.hpp"

#include <algorithm>
#include <filesystem>

#include "analysis/mapping.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/open.hpp"
#include "trace/copy.hpp"
#include "trace/directory.hpp"
#include "trace/reader.hpp"

namespace stagescope {

PreparedReference::PreparedReference(const Options& given, const RecordSettings& settings,
                                     const std::string& trace)
    : path_(settings.against) {
  if (path_.empty()) return;
  const auto reference = std::make_shared<Trace>(OpenTrace(given.at("against")));
  if (std::error_code ignored; std::filesystem::equivalent(path_, trace, ignored)) {
    throw Error(Quoted(trace) + " is the reference itself. Record into another trace");
  }
  if (reference->captures.empty() ||
      (settings.isolate && !std::ranges::all_of(reference->captures, &Capture::has_values))) {
    throw Error(Quoted(reference->path) +
                " keeps no values to compare with. Record it with --level full");
  }
  if (!settings.map.empty()) MapReference(reference, LoadMapping(given.at("map")), nullptr, true);
  has_several_processes_ = reference->processes.size() > 1;
  if (IsNativeTrace(path_)) return;
  const std::filesystem::path beside = std::filesystem::absolute(trace + "/..").lexically_normal();
  path_ = beside / ("converted-" + RunTag(NewRunId()) + ".trace");
  WriteTraceCopy(*reference, copy_.emplace(path_).path());
}

}  // namespace stagescope
