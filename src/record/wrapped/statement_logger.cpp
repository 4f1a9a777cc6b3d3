#include "record/wrapped/statement_logger.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace stagescope::wrapped {
namespace {

// Finds the variable that an address lies in.
class Namer {
 public:
  explicit Namer(const std::vector<Variable>& variables) {
    // Of two names for one array, that which the routine assigns to wins, and else the first.
    for (const bool is_written : {true, false}) {
      for (size_t number = 0; number < variables.size(); ++number) {
        int64_t start = 0;
        for (const Piece& piece : variables[number].pieces) {
          if (variables[number].is_written == is_written && piece.stride > 0)
            parts_.push_back({piece, static_cast<uint32_t>(number), start});
          start += piece.count;
        }
      }
    }
    std::ranges::reverse(parts_);
    std::ranges::stable_sort(parts_, {}, [](const Part& part) { return part.piece.first; });
  }

  void Name(Step& step) const {
    constexpr int kMostOverlaps = 64;
    auto part = std::ranges::upper_bound(parts_, step.address, {},
                                         [](const Part& other) { return other.piece.first; });
    for (int tried = 0; part != parts_.begin() && tried < kMostOverlaps; ++tried) {
      const auto& [piece, variable, start] = *--part;
      const auto offset = static_cast<int64_t>(step.address - piece.first);
      if (offset % piece.stride != 0 || offset / piece.stride >= piece.count) continue;
      step.variable = variable;
      step.cell = start + (offset / piece.stride);
      return;
    }
  }

 private:
  struct Part {
    Piece piece;
    uint32_t variable;
    int64_t start;
  };
  std::vector<Part> parts_;
};

}  // namespace

void StatementLogger::Clear() {
  entries_.clear();
  teams_.clear();
  entries_aside_ = teams_aside_ = steps_of_teams_ = 0;
}

void StatementLogger::SetAside() {
  for (entries_aside_ = entries_.size(); teams_aside_ < teams_.size(); ++teams_aside_) {
    Team& team = *teams_[teams_aside_].second;
    const std::scoped_lock lock(team.mutex);
    for (const auto& [number, entries] : team.entries) steps_of_teams_ += entries.size();
  }
  is_whole_ = is_whole_ && entries_aside_ + steps_of_teams_ <= kMostSetAside;
  if (!is_whole_) Clear();
}

void StatementLogger::StartAfresh() {
  is_whole_ = entries_.empty();
  Clear();
}

void StatementLogger::HandTo(Team& team) {
  const auto number = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_thread_num"));
  const std::scoped_lock lock(team.mutex);
  team.is_whole = team.is_whole && is_whole_ && entries_.size() < kMostSteps;
  std::ranges::copy(std::exchange(entries_, {}),
                    std::back_inserter(team.entries[number == nullptr ? 0 : number()]));
}

void StatementLogger::Write(const std::vector<Variable>& variables, bool is_in_team) const {
  StatementLog log{.is_whole = is_whole_ && !is_in_team && entries_.size() < kMostSteps};
  bool is_recent = false;
  for (const Variable& variable : variables) log.texts.push_back(variable.name);
  const Namer namer(variables);
  std::unordered_map<const char*, uint32_t> numbers;
  const auto add = [&](const Entry& entry) {
    Step step{.address = entry.address, .value = entry.value, .kind = entry.kind};
    if (entry.statement != nullptr) {
      const auto [known, is_new] = numbers.try_emplace(entry.statement, log.texts.size());
      if (is_new) log.texts.emplace_back(entry.statement);
      step.statement = known->second;
    }
    if (entry.kind == Step::Kind::kStore && is_recent) namer.Name(step);
    log.steps.push_back(step);
  };
  for (size_t i = 0, team = 0; i < entries_.size() || team < teams_.size();) {
    if (!is_recent) log.first_recent = log.steps.size();
    is_recent = i >= entries_aside_ && team >= teams_aside_;
    if (team == teams_.size() || teams_[team].first > i) {
      add(entries_[i++]);
      continue;
    }
    log.is_whole = log.is_whole && teams_[team].second->is_whole;
    for (const auto& [number, entries] : teams_[team++].second->entries)
      std::ranges::for_each(entries, add);
  }
  if (!is_recent) log.first_recent = log.steps.size();
  log.Write(std::getenv(kStatementsVariable));
}

}  // namespace stagescope::wrapped
