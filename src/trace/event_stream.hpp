#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/file.hpp"
#include "trace/events.hpp"

namespace stagescope {

// Reads the frames that an events file held when it was opened, checking each.
class EventStream {
 public:
  struct Frame {
    uint16_t type;
    std::string_view payload;  // Valid until the next call of Next.

    [[nodiscard]] bool Is(EventType wanted) const { return type == static_cast<uint16_t>(wanted); }
  };

  // Throws DamageError, or Error if the file cannot be read or is of a later format.
  explicit EventStream(const std::string& path);

  // None at the end of the file or at a tail that was cut off. Throws DamageError.
  std::optional<Frame> Next();
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint64_t latest() const { return latest_; }  // Where the latest frame starts.
  [[nodiscard]] bool has_partial_frame() const { return next_ != size_; }

  template <class Event>
  void Decode(const Frame& frame, Event& event) const {
    try {
      DecodeEvent(frame.payload, event);
    } catch (const DamageError& error) {
      Damaged(std::string("an event is malformed: ") + error.what());
    }
  }
  // Throws DamageError for the latest frame.
  [[noreturn]] void Damaged(const std::string& cause) const;

 private:
  // Short if the file ends first.
  std::string_view Peek(uint64_t offset, size_t size);

  File file_;
  uint64_t size_;
  uint64_t latest_ = 0;
  uint64_t next_ = 0;
  std::string window_;
  uint64_t window_start_ = 0;
};

// "'PATH' is damaged at byte OFFSET: CAUSE", and what to do.
[[noreturn]] void ThrowDamage(const std::string& path, uint64_t offset, const std::string& cause);

}  // namespace stagescope
