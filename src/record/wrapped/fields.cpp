#include "record/wrapped/fields.hpp"

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "record/session.hpp"
#include "record/wrapped/extents.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {
namespace {

constexpr uint8_t kAnyWrite = kWritten | kWrittenEarlier;

// The touches of a cell's first eight bytes are read and written as one word.
uint64_t MaskOf(size_t size) {
  return size >= sizeof(uint64_t) ? ~uint64_t{0} : (uint64_t{1} << (8 * size)) - 1;
}

uint64_t WordAt(const Page& page, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, &page.touches[offset], sizeof word);
  return word;
}

uint8_t TouchOf(const Page& page, size_t offset, size_t size) {
  uint64_t word = WordAt(page, offset) & MaskOf(size);
  if (size > sizeof word && offset + size <= kPageBytes) word |= WordAt(page, offset + sizeof word);
  for (const unsigned shift : {32U, 16U, 8U}) word |= word >> shift;
  return static_cast<uint8_t>(word);
}

void Claim(Page* page, Address address, size_t size, Side side) {
  const uint64_t claim = (side == Side::kInput ? kInInput : kInOutput) * 0x0101'0101'0101'0101ULL;
  const size_t first = address % kPageBytes;
  for (size_t at = first; page != nullptr && at < std::min(first + size, kPageBytes);
       at += sizeof claim) {
    const uint64_t word = WordAt(*page, at) | (claim & MaskOf(size));
    std::memcpy(&page->touches[at], &word, sizeof word);
  }
}

// memcpy is slow for a size that the compiler does not know.
void CopyCell(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(double)) {
    std::memcpy(to, from, sizeof(double));
  } else if (size == sizeof(float)) {
    std::memcpy(to, from, sizeof(float));
  } else {
    std::memcpy(to, from, size);
  }
}

// The bytes that were not read, such as the other half of a complex number, are as they are now.
void CopyFirstRead(const Page& page, Address address, size_t size, std::byte* to) {
  const size_t offset = address % kPageBytes;
  if ((page.touches[offset] & page.touches[std::min(offset + size, kPageBytes + 1) - 1] & kRead) !=
      0) {
    CopyCell(to, &page.first_read[offset], size);
    return;
  }
  std::memcpy(to, BytesAt(address), size);
  for (size_t i = 0; i < size && offset + i < kPageBytes; ++i) {
    if ((page.touches[offset + i] & kRead) != 0) to[i] = page.first_read[offset + i];
  }
}

// An output has the cells that were only read too: another program may write them.
bool Belongs(uint8_t touch, Side side) {
  return (touch & kNeverSet) == 0 &&
         (touch & (side == Side::kInput ? kRead : kRead | kAnyWrite)) != 0;
}

bool IsZero(Address address, size_t size) {
  return std::all_of(BytesAt(address), BytesAt(address + size),
                     [](std::byte byte) { return byte == std::byte{}; });
}

// For each cell of an output of the reference: whether its call read the same value there.
std::vector<bool> UnchangedCells(const ExpectedField& output,
                                 const std::vector<ExpectedField>& all) {
  std::vector<bool> unchanged(output.info.cells());
  const auto input = std::ranges::find_if(all, [&](const ExpectedField& field) {
    return field.side == Side::kInput && field.info.name == output.info.name &&
           field.info.type == output.info.type && PlacesOf(field.info) == PlacesOf(output.info);
  });
  for (size_t cell = 0; input != all.end() && cell < unchanged.size(); ++cell)
    unchanged[cell] = std::memcmp(input->At(cell), output.At(cell), SizeOf(output.info.type)) == 0;
  return unchanged;
}

// Records the cells, and then gives the program those that were replaced.
void Send(OpenCall& call, Side side, FieldInfo info, std::string cells, Address first,
          const std::vector<Address>& writable) {
  const size_t size = SizeOf(info.type);
  info.strides = DenseStrides(info.shape, info.order, static_cast<int64_t>(size));
  const FieldMark mark{.info = std::move(info),
                       .data = reinterpret_cast<std::byte*>(cells.data()),
                       .address = first};
  const RecordSettings& settings = call.session->settings();
  // A lone integer may be a handle, a size or a switch, and the program must go on with its own.
  const bool is_own = mark.info.cells() == 1 && !IsFloating(mark.info.type);
  const bool may_change = side == Side::kOutput && (settings.isolate || settings.jitter);
  const std::string before = may_change ? cells : "";
  call.session->CaptureFound(call, side, mark, ThreadState::Get());
  if (!may_change || is_own || before == cells) return;
  const Value untouched = UntouchedValue(mark.info.type);
  for (size_t i = 0; i < writable.size(); ++i) {
    const char* cell = &cells[i * size];
    if (writable[i] != 0 && std::memcmp(cell, &before[i * size], size) != 0 &&
        std::memcmp(cell, untouched.bytes.data(), size) != 0)
      std::memcpy(BytesAt(writable[i]), cell, size);
  }
}

}  // namespace

