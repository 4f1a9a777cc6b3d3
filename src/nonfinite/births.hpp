#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "nonfinite/growth.hpp"
#include "nonfinite/taint.hpp"

namespace stagescope {

// Special cells of one kind that appear in a field, and that its sources do not explain.
struct Birth {
  CaptureId capture = kNone;
  Special kind = kNan;
  bool expected = false;
  bool looks_like_padding = false;
  bool on_top = false;         // The field's sources held special cells of this family too.
  bool withdrawn = false;      // Its stage turned out to spread them.
  bool harmless_once = false;  // A call has read it and made none of it.
  uint64_t cells = 0;
  std::optional<uint64_t> first;  // In row-major order.
  TaintId taint = kNone;
  uint32_t cause = kNone;    // Of a NaN: the birth of an Inf among its sources.
  uint32_t follows = kNone;  // An earlier birth that it could stem from, by ways not recorded.
};

// Tells special cells that are born in a field from those that spread into it. It takes the
// captures in order. The two infinities count as one, since a sign can flip. A NaN whose sources
// have none is born there. Where they hold such cells already, further ones are a birth if:
// - the sources are all expected;
// - the same stage, given the same count and first cell before, made fewer;
// - with values: the old cells stay, and the new ones are not next to them, or lie along too little
//   of their edge for a stencil;
// - with summaries: the old cells have never spread, and the new ones are one, or a quarter as
// many. The last two are withdrawn if the stage adds cells again in its next call: then it spreads
// them.
class BirthJudge {
 public:
  struct Outcome {
    Growth born;
    bool expected = false;
    bool steady = true;
    bool doubtful = false;  // They may have spread in a way that looks like a birth.
  };

  BirthJudge(const LineageGraph& graph, const Expectations& expectations,
             const std::vector<Taint>& taints, std::vector<Birth>& births)
      : graph_(graph),
        trace_(graph.trace()),
        expectations_(expectations),
        taints_(taints),
        births_(births) {}

  // For a capture that has special cells of the family, or sources that do. The caller appends the
  // births of the outcome before the next call.
  Outcome Judge(CaptureId capture, Family family, std::span<const TaintedSource> sources);

  // Whether it is padding or a mask, or has behaved like one.
  [[nodiscard]] bool IsDeliberate(const TaintedSource& source) const;

 private:
  // What is remembered of one field of one stage.
  struct History {
    // The latest call whose sources had these special cells, and where nothing was born.
    uint64_t signature = 0;
    CaptureId precedent = kNone;
    bool precedent_was_steady = true;
    bool spreads = false;
    uint32_t doubtful_birth = kNone;  // If the latest call had one.
    uint64_t doubtful_signature = 0;
  };
  // The first capture of one name, by rank, part and shape.
  struct Debuts {
    CaptureId searched = 0;
    std::map<std::tuple<uint32_t, uint64_t, Shape>, CaptureId> first;
  };
  struct Case {
    CaptureId capture;
    Family family;
    uint64_t count;
    std::span<const TaintedSource> sources;
    History& history;
    bool all_expected = true;
    bool all_steady = true;
  };

  Outcome FromNothing(const Case& given);
  Outcome FromViews(const Case& given);
  Outcome FromSources(const Case& given);
  Outcome FromOtherShapes(const Case& given);
  Outcome FromSameShapes(const Case& given, std::span<const CaptureId> earlier);
  CaptureId DebutOf(CaptureId capture);
  void Remember(const Case& given, uint64_t signature, Outcome& outcome);
  [[nodiscard]] Expectations::Scope ScopeOf(CaptureId capture, const Growth& growth) const;

  const LineageGraph& graph_;
  const Trace& trace_;
  const Expectations& expectations_;
  const std::vector<Taint>& taints_;
  std::vector<Birth>& births_;
  std::map<uint32_t, Debuts> debuts_;
  // By rank, stage, name, side and family.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t, Side, Family>, History> histories_;
};

}  // namespace stagescope
