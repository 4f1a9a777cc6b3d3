#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/mutex.hpp"
#include "record/open_call.hpp"
#include "record/say.hpp"
#include "trace/specials.hpp"

namespace stagescope {

// For --stop-on: tells a new NaN or Inf from those that a program uses on purpose, by summaries
// alone and in bounded memory. Thread-safe.
class SpecialWatch {
 public:
  SpecialWatch(const RecordSettings& settings, TraceWriter& writer)
      : settings_(settings), writer_(writer) {}

  void Begin(const BeginEvent& event);
  void Look(const OpenCall& call, const FieldInfo& field, const CaptureEvent& event);
  void End(uint64_t call);
  [[nodiscard]] bool wants_stop() const { return wants_stop_; }
  [[nodiscard]] bool has_looked() const { return has_looked_; }

 private:
  struct Sighting {
    bool stops;
    std::string message;  // It follows the name of the field.
  };
  // Special cells that have been let pass.
  struct Accepted {
    std::string name;
    Shape shape;
    Family family;
    Summary::SpecialCells cells;
  };
  struct OpenState {
    uint64_t part = 0;
    std::vector<Accepted> inputs;
  };
  // A name, the part of the work, the number of cells and the family.
  using Key = std::tuple<std::string, uint64_t, uint64_t, Family>;

  std::optional<Sighting> LookAt(const std::string& path, const FieldInfo& field,
                                 const CaptureEvent& event, Family family) REQUIRES(mutex_);
  // Whether they are the cells of the call's inputs, or of a whole array under another name.
  [[nodiscard]] bool IsHandedOn(const Accepted& now, const CaptureEvent& event) const
      REQUIRES(mutex_);
  [[nodiscard]] Expectations::Scope ScopeOf(const std::string& path, const FieldInfo& field,
                                            const Summary& summary, Family family) const;

  const RecordSettings& settings_;
  TraceWriter& writer_;
  std::atomic<bool> wants_stop_ = false;
  std::atomic<bool> has_looked_ = false;
  Mutex mutex_;
  std::map<Key, uint64_t> allowed_ GUARDED_BY(mutex_);  // The most cells of each field.
  std::map<std::pair<std::string, Family>, Accepted> latest_ GUARDED_BY(mutex_);  // By name.
  std::map<uint64_t, OpenState> open_ GUARDED_BY(mutex_);
};

}  // namespace stagescope
