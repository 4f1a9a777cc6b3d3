#pragma once

#include "models/links.hpp"

namespace stagescope::models {

// A pass of the port in which each linked array is saved, and then replaced by the reference's.
class IsolatedPass {
 public:
  struct Use {
    std::optional<Link> link;  // None if it has none, or has another shape in this pass.
    uint32_t value = kNone;    // The reference's first tap with the linked values.
    bool is_judged = false;  // It is not state, an argument, or a replacement that comes by again.
    bool is_replaced = false;
  };

  IsolatedPass(const Model& model, const Pass& reference, const Links& links, ArrayPool& pool,
               uint32_t depth);
  IsolatedPass(const IsolatedPass&) = delete;
  IsolatedPass& operator=(const IsolatedPass&) = delete;

  [[nodiscard]] const Pass& pass() const { return pass_; }
  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }  // By tap.

 private:
  std::optional<ArrayView> Isolate(Tap& tap, const Link& link, Use& use);

  const Pass& reference_;
  Pass pass_;
  std::vector<Use> uses_;
  std::set<std::tuple<uint32_t, uint64_t, uint64_t>> handed_;  // Values, with the port's hashes.
};

// The mean error of a linked tap, over the reference's mean size. Infinite for a NaN of its own.
double ErrorOf(const Tap& tap, const Tap& partner, const Fit& fit);

}  // namespace stagescope::models
