// What wrapped code calls as it enters and leaves routines, sections and teams.
#include "record/guest.hpp"
#include "record/wrapped/thread.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {
namespace {

struct Teams {
  std::mutex mutex;
  std::unordered_map<const void*, Team> by_data;
  Team latest;  // For a task, whose data is its own copy.
};

Teams& OpenTeams() {
  static auto* const teams = new Teams;
  return *teams;
}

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
  Teams& teams = OpenTeams();
  const std::scoped_lock lock(teams.mutex);
  if (std::ranges::count(thread.levels, nullptr, &Entered::routine) == 0)
    std::erase_if(teams.by_data, [&](const auto& entry) { return entry.second.leader == &thread; });
  teams.latest = teams.by_data[data] = {
      thread.innermost(), &thread,
      thread.logger == nullptr ? nullptr : std::make_shared<StatementLogger::Team>(),
      thread.innermost() == nullptr ? 0 : thread.innermost()->parallel_loops};
}

void Join(const void* data) {
  Thread& thread = ThisThread();
  Teams& teams = OpenTeams();
  std::unique_lock lock(teams.mutex);
  const auto found = teams.by_data.find(data);
  Team team = found == teams.by_data.end() ? teams.latest : found->second;
  lock.unlock();
  // A task runs in the team that its thread is in already.
  if (!thread.levels.empty()) team.frame = thread.innermost();
  if (team.frame != nullptr) ++team.frame->team_size;
  if (thread.levels.empty() && thread.logger != nullptr) thread.logger->StartAfresh();
  thread.levels.push_back({nullptr, __builtin_dwarf_cfa(), nullptr, team.frame, team});
  thread.Refresh();
}

void Part() {
  Thread& thread = ThisThread();
  if (thread.levels.empty()) return;
  const Team team = thread.levels.back().team;
  Pop(thread, false);
  if (team.leader == &thread && team.frame != nullptr)
    team.frame->parallel_loops = std::max(team.frame->parallel_loops, team.loops);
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

}  // namespace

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

}  // namespace stagescope::wrapped

// `copies` has each function and its tracked copy in turn, up to a null.
extern "C" STAGESCOPE_EXPORT_ void stagescope_attach_2_(const void** table, const void** copies) {
  using namespace stagescope;
  using namespace stagescope::wrapped;
  const Session* session = Recorder::Instance().current();
  if (session == nullptr) return;
  SetEntry(table, contract::kBegin, Begin);
  SetEntry(table, contract::kEnter, Enter);
  SetEntry(table, contract::kLeave, Leave);
  SetEntry(table, contract::kUse, Use);
  SetEntry(table, contract::kCut, Cut);
  SetEntry(table, contract::kUnwind, Unwind);
  SetEntry(table, contract::kExit, Exit);
  SetEntry(table, contract::kFork, Fork);
  SetEntry(table, contract::kJoin, wrapped::Join);
  SetEntry(table, contract::kPart, Part);
  SetEntry(table, contract::kIteration, Iteration);
  AttachAccesses(table, copies);
  const bool tracks = session->settings().level >= Level::kSummary ||
                      (Debugger::Get() != nullptr && Debugger::Get()->wants_statements());
  table[contract::kMode] = BytesAt(tracks ? contract::kTracking : contract::kTiming);
}