Fields::Fields(std::vector<Variable> variables, Touches& touches, Stretch stretch,
               std::vector<Variable> at_start)
    : variables_(std::move(variables)),
      at_start_(std::move(at_start)),
      pages_(touches.Pages(stretch != Stretch::kInner)),
      stretch_(stretch) {
  AdoptCellsBeforePointers();
}

template <class Visit>
void Fields::ForEachTouched(const Variable& variable, Visit visit) const {
  const size_t size = SizeOf(variable.type);
  if (variable.is_by_value) {
    visit(Cell{0, variable.pieces[0].first, variable.role == Role::kResult ? kWritten : kRead,
               nullptr});
    return;
  }
  const uint8_t wanted = stretch_ == Stretch::kInner ? kRead | kWritten : kRead | kAnyWrite;
  int64_t start = 0;
  for (const Piece& piece : variable.pieces) {
    const int64_t step = std::max<int64_t>(std::abs(piece.stride), 1);
    const Address low = piece.stride < 0
                            ? piece.first - static_cast<Address>((piece.count - 1) * step)
                            : piece.first;
    const Address high = low + static_cast<Address>((piece.count - 1) * step);
    for (auto at = std::ranges::lower_bound(pages_, low - (low % kPageBytes), {}, &Page::address);
         at != pages_.end() && (*at)->address <= high; ++at) {
      Page& page = **at;
      int64_t i =
          page.address > low ? (static_cast<int64_t>(page.address - low) + step - 1) / step : 0;
      for (Address address = low + static_cast<Address>(i * step);
           address <= high && address < page.address + kPageBytes;
           address += static_cast<Address>(step), ++i) {
        const uint8_t touch = TouchOf(page, address - page.address, size);
        if ((touch & wanted) != 0)
          visit(Cell{start + (piece.stride < 0 ? piece.count - 1 - i : i), address, touch, &page});
      }
    }
    start += piece.count;
  }
}

Fields::Cell Fields::CellAt(Address address, size_t size) const {
  const size_t offset = address % kPageBytes;
  const auto page = std::ranges::lower_bound(pages_, address - offset, {}, &Page::address);
  if (page == pages_.end() || (*page)->address != address - offset) return {0, address, 0, nullptr};
  return {0, address, TouchOf(**page, offset, size), *page};
}

// A pointer may stand past a halo. It is then taken from the start of its allocation, if no other
// variable lies there.
void Fields::AdoptCellsBeforePointers() {
  for (Variable& variable : variables_) {
    Piece& piece = variable.pieces[0];
    if (piece.most == 0 || variable.role == Role::kLocal) continue;
    const auto block = Allocations::Get().Around(piece.first);
    if (!block || block->begin == piece.first ||
        std::ranges::any_of(variables_, [&](const Variable& other) {
          return other.role != Role::kLocal &&
                 Span{block->begin, piece.first}.Holds(other.pieces[0].first);
        }))
      continue;
    const auto cells = static_cast<int64_t>(piece.first - block->begin) / piece.stride;
    const Piece before{piece.first - static_cast<Address>(cells * piece.stride), cells,
                       piece.stride};
    bool is_touched = false;
    ForEachTouched({.type = variable.type, .pieces = {before}},
                   [&](const Cell& /*cell*/) { is_touched = true; });
    if (is_touched) piece = {before.first, piece.count + cells, piece.stride, piece.most + cells};
  }
}

bool Fields::Wants(const Variable& variable, Side side) const {
  // The result is not there until the routine ends.
  if (variable.role == Role::kResult && variable.is_by_value)
    return side == Side::kOutput && stretch_ != Stretch::kInner;
  if (variable.is_by_value) return side == Side::kInput;
  if (variable.role != Role::kLocal) return side == Side::kInput || !variable.is_copy;
  if (variable.cells() == 1) return false;
  // A local pointer may be the only name of memory that outlives the call.
  const bool may_outlive = variable.pieces[0].most > 0 && !IsOnStack(variable.pieces[0].first);
  return may_outlive || stretch_ == Stretch::kInner ||
         (stretch_ == Stretch::kLast && side == Side::kInput);
}

bool Fields::HasResult() const {
  bool has_result = false;
  for (const Variable& variable : variables_) {
    if (has_result || !Wants(variable, Side::kOutput) || variable.role == Role::kResult ||
        (variable.cells() == 1 && !IsFloating(variable.type)))
      continue;
    ForEachTouched(variable, [&](const Cell& cell) {
      has_result = has_result || (cell.touch & (kWritten | kNeverSet)) == kWritten;
    });
  }
  return has_result;
}

