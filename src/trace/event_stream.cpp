#include "trace/event_stream.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace stagescope {

void ThrowDamage(const std::string& path, uint64_t offset, const std::string& cause) {
  throw DamageError(Quoted(path) + " is damaged at byte " + std::to_string(offset) + ": " + cause +
                    ". Restore it from a copy, or record the run again");
}

EventStream::EventStream(const std::string& path)
    : file_(File::OpenForReading(path)), size_(file_.Size()) {
  const std::string_view start = Peek(0, kPreambleBytes);
  if (Preamble().starts_with(start)) {
    next_ = start.size() == kPreambleBytes ? kPreambleBytes : size_ + 1;
    return;
  }
  std::array<uint32_t, 2> version{};
  if (start.size() == kPreambleBytes && start.starts_with(kMagic)) {
    std::memcpy(version.data(), &start[kMagic.size()], sizeof version);
  }
  if (version[0] != ~version[1] || version[0] == 0) Damaged("it does not start as a trace does");
  throw Error(Quoted(path) + " is of trace format " + std::to_string(version[0]) +
              ", which is newer than this Stagescope reads (version " +
              std::to_string(kFormatVersion) + "). Upgrade Stagescope to open it");
}

std::optional<EventStream::Frame> EventStream::Next() {
  latest_ = next_;
  const std::string_view bytes = Peek(next_, kFrameHeaderBytes);
  if (bytes.size() < kFrameHeaderBytes) return std::nullopt;
  FrameHeader header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.guard != header.ExpectedGuard()) Damaged("an event's length fails its check");
  if (header.length > size_ - next_ - kFrameHeaderBytes) return std::nullopt;
  const std::string_view payload = Peek(next_ + kFrameHeaderBytes, header.length);
  if (payload.size() < header.length) return std::nullopt;
  if (Checksum(payload.data(), payload.size(), header.type) != header.checksum) {
    Damaged("an event fails its checksum");
  }
  next_ += kFrameHeaderBytes + header.length;
  return Frame{header.type, payload};
}

void EventStream::Damaged(const std::string& cause) const {
  ThrowDamage(file_.path(), latest_, cause);
}

std::string_view EventStream::Peek(uint64_t offset, size_t size) {
  constexpr size_t kReadAheadBytes = size_t{256} << 10U;
  if (offset >= size_) return {};
  if (offset + size > window_start_ + window_.size()) {
    window_.resize(std::min<uint64_t>(std::max(size, kReadAheadBytes), size_ - offset));
    window_.resize(file_.ReadAt(offset, std::as_writable_bytes(std::span(window_))));
    window_start_ = offset;
  }
  return std::string_view(window_).substr(offset - window_start_, size);
}

}  // namespace stagescope
