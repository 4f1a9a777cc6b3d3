#pragma once

#include <string>

#include "diff/result.hpp"
#include "report/style.hpp"

// Error against depth: each stage's error beside its noise.
namespace stagescope {

// Unless `is_whole`, inner stages fold into those around them until the table fits a screen.
std::string DepthText(const DiffResult& diff, bool is_whole, const Style& style);
// One line for each array of logits.
Lines LogitLines(const DiffResult& diff);
// A standalone SVG, in the colour of the text around it. Empty if nothing differs.
std::string DepthPlot(const DiffResult& diff);

}  // namespace stagescope
