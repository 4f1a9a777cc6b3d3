#pragma once

#include <map>
#include <string>
#include <vector>

#include "match/pairing.hpp"

namespace stagescope {

// Guesses the partner of each call of a running program as it begins, when nothing is known of the
// calls to come: by path and meta values, and then in order. The verdict does not rest on it.
class CallGuesser {
 public:
  CallGuesser(const Trace& reference, const Filter& run_filter);

  // Gives each call the partner that it had in an earlier run of the same program.
  void LearnFrom(const Trace& earlier);
  // Takes each call of the run once, in order. kNone if it has no partner.
  CallId Pair(const Trace& run, CallId call);
  // In place of Pair, for a joined reference: the call of which this one does the part that starts
  // there. It takes each call once; kNone if there is none.
  CallId FindForPart(const Trace& run, CallId call, const Index& start);

 private:
  struct Queue {
    std::vector<CallId> calls;
    size_t next = 0;
    bool concurrent = false;
    bool is_iteration = false;  // Of a wrapped loop, whose calls follow each other on any thread.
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
  Queue* FindQueue(const Trace& run, CallId own, bool by_all_keys);

  const Trace& reference_;
  bool is_wrapped_;
  std::map<std::string, Stage> stages_;
  std::map<std::string, std::vector<Stage*>> by_letters_;
  std::vector<bool> taken_;
  std::map<std::pair<std::string, uint64_t>, CallId> learnt_;  // By path and number.
  // The same for the stages of a wrapped program that run on several threads, by path and meta.
  std::map<std::pair<std::string, std::string>, std::deque<CallId>> learnt_in_loops_;
};

}  // namespace stagescope
