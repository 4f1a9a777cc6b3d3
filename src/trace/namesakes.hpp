#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <vector>

#include <tsl/robin_map.h>

namespace stagescope {

class Trace;

// A call with more fields is wide: nothing may look at all of them for each one.
inline constexpr size_t kWideCall = 256;

// Finds fields by name or address in the last few large calls that were asked for. Thread-safe.
// A copy starts empty.
class NamesakeIndex {
 public:
  NamesakeIndex() = default;
  NamesakeIndex(const NamesakeIndex& /*other*/) noexcept {}
  NamesakeIndex& operator=(const NamesakeIndex& other) noexcept {
    if (this != &other) Clear();
    return *this;
  }

  // `last` is the call's latest capture. The result is in order, and may hold a few others.
  std::vector<uint32_t> Find(const Trace& trace, uint32_t last, std::string_view name,
                             uint64_t address);
  void Clear() { calls_.clear(); }

 private:
  struct Indexed {
    uint32_t call = 0;
    uint32_t last = ~uint32_t{0};
    // By the hash of the name, and by address: the latest entry of a chain.
    tsl::robin_map<uint64_t, uint32_t> heads;
    std::vector<std::pair<uint32_t, uint32_t>> entries;  // A capture, and the next entry.

    void Add(uint64_t key, uint32_t capture);
  };

  std::mutex mutex_;
  std::deque<Indexed> calls_;
};

}  // namespace stagescope
