#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "trace/trace.hpp"

// Seeing the ranks and blocks of a run as one process that works on whole arrays.
namespace stagescope {

std::set<std::string> PlacedNames(const Trace& trace);
// Whether a process has several pieces of one field.
bool HasBlocks(const Trace& trace);
// Whether the two cannot be compared piece by piece.
bool AreDecomposedDifferently(const Trace& first, const Trace& second);

struct JoinRules {
  // A field of such a name that declares no place is the whole array, if only one call has it.
  std::set<std::string> placed_names;
  // A field that cannot be joined becomes a note that prevents a pass, unless this declines it.
  std::function<bool(const std::string& path, const std::string& field)> wants;
  bool keeps_partial = false;  // See Terms::is_partial.
};

Trace JoinTrace(const std::shared_ptr<const Trace>& source, const JoinRules& rules);

}  // namespace stagescope
