#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "ledger/notice.hpp"
#include "trace/trace.hpp"

// Comparing a file of arrays, which has no stages of its own, with anything else.
namespace stagescope {

using SharedTrace = std::shared_ptr<const Trace>;

// Replaces either trace by one whose stages and names meet the other's.
void MeetFlatFiles(SharedTrace& reference, SharedTrace& run, Notices& notices);

void NoteOtherAttributes(const Trace& reference, const Trace& run, Notices& notices);

// A variable that counts time from another date, or in another unit, so that equal numbers lie.
struct OtherClock {
  std::string variable;
  std::array<std::string, 2> units;
};
std::vector<OtherClock> FindOtherClocks(const Trace& reference, const Trace& run);

}  // namespace stagescope
