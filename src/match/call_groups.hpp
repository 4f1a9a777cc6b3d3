#pragma once

#include <set>
#include <string>
#include <vector>

#include "trace/trace.hpp"

// Which calls of different ranks and blocks do the same step of the work. No clock decides it.
namespace stagescope {

// One order for things that each rank goes through in its own sequence. They are numbered from 0
// as they are first seen.
class MergedOrder {
 public:
  void NextRank() {
    is_first_ = anchors_.empty();
    reached_ = 0;
  }
  void Visit(uint32_t item);
  // By item.
  [[nodiscard]] std::vector<uint32_t> Positions() const;

 private:
  std::vector<uint32_t> anchors_;  // The item of the first rank that each comes at or after.
  bool is_first_ = true;
  uint32_t reached_ = 0;
};

// Ranges of calls or captures, one for each rank, the longest first.
using RankRanges = std::vector<std::pair<uint32_t, uint32_t>>;
RankRanges CapturesByRank(const Trace& trace);

// "ranks 1, 2", or only how many there are.
std::string RanksText(const std::set<uint32_t>& ranks);

struct CallGroups {
  std::vector<uint32_t> of_call;  // Groups are numbered in the order in which they begin.
  uint32_t count = 0;
  std::set<std::string> part_keys;  // Meta values that only tell which rank or block a call is.
};

CallGroups GroupCalls(const Trace& trace);
// For each capture, a number that grows as the job goes on, and compares across ranks.
std::vector<uint32_t> MomentsOf(const Trace& trace, const CallGroups& groups);

}  // namespace stagescope
