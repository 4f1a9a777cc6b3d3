#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "live/call_guesser.hpp"
#include "live/counterparts.hpp"

namespace stagescope {

// Finds, for each field of a running process, the reference's values in the same shape.
class ReferenceGuide {
 public:
  // `run` grows as the process goes on. Throws Error, as the other members may.
  ReferenceGuide(const RecordSettings& settings, const Trace& run, bool judges);

  // Each takes every call or capture once, in order.
  void Begin(CallId call);
  CaptureId PartnerOf(CaptureId capture);  // kNone if there is none.
  CallId PartnerOfCall(CallId call) { return open_[call].partner; }
  void End(CallId call) { open_.erase(call); }
  void Release(CaptureId partner) { counterparts_.Release(partner); }

  [[nodiscard]] const Trace& reference() const { return reference_; }
  [[nodiscard]] std::vector<const Trace*> noise() const {
    return noise_ ? std::vector{&*noise_} : std::vector<const Trace*>();
  }
  // Whether the reference is split into other ranks or blocks, and so is seen as whole arrays.
  [[nodiscard]] bool is_joined() const { return joined_.has_value(); }

 private:
  struct OpenCall {
    CallId partner = kNone;
    std::optional<CallId> whole;  // In the joined reference.
    std::set<CaptureId> taken;
  };

  void Join();
  [[nodiscard]] bool IsSplitAlike(const OpenCall& call, const FieldInfo& field) const;
  CaptureId FindNamesake(const Trace& in, CallId call, CaptureId capture);

  const RecordSettings& settings_;
  const Trace& run_;
  std::optional<Trace> earlier_;  // An ordinary run of the same program.
  Trace reference_;
  std::optional<Trace> noise_;
  Counterparts counterparts_;
  CallGuesser guesser_;
  std::map<CallId, OpenCall> open_;
  bool has_seen_placement_ = false;
  std::optional<Trace> joined_;
  std::optional<CallGuesser> joined_guesser_;
  std::set<std::string> placed_names_;
};

}  // namespace stagescope
