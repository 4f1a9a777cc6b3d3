#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "record/wrapped/variables.hpp"
#include "trace/statements.hpp"

namespace stagescope::wrapped {

// The steps of one thread, for `check --locate`.
class StatementLogger {
 public:
  struct Entry {
    const char* statement;
    Address address;
    double value;
    Step::Kind kind;
  };
  // Those of the other threads of a parallel region, by their numbers.
  struct Team {
    std::mutex mutex;
    std::map<int, std::vector<Entry>> entries;
    bool is_whole = true;
  };

  void Add(Step::Kind kind, const char* statement, Address address, double value) {
    if (entries_.size() < kMostSteps) entries_.push_back({statement, address, value, kind});
  }
  // The steps so far are no part of the call that is wanted. They are kept while they are few.
  void SetAside();
  // For a thread that joins a team.
  void StartAfresh();
  // The team's steps come after those so far.
  void Include(std::shared_ptr<Team> team) {
    teams_.emplace_back(entries_.size(), std::move(team));
  }
  void HandTo(Team& team);
  // Inside a team, the steps of the other threads are missing. Throws Error.
  void Write(const std::vector<Variable>& variables, bool is_in_team) const;

 private:
  static constexpr size_t kMostSteps = 30'000'000;
  static constexpr size_t kMostSetAside = 10'000'000;

  void Clear();

  std::vector<Entry> entries_;
  std::vector<std::pair<size_t, std::shared_ptr<Team>>> teams_;
  size_t entries_aside_ = 0;
  size_t teams_aside_ = 0;
  size_t steps_of_teams_ = 0;  // Of those aside.
  bool is_whole_ = true;
};

}  // namespace stagescope::wrapped
