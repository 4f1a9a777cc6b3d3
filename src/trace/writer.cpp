#include "trace/writer.hpp"

#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "trace/claim.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostChunks = size_t{1} << 21U;
constexpr size_t kMostDefinitions = size_t{1} << 18U;
constexpr uint64_t kCloseEventRoom = 32;

// Empty if compression saves nothing.
std::string Compressed(std::span<const std::byte> bytes) {
  std::string packed(bytes.size() - 1, '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  packed.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return packed;
}

// Processes cannot ask each other, so each rank gets an equal share, less what it has used.
uint64_t Budget(const std::string& directory, const Origin& origin, uint64_t max_size) {
  uint64_t budget = max_size / origin.rank_count;
  for (const ProcessName& process : ListTrace(directory, origin.rank).processes) {
    for (const std::string_view suffix : {kEventsSuffix, kDataSuffix, kCommandSuffix}) {
      std::error_code error;
      const uint64_t size =
          std::filesystem::file_size(directory + "/" + process.Stem() + std::string(suffix), error);
      if (!error) budget -= std::min(budget, size);
    }
  }
  return budget;
}

}  // namespace

TraceWriter::TraceWriter(const std::string& directory, ProcessName name, Origin origin,
                         const RecordSettings& settings, bool is_prepared)
    : name_(std::move(name)), compress_(settings.compress) {
  settings.RequireApartFrom(directory);
  const bool has_siblings =
      !is_prepared &&
      PrepareTraceDirectory(directory, name_.run, name_.rank, settings.overwrite, settings.filter);
  if (settings.max_size) budget_ = Budget(directory, origin, *settings.max_size);
  // Writing past this limit would kill the program with SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) file_size_limit_ = limit.rlim_cur;

  const auto path = [&](std::string_view suffix) {
    return directory + "/" + name_.Stem() + std::string(suffix);
  };
  for (;; ++name_.ordinal.front()) {
    events_ = File::CreateNew(path(kEventsSuffix));
    if (events_) break;
  }
  events_->HoldAsWriter();
  try {
    // Two runs that started together have both seen an empty directory. In a job, though, what is
    // left may be for another rank to remove.
    if (!is_prepared && !(has_siblings && settings.overwrite))
      PrepareTraceDirectory(directory, name_.run, name_.rank, false);
  } catch (const Error&) {
    unlink(path(kEventsSuffix).c_str());
    throw;
  }
  data_ = File::CreateNew(path(kDataSuffix));
  if (!data_) throw Error(Quoted(path(kDataSuffix)) + " exists already. Choose another trace");
  std::string command;
  for (const std::string& word : std::exchange(origin.command, {})) command += word + '\0';
  if (auto file = command.empty() ? std::nullopt : File::CreateNew(path(kCommandSuffix), 0600)) {
    uint64_t bytes = 0;
    Write(file, bytes, command, {});
    budget_ -= std::min(budget_, bytes);
  }
  std::string header = Preamble();
  AppendFrame(header, origin);
  Write(events_, events_bytes_, header, {});
}

uint32_t TraceWriter::DefineFrame(std::string frame) {
  const std::scoped_lock lock(mutex_);
  if (!events_) return 0;
  if (const auto found = definitions_.find(frame); found != definitions_.end()) {
    return found->second;
  }
  // Shapes that change with every call would otherwise grow the table without end.
  if (definitions_.size() == kMostDefinitions) definitions_.clear();
  const auto type = static_cast<uint8_t>(frame[offsetof(FrameHeader, type)]);
  unwritten_definitions_ += frame;
  frame.shrink_to_fit();
  return definitions_[std::move(frame)] = defined_.at(type)++;
}

ChunkRef TraceWriter::Store(const Hash& hash, std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  std::string packed;
  if (compress_ && !chunks_.contains({hash})) {
    lock.unlock();
    packed = Compressed(bytes);
    lock.lock();
  }
  if (!events_) return {};
  if (const auto stored = chunks_.find({hash}); stored != chunks_.end()) return *stored;

  ChunkRef chunk{.hash = hash, .offset = data_bytes_};
  std::string_view stored(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!packed.empty()) {
    stored = packed;
    chunk.compressed_size = static_cast<uint32_t>(packed.size());
    chunk.compressed_checksum = Checksum(packed.data(), packed.size(), 0);
  }
  static constexpr std::array<char, kChunkAlignment> kZeros{};
  const std::string_view padding(kZeros.data(), (0 - stored.size()) % kChunkAlignment);
  RequireRoom(stored.size() + padding.size());
  Write(data_, data_bytes_, stored, padding);
  // That bounds the memory, and costs only a second copy of some chunks.
  if (chunks_.size() == kMostChunks) chunks_.clear();
  chunks_.insert(chunk);
  return chunk;
}

void TraceWriter::Append(std::string_view frames) {
  const std::scoped_lock lock(mutex_);
  if (!events_ || frames.empty()) return;
  RequireRoom(unwritten_definitions_.size() + frames.size());
  Write(events_, events_bytes_, unwritten_definitions_, frames);
  unwritten_definitions_.clear();
}

void TraceWriter::Close(Ending ending, uint64_t time_ns) {
  const std::scoped_lock lock(mutex_);
  if (events_) CloseLocked(ending, time_ns);
}

void TraceWriter::CloseLocked(Ending ending, uint64_t time_ns) {
  Write(events_, events_bytes_, Framed(CloseEvent{ending, data_bytes_, time_ns}), {});
  if (ending != Ending::kIdle) Release();
}

void TraceWriter::Release() {
  events_.reset();
  data_.reset();
  definitions_ = {};
  chunks_ = decltype(chunks_)();
}

void TraceWriter::RequireRoom(uint64_t bytes) {
  if (events_bytes_ + data_bytes_ + bytes + (2 * kCloseEventRoom) <= budget_) return;
  CloseLocked(Ending::kSizeCap, 0);
  throw SizeCapReached("the trace has reached --max-size");
}

void TraceWriter::Write(std::optional<File>& file, uint64_t& size, std::string_view first,
                        std::string_view second) {
  if (!file) return;
  try {
    size += first.size() + second.size();
    if (size > file_size_limit_) {
      throw Error("cannot write " + Quoted(file->path()) +
                  ": it would pass the limit on file size (ulimit -f)");
    }
    std::array<iovec, 2> pieces = {{{const_cast<char*>(first.data()), first.size()},
                                    {const_cast<char*>(second.data()), second.size()}}};
    file->Append(
        std::span(pieces).subspan(first.empty() ? 1 : 0, first.empty() || second.empty() ? 1 : 2));
  } catch (const Error&) {
    Release();
    throw;
  }
}

}  // namespace stagescope
