#pragma once

#include <ostream>
#include <string>

#include "profile/speed_up.hpp"
#include "report/style.hpp"

namespace stagescope {

std::string ProfileText(const Profile& profile, const Style& style);
std::string ComparisonText(const ProfileComparison& comparison, const Style& style);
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
