#include "hdf/pieces.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <list>
#include <mutex>

#include "base/parallel.hpp"
#include "base/scratch_pages.hpp"

namespace stagescope::hdf {
namespace {

constexpr int64_t kLeastPieceBytes = int64_t{256} << 10U;
constexpr uint64_t kMostBytesInMemory = uint64_t{1} << 30U;
constexpr uint64_t kSharesWorthAThread = 9;
constexpr size_t kMostPiecesOnDisk = 4096;

int64_t Parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

// Every thread that needs it takes a share of its boxes.
struct Piece {
  Box box;
  uint64_t start = 0;
  uint64_t bytes = 0;
  Shape step;  // The shape of a share.
  Shape shares;
  std::optional<ScratchPages> cells;
  std::atomic<uint64_t> taken = 0;
  std::atomic<uint64_t> filled = 0;
  std::atomic<uint64_t> served = 0;
  std::exception_ptr failure;

  [[nodiscard]] bool is_filled() const { return filled == CellCount(shares); }
};

struct Slot {
  std::shared_ptr<Piece> piece;
  std::list<Slot*>::iterator place;
  bool was_read = false;
  bool was_pushed_out = false;  // While in use, so memory is too small for the order of the reads.
};

// Of all arrays, since the records of many take turns. Its mutex guards every Slot.
struct PieceCache {
  std::mutex mutex;
  std::condition_variable has_filled;
  std::list<Slot*> in_memory;  // The latest first, as the next.
  std::list<Slot*> on_disk;
  uint64_t bytes_in_memory = 0;

  static PieceCache& Get() {
    static auto& cache = *new PieceCache;
    return cache;
  }
  std::list<Slot*>& ListOf(const Slot& slot) {
    return slot.piece->cells->is_on_disk() ? on_disk : in_memory;
  }

  void Add(Slot& slot) {
    Piece& piece = *slot.piece;
    const bool spills = slot.was_pushed_out || piece.bytes > kMostBytesInMemory / 2;
    while (spills ? on_disk.size() >= kMostPiecesOnDisk
                  : bytes_in_memory + piece.bytes > kMostBytesInMemory) {
      Slot& oldest = *(spills ? on_disk : in_memory).back();
      oldest.was_pushed_out = oldest.piece->served < oldest.piece->bytes;
      Drop(oldest);
    }
    try {
      piece.cells.emplace(piece.bytes, spills);
    } catch (...) {
      slot.piece.reset();
      throw;
    }
    slot.place = ListOf(slot).insert(ListOf(slot).begin(), &slot);
    if (!spills) bytes_in_memory += piece.bytes;
  }

  void Drop(Slot& slot) {
    if (!slot.piece->cells->is_on_disk()) bytes_in_memory -= slot.piece->bytes;
    ListOf(slot).erase(slot.place);
    slot.piece.reset();
  }
};

class ChunkedReader : public ArrayReader {
 public:
  ChunkedReader(const Shape& shape, Shape chunk, size_t cell_bytes, BoxFiller fill)
      : shape_(shape.empty() ? Shape{1} : shape),
        chunk_(std::move(chunk)),
        strides_(DenseStrides(shape_, Order::kRowMajor, static_cast<int64_t>(cell_bytes))),
        is_scalar_(shape.empty()),
        fill_(std::move(fill)) {
    chunk_.resize(shape_.size(), 1);
    for (size_t i = 0; i < shape_.size(); ++i)
      chunk_[i] = std::clamp<int64_t>(chunk_[i], 1, std::max<int64_t>(shape_[i], 1));
    while (axis_ + 1 < shape_.size() && chunk_[axis_] == 1 && strides_[axis_] > kLeastPieceBytes)
      ++axis_;
    rows_ = chunk_[axis_] *
            Parts(kLeastPieceBytes, std::max<int64_t>(chunk_[axis_] * strides_[axis_], 1));
  }
  ChunkedReader(const ChunkedReader&) = delete;
  ChunkedReader& operator=(const ChunkedReader&) = delete;
  ~ChunkedReader() override {
    const std::scoped_lock lock(cache_.mutex);
    for (auto& [start, slot] : slots_) {
      if (slot.piece) cache_.Drop(slot);
    }
  }

  const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
    std::byte* out = scratch.Reserve(size);
    for (uint64_t at = offset; at < offset + size;) {
      const std::shared_ptr<Piece> piece = PieceAt(at, false);
      if (!piece->is_filled()) Complete(*piece);
      if (piece->failure) std::rethrow_exception(piece->failure);
      const uint64_t length = std::min(offset + size, piece->start + piece->bytes) - at;
      std::memcpy(out + (at - offset), piece->cells->data() + (at - piece->start), length);
      at += length;
      if (const uint64_t before = piece->served.fetch_add(length);
          before < piece->bytes && before + length >= piece->bytes)
        Finish(*piece);
    }
    return out;
  }

