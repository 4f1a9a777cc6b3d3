// What the copy of a routine calls as it reads, writes, allocates and calls other code.
#include <unistd.h>

#include <cstring>
#include <shared_mutex>

#include "record/guest.hpp"
#include "record/perturbation/rounding.hpp"
#include "record/wrapped/thread.hpp"

namespace stagescope::wrapped {
namespace {

struct Copies {
  std::shared_mutex mutex;
  std::unordered_map<const void*, const void*> by_original;
};

Copies& KnownCopies() {
  static auto* const copies = new Copies;
  return *copies;
}

// If it is a real number. By that a copy is followed, which is no step.
double ValueIn(Span span) {
  double value = 0;
  const size_t size = span.end - span.begin;
  if (size == sizeof(float)) ToDoubles(ElementType::kFloat32, BytesAt(span.begin), 1, &value);
  if (size == sizeof(double)) ToDoubles(ElementType::kFloat64, BytesAt(span.begin), 1, &value);
  return value;
}

[[gnu::noinline]] bool ReadSpan(Thread& thread, Span span, Step::Kind kind) {
  if (thread.logger != nullptr && Debugger::Get() == nullptr)
    thread.logger->Add(kind, nullptr, span.begin, ValueIn(span));
  bool is_never_set = false;
  ForEachPart(span, [&](Address page, size_t offset, size_t size) {
    is_never_set = thread.frame->touches().Read(thread.PageOf(page), offset, size) || is_never_set;
  });
  return is_never_set;
}

template <Step::Kind Kind>
int64_t Read(Address address, size_t size) {
  Thread* thread = this_thread;
  if (thread == nullptr || thread->frame == nullptr) return 0;
  const uint8_t touch = thread->PageOf(address).touches[address % kPageBytes];
  if ((touch & (kRead | kWritten)) != 0 && size <= sizeof(double) && thread->logger == nullptr)
    return touch & kNeverSet;
  return ReadSpan(*thread, {address, address + size}, Kind) ? 1 : 0;
}

void WriteSpan(Thread& thread, Span span, uint8_t touch) {
  ForEachPart(span, [&](Address page, size_t offset, size_t size) {
    thread.frame->touches().Write(thread.PageOf(page), offset, size, touch);
  });
}

void NoteStatement(Thread& thread, Step::Kind kind, const char* statement, Address address,
                   double value) {
  if (Debugger* debugger = Debugger::Get()) {
    debugger->AfterAssignment(statement, value,
                              thread.frame != nullptr && thread.frame->is_logged());
  } else {
    thread.logger->Add(kind, statement, address, value);
  }
}

[[gnu::noinline]] void WriteOutsideStages(Address address) {
  if (IsOnStack(address)) return;
  static const Routine& kThread = *new Routine{.is_main = true, .name = "a thread"};
  static std::once_flag once;
  if (gettid() != getpid()) {
    std::call_once(once, [] {
      Frame::Lose(kThread, "floating-point numbers were written outside any wrapped routine");
    });
  }
}

void Write(Address address, const char* statement, int64_t is_never_set) {
  const auto type = static_cast<ElementType>(statement[0] - 'A');
  Thread* thread = this_thread;
  if (thread == nullptr || thread->frame == nullptr) {
    if (IsFloating(type)) WriteOutsideStages(address);
    return;
  }
  if (thread->logger != nullptr && IsFloating(type)) [[unlikely]] {
    double value = 0;
    ToDoubles(ComponentType(type), BytesAt(address), 1, &value);
    NoteStatement(*thread, Step::Kind::kStore, statement, address, value);
  }
  const uint8_t touch = thread->PageOf(address).touches[address % kPageBytes];
  if ((touch & (kWritten | kNeverSet)) == kWritten && is_never_set == 0 && !IsComplex(type)) return;
  WriteSpan(
      *thread, {address, address + SizeOf(type)},
      static_cast<uint8_t>((IsFloating(type) ? kReal : 0) | (is_never_set != 0 ? kNeverSet : 0)));
}

void Point(Address address) {
  const Span pointer{address, address + sizeof address};
  Frame* frame = ThisThread().frame;
  if (frame != nullptr && !Allocations::Get().IsLeftOver(pointer)) frame->BeforePointing(address);
  Allocations::Get().MarkSet(pointer);
}

void Timed(Address address, size_t size) {
  Thread& thread = ThisThread();
  if (thread.frame != nullptr && address != 0)
    WriteSpan(thread, {address, address + size}, kNeverSet);
}

void Assigned(const char* statement, double value) {
  Thread* thread = this_thread;
  if (thread != nullptr && thread->logger != nullptr)
    NoteStatement(*thread, Step::Kind::kScalar, statement, 0, value);
}

void Copy(Address to, Address from, size_t size, const char* statement) {
  Thread& thread = ThisThread();
  if (thread.frame == nullptr) return;
  // A copy has no type, so it is followed in cells of the smallest size that a real number has.
  constexpr size_t kCell = sizeof(float);
  std::vector<size_t> never_set;
  for (size_t at = 0; from != 0 && at < size; at += kCell) {
    const Address cell = from + at;
    const size_t offset = cell % kPageBytes;
    if (thread.frame->touches().Read(thread.PageOf(cell), offset,
                                     std::min({kCell, size - at, kPageBytes - offset})))
      never_set.push_back(at);
  }
  WriteSpan(thread, {to, to + size}, statement[0] == contract::kOtherReal ? kReal : 0);
  for (const size_t at : never_set) {
    const size_t length = std::min(kCell, size - at);
    // The copy may not have been made yet, and it is these bytes that count as left over.
    if (to + size <= from || from + size <= to)
      std::memcpy(BytesAt(to + at), BytesAt(from + at), length);
    WriteSpan(thread, {to + at, to + at + length}, kNeverSet);
  }
}

void Forget(Span span) {
  for (Frame* frame = ThisThread().frame; frame != nullptr; frame = frame->caller())
    frame->touches().Forget(span);
}

void Allocated(Address address, size_t size, int64_t is_set) {
  Allocations::Get().Add({address, address + size}, is_set != 0);
  if (address != 0) Forget({address, address + size});
}

void Freed(Address address) { Forget(Allocations::Get().Remove(address)); }

const void* Resolve(const void* function) {
  Copies& copies = KnownCopies();
  const std::shared_lock lock(copies.mutex);
  const auto copy = copies.by_original.find(function);
  return copy == copies.by_original.end() ? function : copy->second;
}

void Described(Address descriptor, Address before) {
  Thread& thread = ThisThread();
  const Span data = before == 0 ? DenseArrayOf(descriptor) : Span{};
  if (thread.frame == nullptr || data.begin == 0) return;
  Allocated(data.begin, data.end - data.begin, 1);
  WriteSpan(thread, data, 0);
}

void Hand(const void* function, Address address, int64_t size) {
  Frame* frame = ThisThread().frame;
  if (frame != nullptr && address != 0 && Resolve(function) == function) {
    AsGuest([&](Recorder& /*recorder*/) {
      if (frame->Lend(address, static_cast<size_t>(std::max<int64_t>(size, 0))) ||
          size != contract::kSomeReals || LocateCudaPointer(BytesAt(address)))
        return;
      Frame::Lose(frame->routine(),
                  "a library was given floating-point numbers of unknown extent, which it may have "
                  "written");
    });
  }
}

void Launch() {
  if (Frame* frame = ThisThread().frame) frame->BeforeDeviceWork();
}

void Lost(const char* what) {
  if (const Frame* frame = ThisThread().frame) Frame::Lose(frame->routine(), what);
}

}  // namespace

void AttachAccesses(const void** table, const void** copies) {
  SetEntry(table, contract::kRead, Read<Step::Kind::kRead>);
  SetEntry(table, contract::kTest, Read<Step::Kind::kTest>);
  SetEntry(table, contract::kWrite, Write);
  SetEntry(table, contract::kPoint, Point);
  SetEntry(table, contract::kValue, Assigned);
  SetEntry(table, contract::kCopy, Copy);
  SetEntry(table, contract::kAllocated, Allocated);
  SetEntry(table, contract::kFreed, Freed);
  SetEntry(table, contract::kResolve, Resolve);
  SetEntry(table, contract::kHand, Hand);
  SetEntry(table, contract::kWhole, WholeInTwin);
  SetEntry(table, contract::kLaunch, Launch);
  SetEntry(table, contract::kDescribed, Described);
  SetEntry(table, contract::kClock, Timed);
  SetEntry(table, contract::kLost, Lost);
  Copies& known = KnownCopies();
  const std::unique_lock lock(known.mutex);
  for (; *copies != nullptr; copies += 2) known.by_original[copies[0]] = copies[1];
}

}  // namespace stagescope::wrapped
