#pragma once

#include <tsl/robin_map.h>

namespace stagescope {

// A map that holds at least the `Kept` keys that were used last, and at most twice as many.
template <class Key, class Value, class Hasher, size_t Kept>
class RecentMap {
 public:
  // Adds `absent` if the key is not there. The reference lasts until the next call.
  Value& At(const Key& key, const Value& absent = {}) {
    if (young_.size() == Kept && !young_.contains(key)) {
      young_.swap(old_);
      young_.clear();
    }
    const auto [entry, is_new] = young_.try_emplace(key, absent);
    if (const auto old = is_new ? old_.find(key) : old_.end(); old != old_.end())
      entry.value() = old->second;
    return entry.value();
  }

 private:
  tsl::robin_map<Key, Value, Hasher> young_;
  tsl::robin_map<Key, Value, Hasher> old_;
};

}  // namespace stagescope
