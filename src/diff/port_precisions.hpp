#pragma once

#include <map>
#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// The precision at which each field of the reference is to be nudged: the coarsest of its own, the
// declared one, and that of the port's field of its name.
class PortPrecisions {
 public:
  // `declared` is for PrecisionNamed. `given` is a trace of the port, or null.
  PortPrecisions(std::string declared, const Trace* given);

  [[nodiscard]] const std::string& declared() const { return declared_; }

  [[nodiscard]] Precision Of(const Trace& reference, CaptureId capture) const;

 private:
  std::string declared_;
  Precision finest_;  // For fields that the port has under other names.
  // By stage and name in lower case; under an empty stage, the coarsest of each name.
  std::map<std::pair<std::string, std::string>, Precision> known_;
};

}  // namespace stagescope
