#pragma once

#include <mutex>
#include <set>
#include <string>

#include "trace/writer.hpp"

// What the recorder tells the user and the trace.
namespace stagescope {

// Prints "stagescope: MESSAGE" on standard error.
void Say(const std::string& message);

template <class Event>
void WriteEvent(TraceWriter& writer, const Event& event) {
  std::string frame;
  AppendFrame(frame, event);
  writer.Append(frame);
}

// For what would otherwise be said at every call. Thread-safe.
class Notices {
 public:
  // Says the message and returns true, unless the subject has come up before.
  bool SayOnce(const std::string& subject, const std::string& message);

 private:
  std::mutex mutex_;
  std::set<std::string> subjects_;
};

}  // namespace stagescope
