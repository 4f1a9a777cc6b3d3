#pragma once

#include <map>

#include "diff/result.hpp"

namespace stagescope {

// Gathers what a result says besides its verdict: its notices, and the outputs that go untested.
class FieldSurvey {
 public:
  explicit FieldSurvey(DiffResult& result);

  // Takes each wanted result once it is judged.
  void Take(uint32_t number, const Comparison& comparison);
  // Once the ledger is closed.
  void Finish();
  [[nodiscard]] bool has_compared() const { return has_compared_; }

 private:
  DiffResult& result_;
  bool is_repeat_;  // Both sides come from one command.
  bool has_compared_ = false;
  Notices notices_;
  // By stage and name; none once a call has tested it.
  std::map<std::pair<uint32_t, std::string_view>, std::optional<Untested>> outputs_;
};

// A forgotten end changes the paths of all later stages. kNone if there is none.
CallId UnendedParent(const Trace& trace);

}  // namespace stagescope
