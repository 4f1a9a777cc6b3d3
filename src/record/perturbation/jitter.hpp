#pragma once

#include <deque>

#include "base/mutex.hpp"
#include "record/marks.hpp"

namespace stagescope {

// Moves the floating-point values of outputs by one ulp. The direction depends only on the seed and
// the value, so copies stay equal. Zeros, whole numbers, fill, NaN and Inf stay. Thread-safe.
class Jitter {
 public:
  explicit Jitter(uint64_t seed) : seed_(seed) {}

  // Nudges a writable output of `call` whose hash is `hash`, except what has been nudged inside
  // that call and has not changed since. `afresh` says that its values have just been replaced.
  void Nudge(const FieldMark& field, uint64_t call, const Hash& hash, bool afresh);
  // Takes note of what a nudged output now holds.
  void Remember(const FieldMark& field, uint64_t call, const Hash& hash);

 private:
  struct Nudged {
    uint64_t call;
    Hash hash;
    uint64_t address;  // 0 unless the array is dense.
    size_t bytes;
  };

  uint64_t seed_;
  Mutex mutex_;
  std::deque<Nudged> recent_ GUARDED_BY(mutex_);
};

}  // namespace stagescope
