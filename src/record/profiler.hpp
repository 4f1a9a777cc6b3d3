#pragma once

#include <stagescope/stagescope.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/filter.hpp"
#include "record/open_call.hpp"

namespace stagescope {

// The times of the calls of one path that have ended.
struct Totals {
  std::string path;
  stagescope_times times{};
};

// Times stages within the process, and tells the observers. Thread-safe.
class Profiler {
 public:
  // An empty text selects none.
  void Select(const std::string& patterns);
  [[nodiscard]] bool IsSelected(const std::string& path);
  [[nodiscard]] bool active();
  // Null unless the profiler is active and the path selected.
  Totals* TotalsOf(const std::string& path);

  // `totals` may be null. End returns the times of that one call.
  void Begin(OpenCall& call, Totals* totals, const OpenCall* parent, uint64_t now);
  stagescope_times End(OpenCall& call, uint64_t now);
  // In order of the first entry. The paths last for good.
  std::vector<stagescope_times> Read(bool reset);

  uint64_t Observe(stagescope_times_callback callback, void* user);
  // Waits for a callback that is under way on another thread.
  void Unobserve(uint64_t observer);
  // The calls that an observer itself makes are not observed.
  void Notify(const stagescope_times& times);

  // Around fork.
  auto& observers_mutex() { return observers_mutex_; }
  std::mutex& mutex() { return mutex_; }

 private:
  struct Observer {
    uint64_t id;
    stagescope_times_callback callback;  // Null once it is removed.
    void* user;
  };

  std::mutex mutex_;
  std::optional<std::string> patterns_;  // None until the program selects.
  PatternList selection_{StagePatternMatches};
  std::deque<Totals> totals_;
  std::unordered_map<std::string_view, Totals*> by_path_;

  static inline thread_local bool inside_observer_ = false;
  // A thread that is inside an observer holds it already.
  struct {
    void lock() {
      if (!inside_observer_) mutex.lock();
    }
    void unlock() {
      if (!inside_observer_) mutex.unlock();
    }
    std::mutex mutex;
  } observers_mutex_;
  std::vector<Observer> observers_;
  std::atomic<size_t> observer_count_ = 0;
  uint64_t last_observer_ = 0;
};

}  // namespace stagescope
