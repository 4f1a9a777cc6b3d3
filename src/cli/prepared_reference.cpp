#include "cli/prepared_reference.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/outputs.hpp"
#include "formats/open.hpp"
#include "match/mapping.hpp"
#include "trace/copy.hpp"
#include "trace/directory.hpp"
#include "trace/reader.hpp"

namespace stagescope {

PreparedReference::PreparedReference(const Options& given, const RecordSettings& settings,
                                     const std::string& trace)
    : path_(settings.against) {
  if (path_.empty()) return;
  const auto reference = std::make_shared<Trace>(OpenTrace(given.at("against")));
  if (reference->captures().empty() ||
      (settings.isolate && !std::ranges::all_of(reference->captures(), &Capture::has_values))) {
    throw Error(Quoted(reference->path) +
                " keeps no values to compare with. Record it with --level full");
  }
  if (settings.map != kNoMapping) {
    MapReference(reference, LoadMapping(given.contains("map") ? given.at("map") : ""), nullptr,
                 true);
  }
  if (IsNativeTrace(path_)) return;
  const std::filesystem::path beside =
      std::filesystem::weakly_canonical(std::filesystem::absolute(trace + "/.."));
  path_ = beside / ("converted-" + RunTag(NewRunId()) + ".trace");
  const NoMoreOpen mask({reference->path});
  WriteTraceCopy(*reference, copy_.emplace(path_).path());
}

}  // namespace stagescope
