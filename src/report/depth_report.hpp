#pragma once

#include <string>

#include "diff/result.hpp"
#include "report/document.hpp"

// Error against depth: each stage's error beside its noise.
namespace stagescope {

// Unless `is_whole`, inner stages fold into those around them until the table fits a screen.
void AddDepthTable(const DiffResult& diff, bool is_whole, const Style& style, Document& out);
// One line for each array of logits.
Lines LogitLines(const DiffResult& diff);
// A standalone SVG, in the colour of the text around it. Empty if nothing differs. Each dot
// has its position in `depth` as `data-row`.
std::string DepthPlot(const DiffResult& diff, std::span<const DepthRow> depth);

}  // namespace stagescope
