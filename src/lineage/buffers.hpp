#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "trace/trace.hpp"

// Where captured arrays lay in the program's memory.
namespace stagescope {

struct Footprint {
  uint32_t process = 0;
  uint64_t address = 0;  // Of the cell whose indices are all 0.
  uint64_t start = 0;
  uint64_t end = 0;  // 0 if the format has no addresses, or the field no cells.
  const FieldInfo* field = nullptr;

  static Footprint Of(const Trace& trace, CaptureId capture);

  [[nodiscard]] bool known() const { return end != 0; }
  [[nodiscard]] bool SameLayout(const Footprint& other) const;
  // Whether every cell of `other` is surely one of these.
  [[nodiscard]] bool Covers(const Footprint& other) const;
  [[nodiscard]] bool Spans(const Footprint& other) const {
    return other.known() && process == other.process && start <= other.start && other.end <= end;
  }
  // False if the two are apart, or interleaved like two columns or two tiles of one array.
  [[nodiscard]] bool MayShareCells(const Footprint& other) const;
  // The index of the cell at an address, if there is one.
  [[nodiscard]] std::optional<Index> IndexAt(uint64_t cell_address) const;
};

// The captures that still account for some of the memory that they lay in.
class BufferMap {
 public:
  struct Entry {
    CaptureId capture;
    Footprint footprint;
  };

  // Forgets the entries that this one covers.
  void Insert(CaptureId capture, const Footprint& footprint);
  // The entries that share cells with `wanted`, the latest first, until they account for all of it.
  void Find(const Footprint& wanted, std::vector<Entry>& found);
  void Clear() { by_size_.clear(); }

 private:
  using ByStart = std::multimap<uint64_t, Entry>;

  // `visit` returns whether to drop the entry.
  template <class Visit>
  void VisitOverlapping(const Footprint& footprint, Visit visit);

  // By the bit width of their length, which bounds how far before a range they can start.
  std::map<int, ByStart> by_size_;
};

}  // namespace stagescope
