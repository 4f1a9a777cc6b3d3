#include "record/recent_arrays.hpp"

#include <unistd.h>

#include <algorithm>

#include "record/say.hpp"

namespace stagescope {

RecentArrays::RecentArrays(uint64_t calls)
    : most_calls_(calls),
      most_bytes_(static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 4) {}

std::shared_ptr<const RecentArrays::Chunk> RecentArrays::Copy(const Hash& hash,
                                                              std::span<const std::byte> bytes) {
  const MutexLock lock(mutex_);
  if (const auto known = chunks_.find(hash); known != chunks_.end()) return known->second;
  while (!ended_.empty() && bytes_ + bytes.size() > most_bytes_) DropOldest();
  bytes_ += bytes.size();
  return chunks_[hash] = std::make_shared<Chunk>(Chunk{hash, {bytes.begin(), bytes.end()}});
}

void RecentArrays::Add(uint64_t call, Array array) {
  const MutexLock lock(mutex_);
  open_[call].push_back(std::move(array));
}

void RecentArrays::End(uint64_t call) {
  const MutexLock lock(mutex_);
  auto arrays = open_.extract(call);
  if (!arrays) return;
  ended_.push_back(std::move(arrays.mapped()));
  if (ended_.size() > most_calls_) DropOldest();
}

void RecentArrays::DropOldest() {
  for (Array& array : ended_.front()) {
    for (; !array.empty(); array.pop_back()) {
      // The table holds the other reference.
      if (array.back().use_count() > 2) continue;
      bytes_ -= array.back()->bytes.size();
      chunks_.erase(array.back()->hash);
    }
  }
  ended_.pop_front();
}

void RecentArrays::WriteTo(TraceWriter& writer) {
  const MutexLock lock(mutex_);
  const auto write = [&](const std::vector<Array>& arrays) {
    for (const Array& array : arrays) {
      ValuesEvent values;
      for (const auto& chunk : array) {
        values.chunks.push_back(writer.Store(chunk->hash, chunk->bytes));
      }
      writer.Append(Framed(values));
    }
  };
  // The latest first, in case the disk has no room for all.
  std::for_each(open_.rbegin(), open_.rend(), [&](const auto& call) { write(call.second); });
  std::for_each(ended_.rbegin(), ended_.rend(), write);
  open_.clear();
  ended_.clear();
  chunks_.clear();
}

}  // namespace stagescope
