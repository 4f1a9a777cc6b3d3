#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <tsl/robin_set.h>
#include "base/error.hpp"
#include "base/file.hpp"
#include "trace/directory.hpp"
#include "trace/events.hpp"

namespace stagescope {

// The trace has reached --max-size, and has been closed as such.
class SizeCapReached : public Error {
 public:
  using Error::Error;
};

// Writes the files of one process. Thread-safe. What it has been given survives a crash of the
// process, though not of the machine. Once a call has thrown, or after Close, calls do nothing.
class TraceWriter {
 public:
  // Claims the first free ordinal at or after that of `name`. It calls PrepareTraceDirectory,
  // which lists the files of all ranks, unless it `is_prepared`. Throws Error.
  TraceWriter(const std::string& directory, ProcessName name, Origin origin,
              const RecordSettings& settings, bool is_prepared);

  // The number of a StageName, Site, EntryPoint, StreamName or FieldInfo. A new one is written with
  // the next Append.
  template <class Definition>
  uint32_t Define(const Definition& definition) {
    return DefineFrame(Framed(definition));
  }
  // Stores a chunk unless it is stored already.
  ChunkRef Store(const Hash& hash, std::span<const std::byte> bytes);
  void Append(std::string_view frames);
  // Ending::kIdle leaves the writer open.
  void Close(Ending ending, uint64_t time_ns = 0);

  [[nodiscard]] const ProcessName& name() const { return name_; }

 private:
  struct ByHash {
    size_t operator()(const ChunkRef& chunk) const { return chunk.hash.low; }
  };
  struct SameHash {
    bool operator()(const ChunkRef& a, const ChunkRef& b) const { return a.hash == b.hash; }
  };

  uint32_t DefineFrame(std::string frame);
  void CloseLocked(Ending ending, uint64_t time_ns);
  void Release();
  void RequireRoom(uint64_t bytes);
  void Write(std::optional<File>& file, uint64_t& size, std::string_view first,
             std::string_view second);

  ProcessName name_;
  bool compress_;
  uint64_t budget_ = ~uint64_t{0};
  uint64_t file_size_limit_ = ~uint64_t{0};

  std::mutex mutex_;
  std::optional<File> events_;
  std::optional<File> data_;
  uint64_t events_bytes_ = 0;
  uint64_t data_bytes_ = 0;
  std::string unwritten_definitions_;
  std::unordered_map<std::string, uint32_t> definitions_;
  std::array<uint32_t, static_cast<size_t>(EventType::kStream) + 1> defined_{};
  tsl::robin_set<ChunkRef, ByHash, SameHash> chunks_;
};

}  // namespace stagescope
