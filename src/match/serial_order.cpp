#include "match/serial_order.hpp"

#include <algorithm>
#include <map>

#include "trace/conform.hpp"

namespace stagescope {

bool SortAsIfSerial(const Trace& trace, std::vector<CallId>& calls) {
  std::map<CallId, std::vector<double>> places;
  bool is_known = true;
  for (const CallId id : calls) {
    const std::vector<MetaItem> meta = trace.InheritedMeta(id);
    CallId in_loop = id;
    while (trace.calls()[in_loop].parent != kNone &&
           FindMeta(trace.MetaOf(in_loop), kLoopKeys[1]) == nullptr)
      in_loop = trace.calls()[in_loop].parent;
    places[id] = {static_cast<double>(trace.calls()[in_loop].parent)};
    for (const char* key : kLoopKeys) {
      const MetaValue* value = FindMeta(meta, key);
      places[id].push_back(value == nullptr ? 0 : MetaNumber(*value).value_or(0));
    }
    is_known = is_known && FindMeta(meta, kLoopKeys[1]) != nullptr;
  }
  std::ranges::stable_sort(calls, {}, [&](CallId id) -> const auto& { return places[id]; });
  return is_known;
}

}  // namespace stagescope
