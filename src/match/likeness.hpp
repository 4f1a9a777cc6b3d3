#pragma once

#include <map>
#include <string>
#include <vector>

#include "trace/trace.hpp"

// How much two stages or variables of wrapped programs look alike, by samples and by names.
namespace stagescope::likeness {

// Of 1 for values that agree, and 1 for names that do.
inline constexpr double kLeastLikeness = 0.5;
// What a variable's name alone is worth. Many routines have variables of the same names.
inline constexpr double kRoutinesName = 0.3;
inline constexpr double kSectionsName = 0.6;
inline constexpr double kLeastShared = 0.2;

// By the call's place in the sample and the cell's in its variable. It has no zeros.
using Samples = std::vector<std::pair<std::pair<size_t, int64_t>, double>>;

struct Variable {
  std::string name;
  std::string key;  // In lower case; in a section, that of its partner in the routine.
  std::array<std::optional<Samples>, 2> samples;  // By side.
  bool is_real = false;
  bool is_complex = false;
  double epsilon = 0;
  bool is_in_both = false;  // The other program has that name too, in some stage.
  bool is_private = false;
  uint64_t cells = 0;
  size_t axes = 0;  // The same in all its calls, or 0.
  // By side. In these the key is a cell's turn among the touched ones, whatever lies between them.
  std::array<Samples, 2> in_turn;
  std::array<CaptureId, 2> first_capture{kNone, kNone};
  std::array<size_t, 2> touched{};  // In that capture.

  [[nodiscard]] bool is_output() const { return samples[1].has_value(); }
};

struct Stage {
  std::string path;
  std::vector<CallId> calls;
  std::map<std::string, Variable> variables;  // By key.
};

// Where the other program may have an array's cells.
struct Turn {
  bool as_in_c = false;      // Those of a Fortran array are where C has the same indices.
  std::vector<size_t> axes;  // An array with so many has them in this order, as under `permute`.
};

struct VariableMatch {
  const Variable* reference;
  const Variable* run;
  double names = 0;
  double values = 0;
  bool is_padded = false;  // The values agree only in turn.

  // Names that agree outweigh values, or a port that swaps two arrays would pass.
  [[nodiscard]] double likeness() const {
    return (names > kLeastLikeness ? 2 * names : names) + values + (names == 1 ? 2 : 0);
  }
};

std::string_view LastPart(std::string_view name, char separator);
std::string ParentOf(const std::string& path);
bool IsSection(const Stage& stage);
bool IsOwnCode(const Stage& stage);
// In the order of their first calls, so a parent comes first.
std::vector<Stage> StagesOf(const Trace& trace, bool with_values, const Turn& turn = {});
VariableMatch MatchOf(const Variable& first, const Variable& second);
// `v_pt` is like `pt`, and `constants.g` like `g`.
double NameLikeness(std::string_view first, std::string_view second);
std::vector<VariableMatch> MatchVariables(const Stage& reference, const Stage& run);
// The mean over the outputs of both, where inputs count for a little. 0 unless an output matches.
double StageLikeness(const Stage& reference, const Stage& run, double worth_of_name);
// Whether an output of one name has quite other values, as when two loops are cut differently.
bool Contradict(const Stage& reference, const Stage& run);

// Whether some output is the same to rounding in their first calls.
bool EndAlike(const Stage& reference, const Stage& run);
// Whether they are called equally often, on inputs that mostly agree, and each has an output.
bool StartAlike(const Stage& reference, const Stage& run);

}  // namespace stagescope::likeness
