#include "verdict/spread.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/cell_scan.hpp"

namespace stagescope {

double ShareOfCells(const ArrayPair& arrays, const Spread& spread,
                    const std::function<bool(const CellPair&, double)>& counts) {
  struct Count {
    uint64_t compared = 0;
    uint64_t beyond = 0;
    void Merge(const Count& other) {
      compared += other.compared;
      beyond += other.beyond;
    }
  };
  double rescaling = 1;
  const auto visit = [&](Count& count, const CellBatch<2>& batch) {
    for (size_t i = 0; i < batch.cells[0].size(); ++i) {
      const CellPair& cell = batch.cells[0][i];
      count.compared += cell.kind == CellKind::kCompared;
      count.beyond += counts(cell, batch.cells[1][i].error * rescaling);
    }
  };
  double share = 1;
  for (const auto& [twins, its_rescaling] : spread.twins) {
    rescaling = its_rescaling;
    const ArrayPair noise = ArrayPair::Of(twins);
    if (noise.shape() != arrays.shape()) return 0;
    const auto count = ScanCells<Count, 2>({&arrays, &noise}, Region::kInterior, {}, visit);
    share =
        std::min(share, static_cast<double>(count.beyond) / static_cast<double>(count.compared));
  }
  return share;
}

}  // namespace stagescope
