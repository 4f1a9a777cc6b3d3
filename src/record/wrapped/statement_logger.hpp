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
  };

  void Add(Step::Kind kind, const char* statement, Address address, double value) {
    if (entries_.size() < kMostSteps) entries_.push_back({statement, address, value, kind});
  }
  void Clear();
  // The team's steps come after those so far.
  void Include(std::shared_ptr<Team> team) {
    teams_.emplace_back(entries_.size(), std::move(team));
  }
  void HandTo(Team& team);
  // Throws Error.
  void Write(const std::string& path, const std::vector<Variable>& variables) const;

 private:
  static constexpr size_t kMostSteps = 30'000'000;

  std::vector<Entry> entries_;
  std::vector<std::pair<size_t, std::shared_ptr<Team>>> teams_;
};

}  // namespace stagescope::wrapped
