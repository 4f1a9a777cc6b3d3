#pragma once

#include "models/links.hpp"

namespace stagescope::models {

// By the port's key: the rows along the last axis that are not judged.
using IdleRows = std::map<std::string, std::vector<uint64_t>>;

// A copy of `values` that has those rows from `source`.
ArrayView WithRowsOf(const ArrayView& source, const std::vector<uint64_t>& rows,
                     const ArrayView& values);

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
               uint32_t depth, const IdleRows& idle = {});
  IsolatedPass(const IsolatedPass&) = delete;
  IsolatedPass& operator=(const IsolatedPass&) = delete;

  [[nodiscard]] const Pass& pass() const { return pass_; }
  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }  // By tap.
  // Its key, and those under which its replacement comes by again.
  [[nodiscard]] std::vector<std::string> KeysOf(uint32_t tap) const;

 private:
  // A value of the reference, the part and order of it, and the hash that the port went on with.
  using Handed = std::tuple<uint32_t, int64_t, std::vector<size_t>, uint64_t, uint64_t>;

  std::optional<ArrayView> Isolate(Tap& tap, const Link& link, Use& use);

  const Pass& reference_;
  Pass pass_;
  std::vector<Use> uses_;
  std::set<Handed> handed_;
};

// The mean error of a linked tap, over the reference's mean size. Infinite for a NaN of its own.
double ErrorOf(const Tap& tap, const Tap& partner, const Fit& fit);

}  // namespace stagescope::models
