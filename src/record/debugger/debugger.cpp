#include "record/debugger/debugger.hpp"

#include <pthread.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "record/debug_table.hpp"
#include "record/debugger/float_traps.hpp"
#include "record/guest.hpp"

namespace stagescope {
namespace {

std::atomic<const OpenCall*> trapping_call = nullptr;
std::atomic<uint64_t> blind_spots = 0;  // Of ExitDetail, since the traps were set.

std::string FromHex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

std::string JsonText(std::string_view text) { return '"' + Escaped(Printable(text), "\"") + '"'; }

std::string FieldLine(const FieldMark& mark, int32_t role) {
  const FieldInfo& field = mark.info;
  const char* output = role == STAGESCOPE_AS_INOUT ? "inout" : "output";
  std::vector<int64_t> fill;
  for (size_t i = 0; field.fill && i < SizeOf(field.type); ++i) {
    fill.push_back(static_cast<int64_t>(field.fill->bytes[i]));
  }
  return "\n{\"name\":" + JsonText(field.name) +
         ",\"role\":" + JsonText(role == STAGESCOPE_AS_INPUT ? "input" : output) +
         ",\"type\":" + JsonText(Traits(field.type).name) +
         ",\"code\":" + std::to_string(static_cast<int>(field.type)) +
         ",\"shape\":" + IndexText(field.shape) + ",\"strides\":" + IndexText(field.strides) +
         ",\"lower_bounds\":" + IndexText(field.lower_bounds) +
         ",\"cell_bytes\":" + std::to_string(SizeOf(field.type)) +
         ",\"address\":" + std::to_string(mark.address) +
         ",\"on_device\":" + (mark.device ? "true" : "false") +
         ",\"is_read_only\":" + (mark.read_only ? "true" : "false") +
         ",\"is_final\":" + (role == STAGESCOPE_AS_OUTPUT_NOW ? "true" : "false") +
         ",\"fill\":" + IndexText(fill) + "}";
}

bool IsTraced() {
  const std::string status = File::OpenForReading("/proc/self/status").ReadText(0, 1024);
  return status.find("TracerPid:\t0\n") == std::string::npos;
}

void StopAtTrap(int code) {
  StopInDebugger(DebugReason::kTrap, *trapping_call, static_cast<uint64_t>(code));
}

void Choose(OpenCall& call) {
  if (!IsTraced()) {
    Say(call.Name() + " is reached in process " + std::to_string(getpid()) +
        ", which is a child of the one in gdb. Give `stagescope debug` that program itself");
    call.debug.is_chosen = false;
    return;
  }
  call.debug.is_followed = true;
  StopInDebugger(DebugReason::kChosen, call);
}

// Runs `work` on the call, if it is open, and then has this thread trap as it should.
template <class Work>
void AtMark(stagescope_call handle, Work work) {
  OpenCall* call = CallSlots::Find(handle);
  if (call == nullptr) return;
  const OpenCall* trapping = trapping_call;
  if (trapping != nullptr && trapping->thread == call->thread && float_traps::IsSwitchedOff()) {
    blind_spots |= kTrapsSwitchedOff;
  }
  AsGuest([&](Recorder& /*recorder*/) { work(*call); });
  float_traps::CatchUp();
}

}  // namespace

void Debugger::Start(std::string_view request) {
  const auto parts = SplitUnescaped(request, ',');
  if (parts.size() != 5) {
    throw Error("this program has loaded another release's recorder; run `stagescope doctor`");
  }
  auto debugger = std::make_unique<Debugger>();
  if (!parts[0].empty()) debugger->at_.emplace(CallSelector::Parse(FromHex(parts[0])));
  debugger->watched_ = FromHex(parts[1]);
  debugger->traps_ = !parts[2].empty();
  debugger->recording_ = ParseNumber<uint32_t>(FromHex(parts[3])).value_or(0);
  if (!parts[4].empty()) debugger->statement_.emplace(FromHex(parts[4]));
  pthread_atfork([] { blind_spots |= kForked; }, nullptr, nullptr);
  instance_ = debugger.release();
}

void Debugger::Describe(OpenCall& call, const OpenCall* parent, const StageMark& mark,
                        uint32_t rank, uint32_t recording) {
  const Site site = mark.site();
  const std::string file = site.file.substr(site.file.rfind('/') + 1);
  call.debug.description =
      "{\"name\":" + JsonText(CallSelector{call.stage->path, call.number}.Text()) +
      ",\"meta\":" + JsonText(DescribeMeta(mark.meta)) +
      ",\"site\":" + JsonText(file.empty() ? "" : file + ":" + std::to_string(site.line)) + "}";
  call.debug.may_be_chosen = recording_ == 0 || recording_ == recording;
  if (!at_ || has_chosen_ || !call.debug.may_be_chosen) return;
  has_looked_ = true;
  call.debug.is_chosen = at_->Matches(call, parent, mark.meta, rank) && !has_chosen_.exchange(true);
}

void Debugger::AfterBegin(stagescope_call handle) {
  AtMark(handle, [&](OpenCall& call) {
    if (DebuggerFollowsNext()) StopInDebugger(DebugReason::kEntry, call);
    // So that gdb knows that a stage has trapped, or the user that it is in another process.
    const bool is_first_to_trap = traps_ && !at_ && watched_.empty() && call.debug.may_be_chosen &&
                                  !has_chosen_.exchange(true);
    if (call.debug.is_chosen || is_first_to_trap) Choose(call);
    const bool is_wanted = at_ ? call.debug.is_chosen : call.depth == 0 && call.debug.may_be_chosen;
    if (!traps_ || !is_wanted || !IsTraced()) return;
    const MutexLock lock(mutex_);
    call.debug.traps = true;
    trapping_call = &call;
    if (trapping_calls_++ > 0) return;
    blind_spots = 0;
    float_traps::Begin(StopAtTrap);
  });
}

void Debugger::AfterMark(stagescope_call handle, int32_t role, const stagescope_field* field) {
  AtMark(handle, [&](OpenCall& call) {
    call.session->Shielded(&call, [&] {
      const FieldMark mark = ReadFieldMark(field);
      std::unique_lock lock(call.mutex);
      call.debug.description += FieldLine(mark, role);
      const uint64_t position = call.debug.fields++;
      lock.unlock();
      if (!at_ && call.debug.may_be_chosen && Printable(mark.info.name) == watched_ &&
          !has_chosen_.exchange(true)) {
        Choose(call);
      }
      if (call.debug.is_followed) StopInDebugger(DebugReason::kField, call, position);
    });
  });
}

void Debugger::AfterAssignment(const char* statement, double value, bool is_in_chosen) {
  if ((at_ && !is_in_chosen) || !statement_ || has_met_statement_) return;
  AsGuest([&](Recorder& /*recorder*/) {
    if (statement_->Matches(statement, value) && !has_met_statement_.exchange(true))
      StopAtStatement(value);
  });
}

void Debugger::BeforeEnd(stagescope_call handle, CallStatus status) {
  AtMark(handle, [&](OpenCall& call) {
    if (call.work.device != DeviceUse::kNone) blind_spots |= kUsedDevice;
    const uint64_t unseen = call.debug.traps ? blind_spots.load() : 0;
    if (call.debug.traps) {
      const MutexLock lock(mutex_);
      if (--trapping_calls_ == 0) float_traps::End();
    }
    if (!call.debug.is_followed && unseen == 0) return;
    StopInDebugger(DebugReason::kExit, call,
                   unseen | (status == CallStatus::kFailed ? uint64_t{kFailed} : 0));
  });
}

void Debugger::AtExit() {
  if (has_looked_ && !has_chosen_) Say(at_->DescribeMiss("--at"));
}

}  // namespace stagescope