 private:
  // If `is_ahead`, null for one that has been read already.
  std::shared_ptr<Piece> PieceAt(uint64_t offset, bool is_ahead) const {
    const auto stride = static_cast<uint64_t>(strides_[axis_]);
    const uint64_t row = offset / stride % static_cast<uint64_t>(shape_[axis_]);
    const uint64_t start = ((offset / stride) - (row % static_cast<uint64_t>(rows_))) * stride;
    const std::scoped_lock lock(cache_.mutex);
    Slot& slot = slots_[start];
    if (slot.piece) {
      cache_.ListOf(slot).splice(cache_.ListOf(slot).begin(), cache_.ListOf(slot), slot.place);
    } else if (!is_ahead || !slot.was_read) {
      slot.piece = Plan(start);
      cache_.Add(slot);
    }
    return slot.piece;
  }

  [[nodiscard]] std::shared_ptr<Piece> Plan(uint64_t start) const {
    auto piece = std::make_shared<Piece>();
    Box& box = piece->box;
    box = {Unravel(start / static_cast<uint64_t>(strides_.back()), shape_, Order::kRowMajor),
           shape_};
    std::fill_n(box.shape.begin(), axis_, 1);
    box.shape[axis_] = std::min(rows_, shape_[axis_] - box.start[axis_]);
    piece->start = start;
    piece->bytes = static_cast<uint64_t>(box.shape[axis_] * strides_[axis_]);
    size_t along = shape_.size() - 1;
    while (along > 0 && box.shape[along] <= chunk_[along]) --along;
    piece->step = chunk_;
    piece->step[along] *=
        Parts(kLeastPieceBytes, static_cast<int64_t>(CellCount(chunk_)) * strides_.back());
    for (size_t i = 0; i < shape_.size(); ++i)
      piece->shares.push_back(Parts(box.shape[i], piece->step[i]));
    return piece;
  }

  // False if all its shares are taken.
  bool FillShare(Piece& piece) const {
    const uint64_t share = piece.taken++;
    if (share >= CellCount(piece.shares)) return false;
    Box box{Unravel(share, piece.shares, Order::kRowMajor), piece.step};
    for (size_t i = 0; i < shape_.size(); ++i) {
      box.shape[i] = std::min(box.shape[i], piece.box.shape[i] - (box.start[i] * piece.step[i]));
      box.start[i] = piece.box.start[i] + (box.start[i] * piece.step[i]);
    }
    std::exception_ptr failure;
    try {
      fill_(is_scalar_ ? Box{} : box, is_scalar_ ? Box{} : piece.box, piece.cells->data());
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(cache_.mutex);
    if (failure) piece.failure = failure;
    if (++piece.filled == CellCount(piece.shares)) cache_.has_filled.notify_all();
    return true;
  }

  void Complete(Piece& piece) const {
    const auto work = [&](size_t) {
      while (FillShare(piece)) {
      }
    };
    ParallelFor(
        std::min<uint64_t>(WorkerCount(), (CellCount(piece.shares) / kSharesWorthAThread) + 1),
        work);
    // While another thread ends this piece, the next are begun.
    uint64_t next = piece.start + piece.bytes;
    const uint64_t end =
        std::min(static_cast<uint64_t>(shape_[0] * strides_[0]),
                 next + std::min(WorkerCount() * piece.bytes, kMostBytesInMemory / 8));
    while (!piece.is_filled() && next < end && piece.bytes <= kMostBytesInMemory / 8) {
      const std::shared_ptr<Piece> ahead = PieceAt(next, true);
      if (!ahead) break;
      if (!FillShare(*ahead)) next += ahead->bytes;
    }
    std::unique_lock lock(cache_.mutex);
    cache_.has_filled.wait(lock, [&] { return piece.is_filled(); });
  }

  // Most arrays are read just once, and memory that is used again at once is much the quickest.
  void Finish(const Piece& piece) const {
    const std::scoped_lock lock(cache_.mutex);
    Slot& slot = slots_[piece.start];
    if (!std::exchange(slot.was_read, true) && slot.piece.get() == &piece) cache_.Drop(slot);
  }

  Shape shape_;
  Shape chunk_;
  Shape strides_;
  bool is_scalar_;
  BoxFiller fill_;
  // A piece has one index on the axes before this, `rows_` on this, and all on the later ones.
  size_t axis_ = 0;
  int64_t rows_ = 1;
  PieceCache& cache_ = PieceCache::Get();
  mutable std::unordered_map<uint64_t, Slot> slots_;  // By their first byte.
};

}  // namespace

std::shared_ptr<const ArrayReader> ReaderOfChunks(const Shape& shape, const Shape& chunk,
                                                  size_t cell_bytes, BoxFiller fill) {
  return std::make_shared<ChunkedReader>(shape, chunk, cell_bytes, std::move(fill));
}

}  // namespace stagescope::hdf
