#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// Links each input to the output that last wrote it, by buffer, content hash and name.
class Lineage {
 public:
  explicit Lineage(const Trace& trace) : trace_(trace) {}

  // Takes each capture once, in order. For an input it returns the writer, or kNone.
  CaptureId Add(CaptureId capture);

 private:
  struct Extent {
    uint64_t end;
    CaptureId writer;
  };
  // Addresses belong to a process.
  using Address = std::pair<uint32_t, uint64_t>;

  [[nodiscard]] std::pair<Address, uint64_t> ExtentOf(CaptureId capture) const;
  [[nodiscard]] CaptureId WriterOf(CaptureId input) const;
  [[nodiscard]] CaptureId LatestOverlapping(CaptureId input) const;
  void Remember(CaptureId output);

  const Trace& trace_;
  uint32_t rank_ = 0;
  std::map<Address, Extent> by_buffer_;
  std::unordered_map<Hash, CaptureId, HashHasher> by_hash_;
  std::unordered_map<std::string_view, CaptureId> by_name_;
};

}  // namespace stagescope
