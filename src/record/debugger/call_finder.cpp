#include "record/debugger/call_finder.hpp"

#include "base/text.hpp"

namespace stagescope {

bool CallFinder::Matches(OpenCall& call, const OpenCall* parent, std::span<const MetaItem> meta,
                         uint32_t rank) {
  const bool is_candidate = call.stage->path == selector_.path;
  if (is_candidate || call.number == 0) {
    const MutexLock lock(mutex_);
    paths_.insert(call.stage->path);
    if (is_candidate)
      candidate_ = call.Name() + (meta.empty() ? "" : " (" + DescribeMeta(meta) + ")");
  }
  bool matches = is_candidate && selector_.number.value_or(call.number) == call.number;
  for (size_t i = 0; i < selector_.conditions.size(); ++i) {
    const auto& [key, wanted] = selector_.conditions[i];
    bool met = parent != nullptr && ((parent->conditions_met >> i) & 1U) != 0;
    if (const MetaValue* value = FindMeta(meta, key)) met = MetaMatches(*value, wanted);
    met = met || (key == kRankKey && wanted == std::to_string(rank));
    call.conditions_met |= static_cast<uint64_t>(met) << i;
    matches = matches && met;
  }
  return matches;
}

std::string CallFinder::DescribeMiss(const std::string& option) {
  const MutexLock lock(mutex_);
  return option + " '" + selector_.Text() + "' matched no call; " +
         (candidate_.empty() ? DescribeNearest(selector_.path, {paths_.begin(), paths_.end()})
                             : "the last was " + candidate_);
}

}  // namespace stagescope
