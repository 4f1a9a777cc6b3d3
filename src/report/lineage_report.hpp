#pragma once

#include <string>

#include "lineage/lineage_graph.hpp"
#include "report/style.hpp"

namespace stagescope {

std::string LineageText(const LineageGraph& graph, const LineageWalk& walk, const Style& style);
std::string LineageJson(const LineageGraph& graph, const LineageWalk& walk);
// For Graphviz.
std::string LineageDot(const LineageGraph& graph, const LineageWalk& walk);

}  // namespace stagescope
