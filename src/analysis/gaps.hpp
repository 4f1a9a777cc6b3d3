#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/pairing.hpp"

namespace stagescope {

// Something that could not be compared, which stands in the way of a pass.
struct Gap {
  enum class Kind : uint8_t {
    kCutShort,
    kMisuse,
    kFailure,  // Of a device or an assertion, or fields that a device could not give.
    kDoubt,    // Something else that stands in the way, which the detail says in full.
    kUnjudgedField,
    kMissingCall,
    kMissingField,
    kFailedCall,
    kAmbiguousCall,
  };

  Kind kind = Kind::kCutShort;
  bool in_reference = false;  // Which trace the ids below belong to.
  CallId call = kNone;
  CaptureId capture = kNone;
  uint32_t result = kNone;
  uint64_t count = 1;  // How many of the same kind, stage and field it stands for.
  std::string detail;
  CallId position = 0;  // The call of the run at which it belongs, for ordering.
};

// Collects gaps, keeping the first of each kind, stage and field.
class GapList {
 public:
  GapList(const Trace& reference, const Trace& run) : reference_(reference), run_(run) {}

  void Add(Gap gap);
  // What the recordings say of themselves: cut short, or with mistakes in their marks.
  void AddRecordingFaults(const CallPairing& pairing);
  // Ranks that left no files, and what a file holds that could not be read.
  void AddUnreadParts(const Filter& filter);
  void AddUnpairedCalls(const CallPairing& pairing, bool common_only);
  // In the order in which they occur.
  std::vector<Gap> Take();

 private:
  void AddCutShort(bool in_reference, uint32_t process, const CallPairing& pairing);

  const Trace& reference_;
  const Trace& run_;
  std::vector<Gap> gaps_;
  std::map<std::tuple<Gap::Kind, bool, std::string, std::string, std::string>, size_t> known_;
};

}  // namespace stagescope
