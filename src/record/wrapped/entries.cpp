// What wrapped code calls, and the frames that each thread is in.
#include <cstring>
#include <shared_mutex>

#include "plugin/contract.hpp"
#include "record/guest.hpp"
#include "record/wrapped/frame.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {
namespace {

struct Team {
  Frame* frame = nullptr;
  const void* leader = nullptr;
  std::shared_ptr<StatementLogger::Team> steps;
  int64_t loops = 0;  // As a thread has counted them. All meet the same ones.
};

struct Entered {
  const Routine* routine;  // Null for a part in a team.
  const void* stack;
  std::unique_ptr<Frame> own;  // Null too for a call that is spared.
  Frame* frame;
  Team team;
  std::vector<int64_t> iteration;
};

struct Thread {
  static constexpr size_t kCachedPages = 256;

  Frame* frame = nullptr;  // Which its touches go to; null unless that is tracked.
  StatementLogger* logger = nullptr;
  std::array<Page*, kCachedPages> pages{};
  std::array<const char*, kCachedPages / 8> used{};
  std::vector<Entered> levels;
  StatementLogger own_logger;

  [[nodiscard]] Frame* innermost() const { return levels.empty() ? nullptr : levels.back().frame; }
  void Refresh() {
    Frame* now = innermost();
    frame = now != nullptr && now->is_tracked() ? now : nullptr;
    pages = {};
    used = {};
  }
  Page& PageOf(Address address) {
    const Address first = address - (address % kPageBytes);
    Page*& page = pages[(first / kPageBytes) % kCachedPages];
    if (page == nullptr || page->address != first) page = &frame->touches().PageAt(first);
    return *page;
  }
};

thread_local Thread* this_thread = nullptr;

Thread& ThisThread() {
  if (this_thread == nullptr) [[unlikely]] {
    // The first thread may still run wrapped code after its own variables are gone.
    static pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made,
                         [](void* /*thread*/) { delete std::exchange(this_thread, nullptr); });
      return made;
    }();
    pthread_setspecific(key, this_thread = new Thread);
    if (std::getenv(kStatementsVariable) != nullptr || Debugger::Get() != nullptr)
      this_thread->logger = &this_thread->own_logger;
  }
  return *this_thread;
}

struct Shared {
  std::shared_mutex mutex;
  std::unordered_map<const void*, const void*> copies;
  std::unordered_map<const void*, Team> teams;  // By their data.
  Team latest;                                  // For a team whose data is its own copy.
};
Shared& shared = *new Shared;

void Pop(Thread& thread, bool has_failed) {
  Entered level = std::move(thread.levels.back());
  thread.levels.pop_back();
  if (level.own) level.own->End(has_failed, thread.logger);
  if (level.routine == nullptr && level.frame != nullptr) --level.frame->team_size;
  thread.Refresh();
}

void Push(const char* text, const int64_t* slots, const void* stack) {
  const int saved_errno = errno;
  Thread& thread = ThisThread();
  const Routine& routine = Routine::Of(text);
  Frame* caller = thread.innermost();
  Entered level{&routine, stack, nullptr, caller};
  if (slots != nullptr && caller != nullptr && caller->Spares(routine)) {
    caller->Use(routine, slots);
  } else {
    const auto iteration =
        thread.levels.empty() ? std::span<const int64_t>() : thread.levels.back().iteration;
    level.own = std::make_unique<Frame>(routine, slots, caller, iteration, thread.logger);
    level.frame = level.own.get();
  }
  thread.levels.push_back(std::move(level));
  thread.Refresh();
  errno = saved_errno;
}

void Enter(const char* text, const int64_t* slots) { Push(text, slots, __builtin_dwarf_cfa()); }
void Begin(const char* text) { Push(text, nullptr, __builtin_dwarf_cfa()); }

// The calls inside it that are still open were left by a jump.
void Leave(const char* text) {
  Thread& thread = ThisThread();
  const Routine* routine = &Routine::Of(text);
  if (std::ranges::count(thread.levels, routine, &Entered::routine) == 0) return;
  while (thread.levels.back().routine != routine) Pop(thread, true);
  Pop(thread, false);
}

void Unwind() {
  Thread& thread = ThisThread();
  const void* stack = __builtin_dwarf_cfa();
  while (!thread.levels.empty() && thread.levels.back().stack < stack) Pop(thread, true);
}

void Exit() {
  for (Thread& thread = ThisThread();
       !thread.levels.empty() && thread.levels.back().routine != nullptr;)
    Pop(thread, false);
}

void Use(const char* text, const int64_t* slots) {
  Thread& thread = ThisThread();
  const char*& known = thread.used[(reinterpret_cast<Address>(text) / 8) % thread.used.size()];
  if (thread.frame != nullptr && std::exchange(known, text) != text)
    thread.frame->Use(Routine::Of(text), slots);
}

void Cut(const char* text) {
  Thread& thread = ThisThread();
  if (!thread.levels.empty() && thread.levels.back().own)
    thread.innermost()->Cut(Routine::Of(text), true, thread.logger);
}

void Fork(const void* data, int64_t calls_stages) {
  Thread& thread = ThisThread();
  if (thread.frame != nullptr && calls_stages != 0 && thread.frame->team_size == 0) {
    static const Routine& kTeam = *new Routine{.name = "a parallel region"};
    thread.frame->Cut(kTeam, false, thread.logger);
  }
  const std::unique_lock lock(shared.mutex);
  shared.latest = shared.teams[data] = {
      thread.innermost(), &thread,
      thread.logger == nullptr ? nullptr : std::make_shared<StatementLogger::Team>(),
      thread.innermost() == nullptr ? 0 : thread.innermost()->parallel_loops};
}

