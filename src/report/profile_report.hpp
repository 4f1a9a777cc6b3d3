#pragma once

#include <ostream>
#include <string>

#include "profile/speed_up.hpp"
#include "report/document.hpp"

namespace stagescope {

Document ProfileReport(const Profile& profile, bool all, const Style& style);
Document SpeedUpReport(const ProfileComparison& comparison, const Style& style);
// `comparison` may be null.
std::string ProfileJson(const Profile& profile, const ProfileComparison* comparison);
std::string ProfileCsv(const Profile& profile);
std::string ProfileCtest(const Profile& profile);
// For flame graphs: a line for each path, with its exclusive nanoseconds. It needs a tree.
std::string FoldedStacks(const Profile& profile);
// The JSON of Chrome's tracing, which Perfetto opens.
void WriteTimeline(const CallTimes& times, const Filter& filter, std::ostream& out);

// "rank 1 thread 3", or nothing for the whole trace.
std::string GroupName(const Profile& profile, const ProfileGroup& group);

}  // namespace stagescope
