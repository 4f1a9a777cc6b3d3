#pragma once

#include <string>
#include <string_view>

#include "base/filter.hpp"
#include "trace/job.hpp"

// How a run claims a trace directory. No function here removes a file that is being written, or
// one that another rank of the same job may have written.
namespace stagescope {

// Whether a process goes on with its rank's latest recording, as the programs of a script do.
enum class Round : uint8_t { kLatest, kNext };

// For a rank of a job that has an id: enters it in the directory, and returns the id of its run.
// Launchers reuse ids, so that differs from job.id's earlier run if this rank took part in that.
// The ranks that `filter` drops take no seat. Throws Error where PrepareTraceDirectory would.
std::string TakeSeat(const std::string& directory, const Job& job, Round round, bool overwrite,
                     const Filter& filter = {});

// Creates the directory if need be. If it holds an earlier run, that is removed under `overwrite`,
// and is otherwise an Error. It never removes any other kind of file. Returns whether the run has
// seats.
bool PrepareTraceDirectory(const std::string& directory, std::string_view run, uint32_t rank,
                           bool overwrite, const Filter& filter = {});

}  // namespace stagescope