void Join(const void* data) {
  Thread& thread = ThisThread();
  std::shared_lock lock(shared.mutex);
  const auto found = shared.teams.find(data);
  Team team = found == shared.teams.end() ? shared.latest : found->second;
  lock.unlock();
  // A task runs in the team that its thread is in already.
  if (!thread.levels.empty()) team.frame = thread.innermost();
  if (team.frame != nullptr) ++team.frame->team_size;
  if (thread.levels.empty() && thread.logger != nullptr) thread.logger->Clear();
  thread.levels.push_back({nullptr, __builtin_dwarf_cfa(), nullptr, team.frame, team});
  thread.Refresh();
}

void Part() {
  Thread& thread = ThisThread();
  if (thread.levels.empty()) return;
  const Team team = thread.levels.back().team;
  Pop(thread, false);
  if (team.leader == &thread && team.frame != nullptr) team.frame->parallel_loops = team.loops;
  if (team.steps && thread.levels.empty()) thread.logger->HandTo(*team.steps);
  if (team.steps && team.leader == &thread) thread.logger->Include(team.steps);
}

// Depth 0 is before the loop.
void Iteration(int64_t depth, int64_t number) {
  Thread& thread = ThisThread();
  if (thread.levels.empty() || depth >= std::ssize(kLoopKeys)) return;
  Entered& level = thread.levels.back();
  level.iteration.resize(static_cast<size_t>(depth));
  level.iteration.push_back(depth == 0 ? level.team.loops++ : number);
}

[[gnu::noinline]] bool ReadSpan(Thread& thread, Span span) {
  if (thread.logger != nullptr && Debugger::Get() == nullptr)
    thread.logger->Add(Step::Kind::kRead, nullptr, span.begin, 0);
  bool is_never_set = false;
  ForEachPart(span, [&](Address page, size_t offset, size_t size) {
    is_never_set = thread.frame->touches().Read(thread.PageOf(page), offset, size) || is_never_set;
  });
  return is_never_set;
}

int64_t Read(Address address, size_t size) {
  Thread* thread = this_thread;
  if (thread == nullptr || thread->frame == nullptr) return 0;
  const uint8_t touch = thread->PageOf(address).touches[address % kPageBytes];
  if ((touch & (kRead | kWritten)) != 0 && size <= sizeof(double) && thread->logger == nullptr)
    return touch & kNeverSet;
  return ReadSpan(*thread, {address, address + size}) ? 1 : 0;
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

void Point(Address address) { Allocations::Get().MarkSet({address, address + sizeof address}); }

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
  const std::shared_lock lock(shared.mutex);
  const auto copy = shared.copies.find(function);
  return copy == shared.copies.end() ? function : copy->second;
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
  if (frame != nullptr && address != 0 && Resolve(function) == function)
    AsGuest([&](Recorder& /*recorder*/) {
      if (frame->Lend(address, static_cast<size_t>(std::max<int64_t>(size, 0))) ||
          size != contract::kSomeReals || LocateCudaPointer(BytesAt(address)))
        return;
      Frame::Lose(frame->routine(),
                  "a library was given floating-point numbers of unknown extent, which it may have "
                  "written");
    });
}

void Launch() {
  if (Frame* frame = ThisThread().frame) frame->BeforeDeviceWork();
}

void Lost(const char* what) {
  if (const Frame* frame = ThisThread().frame) Frame::Lose(frame->routine(), what);
}

}  // namespace
}  // namespace stagescope::wrapped

// `copies` has each function and its tracked copy in turn, up to a null.
extern "C" STAGESCOPE_EXPORT_ void stagescope_attach_1_(const void** table, const void** copies) {
  using namespace stagescope;
  using namespace stagescope::wrapped;
  const Session* session = Recorder::Instance().current();
  if (session == nullptr) return;
  const auto set = [&](contract::Entry entry, auto* function) {
    table[entry] = reinterpret_cast<const void*>(function);
  };
  set(contract::kBegin, wrapped::Begin);
  set(contract::kEnter, Enter);
  set(contract::kLeave, Leave);
  set(contract::kUse, Use);
  set(contract::kCut, Cut);
  set(contract::kUnwind, Unwind);
  set(contract::kExit, Exit);
  set(contract::kFork, Fork);
  set(contract::kJoin, wrapped::Join);
  set(contract::kPart, wrapped::Part);
  set(contract::kIteration, Iteration);
  set(contract::kRead, wrapped::Read);
  set(contract::kWrite, wrapped::Write);
  set(contract::kPoint, Point);
  set(contract::kValue, Assigned);
  set(contract::kCopy, wrapped::Copy);
  set(contract::kAllocated, Allocated);
  set(contract::kFreed, Freed);
  set(contract::kResolve, Resolve);
  set(contract::kHand, Hand);
  set(contract::kLaunch, Launch);
  set(contract::kDescribed, Described);
  set(contract::kLost, Lost);
  const bool tracks = session->settings().level >= Level::kSummary ||
                      (Debugger::Get() != nullptr && Debugger::Get()->wants_statements());
  table[contract::kMode] = BytesAt(tracks ? contract::kTracking : contract::kTiming);
  const std::unique_lock lock(shared.mutex);
  for (; *copies != nullptr; copies += 2) shared.copies[copies[0]] = copies[1];
}
