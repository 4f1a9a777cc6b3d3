#pragma once

#include "trace/events.hpp"
#include "trace/job.hpp"

// What the process can find out about itself.
namespace stagescope {

Origin DescribeProcess(const Job& job, const RecordSettings& settings);

}  // namespace stagescope
