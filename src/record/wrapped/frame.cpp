#include "record/wrapped/frame.hpp"

#include <cstring>

#include "base/text.hpp"
#include "record/guest.hpp"
#include "record/perturbation/rounding.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {
namespace {

// After so many calls in a row that each touch so few bytes, a routine is taken for a helper.
constexpr uint64_t kMostSmallCalls = 1000;
constexpr size_t kSmallCallBytes = 512;

bool IsLast(stagescope_call handle) {
  const OpenCall* call = handle == 0 ? nullptr : CallSlots::Find(handle);
  return call != nullptr && (call->is_last || call->debug.is_chosen);
}

}  // namespace

Frame::Frame(const Routine& routine, const int64_t* slots, Frame* caller,
             std::span<const int64_t> iteration, StatementLogger* logger)
    : routine_(routine), slots_(slots), caller_(caller) {
  if (caller != nullptr && caller->is_tracked() && caller->team_size == 0)
    caller->Cut(routine, false, logger);
  if (routine.is_main) {
    StartTwinRounding();
  } else {
    std::vector<stagescope_meta> meta;
    for (size_t i = 0; i < iteration.size(); ++i) {
      if (i > 0 || iteration[0] > 0)
        meta.push_back({kLoopKeys.at(i), STAGESCOPE_META_INTEGER, iteration[i]});
    }
    const bool is_in_team = caller != nullptr && caller->team_size > 0;
    call_ = Begin(routine.name.c_str(), routine, meta, is_in_team ? caller->call_ : 0);
  }
  is_logged_ = logger != nullptr && (IsLast(call_) || (caller != nullptr && caller->is_logged_));
  if (logger != nullptr && IsLast(call_)) logger->Add(Step::Kind::kBegin, nullptr, 0, 0);
  if (!is_tracked()) {
    began_ns_ = cut_ns_ = Clock::NowNs();
    return;
  }
  AsGuest([&](Recorder& recorder) {
    DeclareArrays();
    std::vector<Variable> numbers = FindVariables(Scopes(), true);
    if (numbers.empty() || call_ == 0) return;
    Fields fields(std::move(numbers), touches_, Stretch::kEntry);
    recorder.WithCall(call_, [&](OpenCall& call) { fields.Capture(call); });
  });
}

stagescope_call Frame::Begin(const char* name, const Routine& site,
                             std::span<const stagescope_meta> meta, stagescope_call parent) const {
  const stagescope_stage stage{
      sizeof stage,          name,      meta.data(), meta.size(), site.file.c_str(),
      routine_.name.c_str(), site.line, parent};
  return stagescope_begin(&stage);
}

std::vector<Scope> Frame::Scopes() const {
  std::vector<Scope> scopes = {{&routine_, slots_}};
  for (const auto& [helper, slots] : helpers_) scopes.push_back({helper, slots.data()});
  // The same order in every run, wherever the heap has put them.
  std::ranges::sort(scopes.begin() + 1, scopes.end(), {}, [](const Scope& scope) {
    return std::tie(scope.routine->name, scope.routine->line);
  });
  return scopes;
}

// Arrays that are not on the heap bound the pointers into them too.
void Frame::DeclareArrays() {
  for (const Declaration& declaration : routine_.declarations) {
    const Type& type = routine_.types[declaration.type];
    const auto first = static_cast<Address>(slots_[declaration.slot]);
    if (declaration.is_direct || declaration.role == Role::kResult || type.size == 0 ||
        (type.kind != Type::Kind::kArray && type.kind != Type::Kind::kRecord))
      continue;
    const bool is_local = declaration.role != Role::kArgument && IsOnStack(first);
    if (!is_local && Allocations::Get().Around(first)) continue;
    Allocations::Get().Add({first, first + static_cast<Address>(type.size)}, !is_local);
    if (IsOnStack(first)) arrays_on_stack_.push_back(first);
  }
}

void Frame::Use(const Routine& helper, const int64_t* slots) {
  const std::scoped_lock lock(mutex_);
  if (!helpers_.contains(&helper)) helpers_[&helper].assign(slots, slots + helper.slot_count);
}

