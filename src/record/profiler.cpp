#include "record/profiler.hpp"

#include <algorithm>

namespace stagescope {
namespace {

int64_t Between(uint64_t earlier, uint64_t later) {
  return std::max<int64_t>(static_cast<int64_t>(later - earlier), 0);
}

double Seconds(int64_t ns) { return static_cast<double>(std::max<int64_t>(ns, 0)) / 1e9; }

void Accumulate(stagescope_times& sum, const stagescope_times& call) {
  if (sum.calls == 0) {
    sum = call;
    return;
  }
  ++sum.calls;
  sum.inclusive_s += call.inclusive_s;
  sum.exclusive_s += call.exclusive_s;
  // As in a profile, the extremes leave out the first call, which pays for start-up.
  sum.min_s = sum.calls == 2 ? call.min_s : std::min(sum.min_s, call.min_s);
  sum.max_s = sum.calls == 2 ? call.max_s : std::max(sum.max_s, call.max_s);
  sum.latest_s = call.latest_s;
  sum.bytes += call.bytes;
  sum.operations += call.operations;
  if (call.kind != STAGESCOPE_NO_KIND) sum.kind = call.kind;
}

}  // namespace

void Profiler::Select(const std::string& patterns) {
  const std::scoped_lock lock(mutex_);
  selection_ = PatternList(StagePatternMatches, patterns);
  patterns_ = patterns;
}

bool Profiler::IsSelected(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return patterns_ != "" && selection_.Keeps(path);
}

bool Profiler::active() {
  const std::scoped_lock lock(mutex_);
  return patterns_ ? !patterns_->empty() : observer_count_ > 0;
}

Totals* Profiler::TotalsOf(const std::string& path) {
  if (!active() || !IsSelected(path)) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_path_.find(path); known != by_path_.end()) return known->second;
  Totals& totals = totals_.emplace_back(Totals{path});
  return by_path_[totals.path] = &totals;
}

void Profiler::Begin(OpenCall& call, Totals* totals, const OpenCall* parent, uint64_t now) {
  if (parent != nullptr && !parent->is_plain) {
    call.timing.around =
        parent->timing.totals != nullptr ? parent->latest_handle : parent->timing.around;
  }
  if (totals == nullptr) return;
  const std::scoped_lock lock(mutex_);
  call.timing.totals = totals;
  call.timing.begin_ns = now;
  OpenCall* around = call.timing.around == 0 ? nullptr : CallSlots::Find(call.timing.around);
  // Calls that run side by side take up their parent's time only once.
  if (around != nullptr && around->timing.running_inside++ == 0) around->timing.busy_since_ns = now;
}

stagescope_times Profiler::End(OpenCall& call, uint64_t now) {
  const std::scoped_lock lock(mutex_);
  const OpenCall::Timing& timing = call.timing;
  const auto recorder = static_cast<int64_t>(call.work.recorder_ns);
  const auto added = static_cast<int64_t>(call.work.added_ns.value_or(0));
  const int64_t inclusive = call.work.added_ns ? added : Between(timing.begin_ns, now) - recorder;
  const int64_t inside =
      timing.inside_ns + (timing.running_inside > 0 ? Between(timing.busy_since_ns, now) : 0);
  if (OpenCall* around = timing.around == 0 ? nullptr : CallSlots::Find(timing.around)) {
    OpenCall::Timing& outer = around->timing;
    if (--outer.running_inside == 0) outer.inside_ns += Between(outer.busy_since_ns, now);
    outer.inside_ns += added - (around->thread == call.thread ? recorder : 0);
  }
  const double seconds = Seconds(inclusive);
  const stagescope_times times{.struct_size = sizeof(stagescope_times),
                               .stage = timing.totals->path.c_str(),
                               .kind = static_cast<int32_t>(call.work.kind),
                               .calls = 1,
                               .inclusive_s = seconds,
                               .exclusive_s = Seconds(inclusive - inside),
                               .min_s = seconds,
                               .max_s = seconds,
                               .first_s = seconds,
                               .latest_s = seconds,
                               .bytes = call.work.bytes,
                               .operations = call.work.operations};
  Accumulate(timing.totals->times, times);
  return times;
}

std::vector<stagescope_times> Profiler::Read(bool reset) {
  const std::scoped_lock lock(mutex_);
  std::vector<stagescope_times> all;
  for (Totals& totals : totals_) {
    if (totals.times.calls > 0) all.push_back(totals.times);
    if (reset) totals.times = {};
  }
  return all;
}

uint64_t Profiler::Observe(stagescope_times_callback callback, void* user) {
  const std::scoped_lock lock(observers_mutex_);
  observers_.push_back({++last_observer_, callback, user});
  ++observer_count_;
  return last_observer_;
}

void Profiler::Unobserve(uint64_t observer) {
  const std::scoped_lock lock(observers_mutex_);
  const auto found = std::ranges::find(observers_, observer, &Observer::id);
  if (found == observers_.end() || found->callback == nullptr) return;
  found->callback = nullptr;
  --observer_count_;
  if (!inside_observer_) observers_.erase(found);
}

void Profiler::Notify(const stagescope_times& times) {
  if (observer_count_ == 0 || inside_observer_) return;
  const std::scoped_lock lock(observers_mutex_);
  inside_observer_ = true;
  // By position, since a callback may add an observer.
  for (size_t i = 0; i < observers_.size(); ++i) {
    const Observer observer = observers_[i];
    if (observer.callback != nullptr) observer.callback(&times, observer.user);
  }
  inside_observer_ = false;
  std::erase_if(observers_, [](const Observer& observer) { return observer.callback == nullptr; });
}

}  // namespace stagescope
