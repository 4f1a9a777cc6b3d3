#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/field_pair.hpp"
#include "analysis/pairing.hpp"

namespace stagescope {

// How far one field moves between runs that differ only by rounding, in the precision in which it
// is being judged.
struct Spread {
  double max = 0;
  double rms = 0;
  uint64_t unequal = 0;
  // The number of cells that the spread effectively rests on: 1 if one cell holds all of it.
  double weight = 0;
  std::vector<std::pair<FieldPair, double>> twins;  // And what their errors are multiplied by.
};

// The runs that measure noise. Each is a twin of the side whose command line it has. If that does
// not decide, its distance from the nearer side counts, so that a twin of a faulty run cannot pass
// that run's errors off as noise.
class NoiseRuns {
 public:
  // Throws Error if a trace cannot serve.
  NoiseRuns(const Trace& reference, const Trace& run, const std::vector<const Trace*>& noise);

  // None if no twin has the field.
  std::optional<Spread> SpreadOf(const FieldPair& pair);

 private:
  struct Twin {
    const Trace* trace;
    // For the reference's calls and for the run's; empty for a side that it is no twin of.
    std::array<std::vector<CallId>, 2> partner;
  };

  std::optional<Spread> Measure(const FieldPair& pair, const Twin& twin, bool of_run);

  std::vector<Twin> twins_;
  std::map<std::tuple<const Trace*, bool, Hash, Hash, Shape>, ErrorStats> known_;
};

// Whether two traces came from one program with one command line.
bool SameCommand(const Trace& first, const Trace& second);

inline bool IsTwinOfOnly(const Trace& noise, const Trace& one, const Trace& other) {
  return SameCommand(noise, one) && !SameCommand(noise, other);
}

// The field of `call` that has the side and name of `capture`, and is as many-th of that name.
CaptureId PartnerField(const Trace& from, CaptureId capture, const Trace& in, CallId call);

// The share of the cells for which `counts(cell, its_spread)` holds against every twin.
double ShareOfCells(const ArrayPair& arrays, const Spread& spread,
                    const std::function<bool(const CellPair&, double)>& counts);

}  // namespace stagescope
