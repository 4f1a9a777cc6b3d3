#pragma once

#include <map>
#include <set>

#include "base/filter.hpp"
#include "models/fit.hpp"
#include "models/pass.hpp"

// Which arrays of the port stand for which of the reference.
namespace stagescope::models {

struct Link {
  uint32_t reference = kNone;  // The tap that it was paired with.
  std::optional<Fit> fit;      // None for results of unequal shapes.
  bool is_named = false;       // The two have the same name, in layers of the same name.
};
// By the key of the port's tap.
using Links = std::unordered_map<std::string, Link>;

class Linker {
 public:
  // Only the layers that `filter` keeps are paired.
  Linker(const Pass& reference, Filter filter)
      : reference_(reference), filter_(std::move(filter)) {}

  // From the port's first pass: by names, and by values that are as alike as the results are.
  void Start(const Pass& port);
  // From an isolated pass, which shows what an earlier error had spoilt. Before each tap of
  // `faulty` it also tries the likeliest pair that is left. False if nothing was added.
  bool Extend(const Pass& port, const std::vector<uint32_t>& faulty);
  // They are never paired so again.
  void Refuse(const std::vector<std::string>& keys);

  [[nodiscard]] const Links& links() const { return links_; }

 private:
  class Round;

  const Pass& reference_;
  Filter filter_;
  Links links_;
  std::set<std::pair<std::string, uint32_t>> refused_;  // With the reference's first tap.
};

// Of each layer: its label, without what only one model has around all its layers.
std::array<std::vector<std::string>, 2> CommonLabels(const Pass& reference, const Pass& port);

}  // namespace stagescope::models