bool Frame::Lend(Address address, size_t size) {
  if (routine_.is_left_out || touches_.IsLent(address)) return true;
  if (size == 0) {
    const std::scoped_lock lock(mutex_);
    const auto block = Allocations::Get().Around(address);
    if (block) size = block->end - address;
    for (const Variable& variable : FindVariables(Scopes())) {
      for (const Piece& piece : variable.pieces) {
        const Span span{piece.first,
                        piece.first + static_cast<Address>(piece.count * piece.stride)};
        const bool has_extent = piece.most == 0 && (piece.count > 1 || !block);
        if (span.Holds(address) && (has_extent || (block && piece.most > 0)) &&
            (size == 0 || span.end - address < size))
          size = span.end - address;
      }
    }
  }
  if (size > 0 && IsReadable({address, address + size})) touches_.Lend({address, address + size});
  return size > 0 || IsOnStack(address);
}

void Frame::BeforePointing(Address pointer) {
  constexpr size_t kMostPointers = 4096;
  // The pointers of the helpers that it calls are not its variables.
  if (pointer < reinterpret_cast<Address>(slots_) && !routine_.is_main && IsOnStack(pointer))
    return;
  Address old = 0;
  std::memcpy(&old, BytesAt(pointer), sizeof old);
  const std::scoped_lock lock(mutex_);
  if (old_pointers_.size() < kMostPointers) old_pointers_.try_emplace(pointer, old);
}

bool Frame::FindSwaps() {
  if (old_pointers_.size() < 2) return false;
  std::map<Address, std::string> names;
  for (const Variable& variable : FindVariables(Scopes(), false, &old_pointers_)) {
    if (variable.role != Role::kLocal) names.try_emplace(variable.pieces[0].first, variable.name);
  }
  std::map<std::string, Address> now;
  for (const Variable& variable : FindVariables(Scopes()))
    now[variable.name] = variable.pieces[0].first;
  bool has_any = false;
  for (const auto& [address, name] : names) {
    if (!now.contains(name) || now[name] == address || !names.contains(now[name])) continue;
    swapped_.insert(now[name]);
    has_any = true;
  }
  return has_any;
}

void Frame::BeforeDeviceWork() {
  const char* failure = AsGuest([&](Recorder& /*recorder*/) {
    if (CudaBackend() == nullptr) return;
    if (CudaBackend()->HasCapture()) throw Error("it goes into a graph");
    for (Frame* frame = this; frame != nullptr && frame->is_tracked(); frame = frame->caller_) {
      const std::scoped_lock lock(frame->mutex_);
      if (!frame->routine_.is_left_out)
        frame->mirrors_.BeforeWork(FindVariables(frame->Scopes()), frame == this, frame->touches_);
    }
  });
  if (failure != nullptr)
    Lose(routine_, std::string("work on the device is not followed: ") + failure);
}

void Frame::Gather(std::optional<Fields>& fields, Stretch stretch, bool even_if_idle) {
  const char* failure = AsGuest([&](Recorder& /*recorder*/) {
    if (even_if_idle || mirrors_.has_own_work() || touches_.has_written())
      mirrors_.Refresh(touches_);
    touches_.Settle();
    const bool has_swapped = FindSwaps();
    if (!even_if_idle && (!touches_.has_written() || routine_.is_left_out)) return;
    std::vector<Variable> variables = FindVariables(Scopes());
    std::vector<Variable> at_start;
    if (has_swapped) at_start = FindVariables(Scopes(), false, &old_pointers_);
    for (Variable& variable : variables)
      variable.is_swapped = swapped_.contains(variable.pieces[0].first);
    mirrors_.Substitute(variables);
    mirrors_.Substitute(at_start);
    fields.emplace(std::move(variables), touches_, stretch, std::move(at_start));
  });
  old_pointers_.clear();
  if (failure != nullptr) Lose(routine_, std::string("its fields could not be read: ") + failure);
}

void Frame::Lose(const Routine& routine, const std::string& what) {
  static auto* const said = new SaidOnce;
  const std::string message = "in " + Quoted(routine.name) + ", " + what;
  AsGuest([&](Recorder& recorder) {
    if (Session* session = recorder.current(); session != nullptr && said->Say(message, message)) {
      session->Shielded(nullptr,
                        [&] { session->Keep(Note{Note::Kind::kUnseen, routine.name, message}); });
    }
  });
}