void Fields::CaptureOwn(const Variable& variable, Side side, bool is_rest, OpenCall& call) {
  const size_t size = SizeOf(variable.type);
  const uint8_t written = stretch_ == Stretch::kInner ? uint8_t{kWritten} : kAnyWrite;
  const uint8_t reason = side == Side::kInput ? uint8_t{kRead} : written;
  const uint8_t claimed = side == Side::kInput ? kInInput : kInOutput;
  // Beyond the reference's cells, zeros are a port's padding or its way to clear an array.
  const auto is_new = [&](const Cell& cell) {
    return (cell.touch & reason) != 0 && (cell.touch & (claimed | kNeverSet)) == 0 &&
           !(is_rest && ((cell.touch & kWritten) == 0 || IsZero(cell.address, size)));
  };
  const auto belongs = [&](const Cell& cell) {
    return is_rest ? is_new(cell) : Belongs(cell.touch, side);
  };
  std::vector<Cell> found;
  std::vector<int64_t> places;
  bool has_new = false;
  bool is_own_work = side == Side::kInput;
  ForEachTouched(variable, [&](const Cell& cell) { has_new = has_new || is_new(cell); });
  if (!has_new) return;
  ForEachTouched(variable, [&](const Cell& cell) {
    if (!belongs(cell)) return;
    found.push_back(cell);
    is_own_work = is_own_work || (cell.touch & kWritten) != 0;
  });
  if (!std::ranges::is_sorted(found, {}, &Cell::index)) std::ranges::sort(found, {}, &Cell::index);
  places.reserve(found.size());
  for (const Cell& cell : found) places.push_back(cell.index);
  FieldInfo info = FieldAround(variable, places);
  places = PlacesOf(info);
  if (is_rest) info.name += kFurtherCells;
  info.found->is_private =
      info.found->is_private || !is_own_work || (info.cells() == 1 && !IsFloating(info.type));
  const Value untouched = UntouchedValue(info.type);
  std::string cells(info.bytes(), '\0');
  auto* bytes = reinterpret_cast<std::byte*>(cells.data());
  for (size_t at = 0; at < cells.size(); at += size)
    CopyCell(bytes + at, untouched.bytes.data(), size);
  std::vector<Address> writable(side == Side::kOutput ? info.cells() : 0);
  size_t index = 0;
  for (const Cell& cell : found) {
    while (places[index] < cell.index) ++index;
    if (side == Side::kInput && cell.page != nullptr) {
      CopyFirstRead(*cell.page, cell.address, size, bytes + (index * size));
    } else {
      CopyCell(bytes + (index * size), BytesAt(cell.address), size);
    }
    if (side == Side::kOutput && (cell.touch & kAnyWrite) != 0) writable[index] = cell.address;
    Claim(cell.page, cell.address, size, side);
  }
  if (found.size() < info.cells()) info.fill = untouched;
  const Address address =
      variable.is_by_value ? 0 : AddressesOf(variable, {places[0]})[0] + variable.device_offset;
  Send(call, side, std::move(info), std::move(cells), address, writable);
}

// Unless the routine has no such variable, or did not read it.
void Fields::CaptureLike(const ExpectedField& expected, const std::vector<ExpectedField>& all,
                         OpenCall& call) {
  const Side side = expected.side;
  const auto is_named = [&](const Variable& variable) {
    return strcasecmp(variable.name.c_str(), expected.info.name.c_str()) == 0 &&
           Wants(variable, side);
  };
  auto variable = std::ranges::find_if(variables_, [&](const Variable& other) {
    return other.name == expected.info.name && is_named(other);
  });
  if (variable == variables_.end()) variable = std::ranges::find_if(variables_, is_named);
  if (variable == variables_.end()) return;
  const FieldInfo own = WholeField(*variable);
  const Fit fit = FitOf(expected.info, own);
  if (fit == Fit::kNot) return;
  const size_t size = SizeOf(own.type);
  std::vector<Address> addresses = AddressesOf(
      *variable,
      PlacesOf(expected.info, fit == Fit::kByIndex ? std::optional(own.order) : std::nullopt));
  const Address first = variable->is_by_value || addresses.empty() ? 0 : addresses[0];
  const bool is_swapped = variable->is_swapped && side == Side::kOutput;
  const bool is_copy = is_swapped && IsSpareCopy(expected, all);
  const std::vector<bool> unchanged =
      is_swapped ? UnchangedCells(expected, all) : std::vector<bool>();
  bool is_touched = variable->is_by_value;
  Address readable_page = 0;
  Value value;
  Conformed field = Conform(expected, own, [&](uint64_t index) -> const std::byte* {
    Address& address = addresses[index];
    if (variable->is_by_value && address != 0) return BytesAt(address);
    const Cell cell = CellAt(address, size);
    Claim(cell.page, address, size, side);
    if (side == Side::kInput) {
      if ((cell.touch & kRead) == 0) return expected.At(index);
      is_touched = true;
      CopyFirstRead(*cell.page, address, size, value.bytes.data());
      return value.bytes.data();
    }
    is_touched = is_touched || (cell.touch & kAnyWrite) != 0;
    // Where the reference copies an array back, a port may swap the two. The rest of both is then
    // another's, which matters only if a later call reads it.
    if (is_copy || (is_swapped && (cell.touch & kAnyWrite) == 0 && unchanged[index])) {
      address = 0;
      return expected.At(index);
    }
    // The reference cannot tell zeros that were never set from others.
    if ((cell.touch & kNeverSet) != 0 &&
        IsZero(reinterpret_cast<Address>(expected.At(index)), SizeOf(expected.info.type)))
      return expected.At(index);
    if (cell.page == nullptr && address / kPageBytes != readable_page) {
      if (!IsReadable({address, address + size})) address = 0;
      readable_page = address / kPageBytes;
    }
    return BytesAt(address);
  });
  // A private output is the reference's own business, unless the port has it too.
  if (!is_touched && (side == Side::kInput || expected.info.found->is_private)) return;
  const bool may_be_constant =
      !is_touched && variable->device_offset == 0 && !Allocations::Get().Around(first);
  if (field.is_rebased || may_be_constant) addresses.clear();
  Send(call, side, std::move(field.info), std::move(field.cells), first + variable->device_offset,
       addresses);
  variable->is_captured[static_cast<size_t>(side)] = true;
}

