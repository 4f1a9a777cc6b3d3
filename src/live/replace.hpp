#pragma once

#include "compare/field_pair.hpp"
#include "kernels/nudge.hpp"

namespace stagescope {

// Writes the reference's values over the run's array at `data`, rounded to its type and then
// nudged. Fill stays fill, and a port's halo that differs stays as it is. False if the run's type
// cannot hold them, in which case nothing is written.
bool ReplaceWithReference(const FieldPair& pair, const std::optional<Nudge>& nudge, bool is_port,
                          std::byte* data);

struct NudgedInput {
  std::string cells;        // Dense; empty if the input is nudged already.
  bool is_farther = false;  // Code before the call has moved some cells more than a nudge does.
};
// Each cell becomes the reference's, nudged, unless it is farther from that as it is. So a second
// nudge changes nothing, and no input needs to be put back, whatever threads and stages share it.
NudgedInput NudgeInput(const FieldPair& pair, const Nudge& nudge);
void Overwrite(const FieldInfo& field, const std::string& cells, std::byte* data);

}  // namespace stagescope
