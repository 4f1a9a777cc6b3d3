#pragma once

#include <atomic>
#include <string>

#include "record/marks.hpp"
#include "record/perturbation/live_hook.hpp"
#include "trace/conform.hpp"
#include "trace/writer.hpp"

namespace stagescope {

// The recorder's end of --against: it loads the live library, feeds it, and passes on what it says.
// Members throw Error if the comparison cannot go on.
class LiveLink {
 public:
  // In place of the library, for the recordings that begin while it is set.
  static inline std::atomic<const LiveHook*> listener = nullptr;

  LiveLink(const Origin& origin, const std::string& trace, bool judges, TraceWriter& writer);

  void Begin(const BeginEvent& event, const std::string& path);
  // Whether the program's array now holds the reference's values.
  bool Capture(const CaptureEvent& event, const FieldMark& field);
  // The fields that `wrap` found in the reference's call.
  std::vector<ExpectedField> Expect(uint64_t call);
  void End(uint64_t call);
  // Once the trace is closed. With `concludes` it says the verdict, and returns its exit status.
  int Close(bool concludes);

  [[nodiscard]] bool wants_stop() const { return wants_stop_; }

 private:
  bool Obey(const LiveReply& reply);

  TraceWriter& writer_;
  const LiveHook* hook_;
  void* live_ = nullptr;
  std::atomic<bool> wants_stop_ = false;
};

}  // namespace stagescope