// Whether the reference leaves its values in two arrays that the port has swapped, and the port has
// them in the other.
bool Fields::IsSpareCopy(const ExpectedField& field, const std::vector<ExpectedField>& all) const {
  const auto swapped = [&](const ExpectedField& output) {
    return output.side == Side::kOutput &&
           std::ranges::any_of(variables_, [&](const Variable& variable) {
             return variable.is_swapped &&
                    strcasecmp(variable.name.c_str(), output.info.name.c_str()) == 0;
           });
  };
  const auto is_read = [&](const ExpectedField& output) {
    return std::ranges::any_of(all, [&](const ExpectedField& other) {
      return other.side == Side::kInput && other.info.name == output.info.name;
    });
  };
  if (!swapped(field) || is_read(field)) return false;
  return std::ranges::any_of(all, [&](const ExpectedField& other) {
    if (&other == &field || !swapped(other) || other.cells.size() != field.cells.size() ||
        other.info.type != field.info.type)
      return false;
    for (uint64_t cell = 0; cell < field.info.cells(); ++cell) {
      if (field.Has(cell) && other.Has(cell) &&
          std::memcmp(field.At(cell), other.At(cell), SizeOf(field.info.type)) != 0)
        return false;
    }
    // Of two that the call did not read itself, the first is judged.
    return is_read(other) || &other < &field;
  });
}

void Fields::Capture(OpenCall& call) {
  if (!call.session->Records(call)) return;
  const std::vector<ExpectedField> expected = call.session->Expect(call);
  for (const Side side : {Side::kInput, Side::kOutput}) {
    if (!at_start_.empty()) std::swap(variables_, at_start_);
    // Of two names for one array, an output has that which the routine assigns to.
    std::ranges::stable_sort(variables_, {}, [&](const Variable& variable) {
      return std::tuple(variable.role == Role::kLocal,
                        side == Side::kOutput && !variable.is_written,
                        variable.role == Role::kGlobal);
    });
    for (const ExpectedField& field : expected) {
      if (field.side == side) CaptureLike(field, expected, call);
    }
    for (const Variable& variable : variables_) {
      const bool is_rest = variable.is_captured[static_cast<size_t>(side)];
      if (Wants(variable, side) && !(is_rest && (side == Side::kInput || variable.is_by_value)))
        CaptureOwn(variable, side, is_rest, call);
    }
  }
}

bool Fields::HasStrays() const {
  const auto has_any = [&] {
    return std::ranges::any_of(pages_, [](const Page* page) {
      if (page->is_on_stack || !page->is_recent) return false;
      uint8_t strays = 0;
      for (const uint8_t touch : page->touches)
        strays |= (touch & (kReal | kInOutput | kNeverSet)) == kReal ? 1U : 0U;
      return strays != 0;
    });
  };
  if (!has_any()) return false;
  // Some variables are in no field, and rightly so.
  for (const Variable& variable : variables_) {
    ForEachTouched(variable, [&](const Cell& cell) {
      Claim(cell.page, cell.address, SizeOf(variable.type), Side::kOutput);
    });
  }
  return has_any();
}

}  // namespace stagescope::wrapped
