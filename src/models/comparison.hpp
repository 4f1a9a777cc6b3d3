#pragma once

#include "models/trial.hpp"

namespace stagescope::models {

// Compares two models in this process. docs/method.md has the method. It throws Error, and what the
// models throw.
class ModelComparison {
 public:
  ModelComparison(Model reference, Model port, DiffOptions options);

  [[nodiscard]] const Trial& outcome() const { return *trial_; }

 private:
  [[nodiscard]] std::unique_ptr<Trial> Judge(uint32_t depth, const Pass* untouched);
  void MeasureUnisolated(const Pass& port);
  bool DropLinksThatSpoil();
  bool DropLinksThatDoNotHelp();
  [[nodiscard]] bool IsWorthItsLink(uint32_t id, const Pass& without, const Links& others) const;
  void Drop(uint32_t id);
  [[nodiscard]] bool IsAsCloseAsWatched(const Pass& watched, const Pass& untouched) const;
  void JudgeUntouched(const Pass& watched);
  void AddLogits(const Pass& reference, const Pass& port);
  void Annotate(Trial& trial) const;

  std::array<Model, 2> models_;
  DiffOptions options_;
  ArrayPool pool_;
  Pass reference_;
  Pass untouched_reference_;
  Linker linker_;
  ElementType coarsest_ = ElementType::kFloat64;
  std::unordered_map<std::string, double> unisolated_;  // By the port's key.
  std::set<std::string> tested_;                        // The keys whose links are known to help.
  std::vector<std::string> without_effect_;
  IdleRows idle_;
  std::unique_ptr<Trial> trial_;
};

}  // namespace stagescope::models
