#pragma once

#include "diff/diff.hpp"

struct MpiModule;

namespace stagescope {

// The processes that mpirun has started with this command; by default, this process alone. The
// first one reports, and the others exit when they have given their share, even if that is nothing.
// Processes that were not all given the same work each do their own.
class MpiTeam {
 public:
  explicit MpiTeam(const std::vector<std::string>& inputs);
  MpiTeam(const MpiTeam&) = delete;
  MpiTeam& operator=(const MpiTeam&) = delete;
  ~MpiTeam();

  [[nodiscard]] const Team& team() const { return team_; }

 private:
  std::string Gather(const std::string& own);

  const MpiModule* module_ = nullptr;
  Team team_;
};

}  // namespace stagescope
