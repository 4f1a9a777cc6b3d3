#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// The largest magnitude that a field has in all the calls of its stage on one rank, without its
// halo. Few rulings ask for it, so nothing is read until one does.
class ReferenceScales {
 public:
  explicit ReferenceScales(const Trace& reference) : reference_(reference) {}

  double Of(CaptureId capture);

 private:
  struct Field {
    std::vector<CaptureId> unread;
    double scale = 0;
  };
  Field& FieldOf(CaptureId capture);

  const Trace& reference_;
  CaptureId listed_ = 0;
  std::map<std::tuple<uint32_t, uint32_t, std::string_view>, Field> fields_;
};

}  // namespace stagescope
