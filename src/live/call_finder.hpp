#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/pairing.hpp"

namespace stagescope {

// Pairs each call of a running program with one of the reference as it begins, when nothing is
// known of the calls to come: by path and meta values, and then in order.
class CallFinder {
 public:
  CallFinder(const Trace& reference, uint32_t rank, const Filter& run_filter);

  // Takes each call of the run once, in order.
  void Pair(const Trace& run, CallId call);
  // In place of Pair, for a joined reference: the call of which this one does the part that starts
  // there. It takes each call once; kNone if there is none.
  CallId FindForPart(const Trace& run, CallId call, const Index& start);
  [[nodiscard]] const CallPairing& pairing() const { return pairing_; }
  // For a run that was stopped: the calls of the reference that it had not come to are not missing.
  void ExcuseLaterCalls();
  // For a reference of several processes, whose other calls may be those of the run's other ones.
  void ExcuseAllCalls();

 private:
  struct Queue {
    std::vector<CallId> calls;
    size_t next = 0;
    bool concurrent = false;
    uint32_t run_thread = kNone;
    std::map<Index, size_t> next_by_part;
  };
  struct Stage {
    std::vector<CallId> calls;
    std::map<std::string, bool> keys;  // Whether each has only whole numbers and text.
    std::map<std::vector<std::string>, std::map<std::string, Queue>>
        queues;  // By the keys in common.
  };

  Stage* FindStage(const std::string& path);
  Queue* FindQueue(Stage& stage, const std::vector<MetaItem>& meta);

  const Trace& reference_;
  std::map<std::string, Stage> stages_;
  std::map<std::string, std::vector<Stage*>> by_letters_;
  CallPairing pairing_;
};

}  // namespace stagescope