bool Frame::Spares(const Routine& routine) {
  const std::scoped_lock lock(mutex_);
  const auto calls = small_calls_.find(&routine);
  return calls != small_calls_.end() && calls->second >= kMostSmallCalls;
}

bool Frame::IsInTeam() const {
  return caller_ != nullptr && (caller_->team_size > 0 || caller_->IsInTeam());
}

void Frame::Capture(stagescope_call call, Fields& fields, StatementLogger* logger) {
  AsGuest([&](Recorder& recorder) {
    if (call == 0) return;
    recorder.WithCall(call, [&](OpenCall& open) {
      if (logger != nullptr && open.is_last) logger->Write(fields.variables(), IsInTeam());
      fields.Capture(open);
      mirrors_.WriteBack();
    });
  });
}

void Frame::CutTimed(const Routine& section) {
  const stagescope_stage stage{.struct_size = sizeof stage,
                               .name = section.name.c_str(),
                               .file = section.file.c_str(),
                               .function = routine_.name.c_str(),
                               .line = section.line};
  const uint64_t now = Clock::NowNs();
  double seconds = 0;
  AsGuest([&](Recorder& /*recorder*/) { seconds = static_cast<double>(now - cut_ns_) * 1e-9; });
  stagescope_add_time(&stage, seconds, STAGESCOPE_NO_KIND, 0, 0);
  cut_ns_ = Clock::NowNs();
}

void Frame::Cut(const Routine& at, bool is_section, StatementLogger* logger) {
  if (!is_tracked()) {
    CutTimed(at);
    return;
  }
  has_cut_ = true;
  std::optional<Fields> fields;
  // A section is a call each time, so that two programs have equally many.
  Gather(fields, Stretch::kInner, is_section);
  if (fields && !is_section && !fields->HasResult()) fields.reset();
  if (fields) {
    const stagescope_meta before{
        .key = kBeforeKey, .kind = STAGESCOPE_META_TEXT, .text = at.name.c_str()};
    const char* name = routine_.is_main ? "main" : kOwnCode;
    const stagescope_call call =
        is_section ? Begin(at.name.c_str(), at, {}, call_)
                   : Begin(name, routine_, {&before, at.is_main ? 0U : 1U}, call_);
    Capture(call, *fields, logger);
    stagescope_end(call);
  }
  touches_.EndStretch();
  if (logger != nullptr && is_section && !is_logged_) logger->SetAside();
}

void Frame::End(bool has_failed, StatementLogger* logger) {
  if (is_tracked() && routine_.is_main) {
    Cut(routine_, false, logger);
    if (logger != nullptr && std::getenv(kToTheEndVariable) != nullptr)
      AsGuest([&](Recorder& /*recorder*/) { logger->Write({}, false); });
  } else if (is_tracked() && !has_failed) {
    std::optional<Fields> fields;
    Gather(fields, has_cut_ ? Stretch::kLast : Stretch::kWhole, true);
    if (fields) Capture(call_, *fields, logger);
    if (fields && fields->HasStrays()) {
      Lose(routine_,
           "floating-point numbers were written that none of its variables leads to, or of a type "
           "that cannot be recorded");
    }
  }
  has_failed ? stagescope_fail(call_) : stagescope_end(call_);
  for (const Address first : arrays_on_stack_) Allocations::Get().Remove(first);
  if (caller_ == nullptr) return;
  if (!is_tracked()) caller_->cut_ns_ += caller_->team_size == 0 ? Clock::NowNs() - began_ns_ : 0;
  if (!is_tracked() || !caller_->is_tracked()) return;
  if (logger != nullptr && !caller_->is_logged_) logger->SetAside();
  if (caller_->routine_.is_main) return;
  caller_->touches_.Inherit(touches_, reinterpret_cast<Address>(slots_));
  caller_->Use(routine_, slots_);
  for (const auto& [helper, slots] : helpers_) caller_->Use(*helper, slots.data());
  if (caller_->team_size > 0) return;
  caller_->swapped_.merge(swapped_);
  const std::scoped_lock lock(caller_->mutex_);
  uint64_t& calls = caller_->small_calls_[&routine_];
  calls = !has_cut_ && touches_.HasFewerThan(kSmallCallBytes) ? calls + 1 : 0;
}

}  // namespace stagescope::wrapped
