#include "trace/event_files.hpp"

#include <algorithm>
#include <cstring>

#include "base/buffer.hpp"
#include "trace/event_stream.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kBlockBytes = 16 << 10U;
constexpr size_t kKeptOpen = 16;
constexpr size_t kLeastBlocks = 128;

}  // namespace

uint64_t EventFiles::Add(const std::string& path, uint64_t size) {
  // So that a small trace can be read even after it is replaced.
  if (paths_.size() < kKeptOpen) (void)files_.Open(path);
  paths_.push_back(path);
  starts_.push_back(starts_.back() + size);
  return starts_.back() - size;
}

size_t EventFiles::FileAt(uint64_t position) const {
  return static_cast<size_t>(std::ranges::upper_bound(starts_, position) - starts_.begin()) - 1;
}

const std::string& EventFiles::Block(size_t file, uint64_t start) const {
  if (const auto found = blocks_.find(start); found != blocks_.end()) return found->second;
  const uint64_t size = std::min(kBlockBytes, starts_[file + 1] - start);
  std::string bytes = files_.Open(paths_[file])->ReadText(start - starts_[file], size);
  if (size == 0 || bytes.size() < size)
    ThrowDamage(paths_[file], start - starts_[file], "it has changed since it was opened");
  // Joining ranks reads all the files side by side.
  if (blocks_.size() >= std::max(kLeastBlocks, 2 * paths_.size())) {
    blocks_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  oldest_first_.push_back(start);
  return blocks_[start] = std::move(bytes);
}

std::string_view EventFiles::Read(uint64_t position, size_t size, std::string& scratch) const {
  const size_t file = FileAt(position);
  while (scratch.size() < size) {
    const uint64_t within = (position - starts_[file]) % kBlockBytes;
    const std::string_view part =
        std::string_view(Block(file, position - within)).substr(within, size - scratch.size());
    if (part.size() == size) return part;
    if (part.empty()) ThrowDamage(paths_[file], position - starts_[file], "it has changed");
    scratch += part;
    position += part.size();
  }
  return scratch;
}

template <class Event>
const Event& EventFiles::Load(uint64_t position) const {
  // The two sides of a comparison, their twins and their inputs take turns.
  struct Slot {
    std::pair<uint64_t, uint64_t> key;
    Event event;
  };
  auto& slots = OfThisThread<std::array<Slot, 64>>([] {});
  Slot& slot = slots[((position + (id_ << 40U)) * 0x9E3779B97F4A7C15U) >> 58U];
  if (slot.key == std::pair(id_, position)) return slot.event;
  slot.key = {};
  const std::scoped_lock lock(mutex_);
  std::array<std::string, 2> scratch;
  FrameHeader header{};
  std::memcpy(&header, Read(position, sizeof header, scratch[0]).data(), sizeof header);
  const std::string_view payload = Read(position + sizeof header, header.length, scratch[1]);
  if (const size_t file = FileAt(position);
      Checksum(payload.data(), payload.size(), header.type) != header.checksum) {
    ThrowDamage(paths_[file], position - starts_[file], "it has changed since it was opened");
  }
  DecodeEvent(payload, slot.event);
  slot.key = {id_, position};
  return slot.event;
}

template const BeginEvent& EventFiles::Load(uint64_t) const;
template const EndEvent& EventFiles::Load(uint64_t) const;
template const CaptureEvent& EventFiles::Load(uint64_t) const;

}  // namespace stagescope
