#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/call_times.hpp"
#include "report/json.hpp"
#include "server/query.hpp"

namespace stagescope {

// The calls of a trace in lanes: one for each depth of each thread and stream. report/timeline.cpp
// needs no depths, since the viewers of its format nest a track's spans.
class Timeline {
 public:
  // Throws Error if there are no calls.
  explicit Timeline(const CallTimes& times);

  // The query's `range`, in nanoseconds from the first call. A stage has the colour of its position
  // in `coloured`, so that it has the same in both runs.
  [[nodiscard]] Json Within(const Query& query, const std::vector<std::string>& coloured) const;

 private:
  struct Lane {
    enum Kind : uint8_t { kThread, kAdded, kStream };
    uint32_t process;
    Kind kind;
    uint32_t number;
    uint32_t depth;

    auto operator<=>(const Lane&) const = default;
  };
  struct Bar {
    CallId call;
    double begin;
    double end;
  };

  [[nodiscard]] std::string NameOf(const Lane& lane) const;

  const Trace& trace_;
  std::map<Lane, std::vector<Bar>> lanes_;  // In the order in which they begin.
  double first_ = HUGE_VAL;
  double last_ = -HUGE_VAL;
  bool has_several_hosts_;
};

}  // namespace stagescope
