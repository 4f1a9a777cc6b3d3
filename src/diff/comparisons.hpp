#pragma once

#include <vector>

#include "base/recent_map.hpp"
#include "diff/result.hpp"

namespace stagescope {

// Compares the run's captures with their partners a batch ahead of the judge, on all cores and on
// all the processes of the team. An input is usually a recent output, and is then not read again.
class Comparisons {
 public:
  Comparisons(const DiffResult& result, const std::vector<CaptureId>& partners, Progress& progress)
      : result_(result), partners_(partners), progress_(progress) {}

  // Takes the captures that have a partner, in order. Throws Error.
  Comparison Of(CaptureId run);

 private:
  void CompareBatch();
  Hash KeyOf(const FieldPair& pair);

  const DiffResult& result_;
  const std::vector<CaptureId>& partners_;
  Progress& progress_;
  CaptureId first_ = 0;
  std::vector<std::shared_ptr<Comparison>> batch_;  // Null where the hashes are equal.
  RecentMap<Hash, std::shared_ptr<Comparison>, HashHasher, 1 << 11U> recent_;
  std::unordered_map<const FieldInfo*, Hash> layouts_;
};

}  // namespace stagescope
