#pragma once

#include <set>
#include <string>

#include "base/mutex.hpp"
#include "base/selector.hpp"
#include "record/open_call.hpp"

namespace stagescope {

// Looks for the call that --at or --stop-after names. Thread-safe.
class CallFinder {
 public:
  explicit CallFinder(CallSelector selector) : selector_(std::move(selector)) {}

  // Every call must be asked about, since each keeps for those inside it which conditions it met.
  bool Matches(OpenCall& call, const OpenCall* parent, std::span<const MetaItem> meta,
               uint32_t rank);
  // Says that the option matched no call, and what came closest.
  [[nodiscard]] std::string DescribeMiss(const std::string& option);

 private:
  const CallSelector selector_;
  Mutex mutex_;
  std::set<std::string> paths_ GUARDED_BY(mutex_);
  std::string candidate_ GUARDED_BY(mutex_);  // The latest call of the stage that is asked for.
};

}  // namespace stagescope
