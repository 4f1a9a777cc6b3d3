#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nonfinite/origins.hpp"
#include "report/document.hpp"

namespace stagescope {

Document OriginsReport(const OriginSearch& search, bool all, const Style& style);
std::string OriginsJson(const OriginSearch& search);

// What both forms are made from.
std::optional<Index> FirstCell(const Trace& trace, const Birth& birth);
// The inputs of the call, with their values at the origin's first cell where they have that cell.
std::vector<std::pair<CaptureId, std::optional<Value>>> InputsAt(const Trace& trace,
                                                                 const Birth& birth);
Lines ExplainOrigin(const OriginSearch& search, const SpecialOrigin& origin,
                    const Style& style = Style());
NextSteps StepsAfter(const Trace& trace, const SpecialOrigin& origin);

}  // namespace stagescope
