#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/view.hpp"

namespace stagescope {

// Builds a trace of one process, call by call, whose arrays are in memory.
class MemoryTrace {
 public:
  explicit MemoryTrace(Origin origin = {});

  // `call` needs no stage or process.
  CallId AddCall(const std::string& path, Call call, std::vector<MetaItem> meta);
  // `field.strides` describe `data`, which must stay valid until Release. Without a summary, the
  // capture is given a hash that no other has.
  CaptureId AddCapture(Capture capture, FieldInfo field, const std::byte* data,
                       CaptureDetails details = {});
  // Takes a copy of a capture's values, for when the program is about to change them; or, if there
  // is one, another reader of the same bytes.
  void Retain(CaptureId capture, std::shared_ptr<const ArrayReader> same = nullptr);
  void Release(CaptureId capture);

  Trace& trace() { return trace_; }

 private:
  class Store;

  Trace trace_;
  std::shared_ptr<Store> store_;
  std::unordered_map<std::string, uint32_t> fields_;
};

}  // namespace stagescope
