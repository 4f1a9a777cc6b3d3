#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nonfinite/origins.hpp"
#include "report/places.hpp"
#include "report/style.hpp"

namespace stagescope {

std::string OriginsText(const OriginSearch& search, bool all, const Style& style);
std::string OriginsJson(const OriginSearch& search);

// What both forms are made from.
std::optional<Index> FirstCell(const Trace& trace, const Birth& birth);
// The inputs of the call, with their values at the origin's first cell where they have that cell.
std::vector<std::pair<CaptureId, std::optional<Value>>> InputsAt(const Trace& trace,
                                                                 const Birth& birth);
std::vector<std::string> ExplainOrigin(const OriginSearch& search, const SpecialOrigin& origin);
NextSteps StepsAfter(const Trace& trace, const SpecialOrigin& origin);

}  // namespace stagescope
