#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "locate/history.hpp"

namespace stagescope {

// One program's assignments, arranged to be looked up by the other's.
class AssignmentIndex {
 public:
  explicit AssignmentIndex(const History& of)
      : history(of), by_name_(of.names.size()), place_(of.assignments.size()) {
    for (uint32_t name = 0; name < of.names.size(); ++name) {
      if (!of.names[name].empty()) numbers_[of.names[name]] = name;
    }
    for (uint32_t i = 0; i < of.assignments.size(); ++i) {
      by_name_[of.assignments[i].name].by_cell.push_back(i);
      if (!std::isnan(of.assignments[i].value)) by_value_.push_back(i);
    }
    std::ranges::sort(by_value_, {}, [&](uint32_t i) { return of.assignments[i].value; });
    for (const uint32_t i : by_value_) by_name_[of.assignments[i].name].by_value.push_back(i);
    for (Name& name : by_name_) {
      std::ranges::stable_sort(name.by_cell, {},
                               [&](uint32_t i) { return of.assignments[i].cell; });
      for (size_t at = 1; at < name.by_cell.size(); ++at) {
        const uint32_t i = name.by_cell[at];
        const uint32_t before = name.by_cell[at - 1];
        place_[i] = of.assignments[i].cell == of.assignments[before].cell ? place_[before] + 1 : 0;
      }
    }
  }

  [[nodiscard]] bool Has(const std::string& name) const { return numbers_.contains(name); }
  // These three take a name that it has. The first is in order of time.
  [[nodiscard]] std::span<const uint32_t> To(const std::string& name, int64_t cell) const {
    return std::ranges::equal_range(To(name), cell, {},
                                    [&](uint32_t i) { return history.assignments[i].cell; });
  }
  [[nodiscard]] std::span<const uint32_t> To(const std::string& name) const {
    return by_name_[numbers_.at(name)].by_cell;
  }
  [[nodiscard]] std::span<const uint32_t> ByValue(const std::string& name) const {
    return by_name_[numbers_.at(name)].by_value;
  }
  [[nodiscard]] std::span<const uint32_t> ByValue() const { return by_value_; }
  // How many assignments to its cell came before it.
  [[nodiscard]] uint32_t PlaceOf(uint32_t assignment) const { return place_[assignment]; }

  const History& history;

 private:
  struct Name {
    std::vector<uint32_t> by_cell;
    std::vector<uint32_t> by_value;
  };
  std::map<std::string, uint32_t> numbers_;
  std::vector<Name> by_name_;
  std::vector<uint32_t> by_value_;
  std::vector<uint32_t> place_;
};

}  // namespace stagescope
