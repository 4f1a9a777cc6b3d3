#pragma once

#include <string>
#include <vector>

#include "base/enum_words.hpp"
#include "diff/diff.hpp"
#include "report/places.hpp"

// The sentences of a comparison, shared by its text and its JSON. Names in them are made printable.
namespace stagescope {

// Whether a side is a file of arrays, whose fields are each judged on their own.
bool IsOfFiles(const DiffResult& diff);

// A field of the run and its worst cell; for a joined run, the piece that holds that cell.
struct RecordedPlace {
  const Trace* trace;
  CaptureId capture;
  std::optional<Index> cell;
};
RecordedPlace AsRecorded(const Trace& run, CaptureId capture, const BadCells& cells);

// The result that a finding points at: its own, or that of the halo which its error follows from.
uint32_t BlamedResult(const DiffResult& diff, const Finding& finding);
const BadCells& BlamedCells(const Finding& finding);

// What is wrong, why it is blamed here and where it lies, a line each.
Lines ExplainFault(const DiffResult& diff, const Finding& finding);
// The same, and the statement if one was located.
Lines ExplainFinding(const DiffResult& diff, const Finding& finding);
// Of a field that is no finding.
Lines ExplainResult(const DiffResult& diff, uint32_t result, const Style& style);
const char* HowItPasses(bool by_tolerance, bool by_noise);
std::string ExplainGap(const DiffResult& diff, const Gap& gap);
// The command that takes the user one step closer.
NextSteps StepsAfter(const DiffResult& diff, const Finding& finding);
std::string NextCommand(const DiffResult& diff, const Gap& gap, bool shows_commands = false);

// Each alone would let the field pass; none if no value of it would. They are rounded up.
struct PassingTolerance {
  std::optional<double> atol;
  std::optional<double> rtol;
  std::optional<double> ulp;
};
PassingTolerance ToleranceToPass(const Comparison& comparison);

}  // namespace stagescope
