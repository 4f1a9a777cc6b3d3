#pragma once

#include "plugin/choice.hpp"
#include "plugin/editor.hpp"

// Where a routine, its sections and its teams begin and end, in an original and in its copy alike.
namespace stagescope::plugin {

// "kind \t name \t line \t file \n"
std::string Heading(const Routine& routine);

// `statements` are those that the function had before any were added. `text` describes it.
void MarkControl(const Routine& routine, const Routines& routines,
                 const std::vector<gimple*>& statements, tree text, Editor& editor);

// Before OpenMP's loops are taken apart, puts a stand-in call with its counters into each.
opt_pass* NewIterationPass();
// Removes a statement if it is such a stand-in; with `editor`, for a call of the recorder.
bool ReplaceIteration(gimple* statement, Editor* editor);

}  // namespace stagescope::plugin
