#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "trace/events.hpp"
#include "trace/specials.hpp"

namespace stagescope {

// For --stop-on: tells a new NaN or Inf from those that a program uses on purpose, by summaries
// alone and in memory that does not grow with the run. Thread-safe.
class SpecialWatch {
 public:
  struct Sighting {
    bool stops;
    std::string message;  // It follows the name of the field.
  };

  explicit SpecialWatch(const RecordSettings& settings) : settings_(settings) {}

  std::optional<Sighting> Look(const std::string& path, const FieldInfo& field,
                               const CaptureEvent& event);
  void End(uint64_t call);
  [[nodiscard]] bool wants_stop() const { return wants_stop_; }

 private:
  // Special cells that have been let pass.
  struct Accepted {
    std::string name;
    Shape shape;
    Family family;
    uint64_t count;
  };
  using Key = std::tuple<std::string, std::string, Side, Family>;  // The path and the name.

  std::optional<Sighting> LookAt(const std::string& path, const FieldInfo& field,
                                 const CaptureEvent& event, Family family);
  // The most cells that earlier fields explain; none if none of them has any.
  [[nodiscard]] std::optional<uint64_t> Explained(const FieldInfo& field, const CaptureEvent& event,
                                                  Family family) const;
  [[nodiscard]] Expectations::Scope ScopeOf(const std::string& path, const FieldInfo& field,
                                            const Summary& summary, Family family) const;

  const RecordSettings& settings_;
  std::atomic<bool> wants_stop_ = false;
  std::mutex mutex_;
  std::map<Key, uint64_t> first_counts_;
  std::map<std::pair<std::string, Family>, Accepted> latest_;  // By name.
  std::map<uint64_t, std::vector<Accepted>> inputs_;           // By open call.
};

}  // namespace stagescope
