#include "report/wording.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "match/joined_fields.hpp"
#include "report/account.hpp"
#include "report/field_table.hpp"
#include "report/statement_report.hpp"
#include "report/style.hpp"
#include "report/values_text.hpp"

namespace stagescope {
namespace {

std::string SourcesText(const DiffResult& diff, const Finding& finding) {
  const Trace& run = *diff.run;
  const Capture& capture = diff.PairOf(finding.result).run_capture();
  const Sources& sources = finding.sources;
  if (diff.PairOf(finding.result).run_field().terms.is_partial) {
    return "it differs between the ranks, and later calls use it so, as if a reduction were "
           "missing";
  }
  if (sources.bad) return "it inherits its error from a field that the filters leave out";
  if (capture.side == Side::kInput) {
    if (finding.writer == kNone) {
      const CallId parent = run.calls()[capture.call].parent;
      return "no recorded call wrote it: look at the code before this call" +
             (parent == kNone ? "" : ", starting in " + CallText(run, parent)) +
             (finding.cells.count > 0 &&
                      diff.results[finding.result].ruling.reason == Reason::kBeyondRounding &&
                      run.RecordedWith("isolate")
                  ? ", or make that a stage, so that its noise is measured"
                  : "");
    }
    const std::string writer = CallText(run, run.CallOf(finding.writer));
    if (!sources.any) return "it was last written by " + writer + ", which was not compared";
    if (finding.halo_writer != kNone && diff.results[finding.halo_writer].halo_differs &&
        diff.PairOf(finding.result).DeclaredHalo().empty()) {
      return "its halo differed when " + writer + " wrote it, and is not declared on this input";
    }
    return "it agreed when " + writer + " wrote it: look at the code between the two calls";
  }
  if (!sources.any) return IsOfFiles(diff) ? "" : "it has no recorded inputs";
  if (sources.unjudged) return "its inputs could not all be judged";
  if (sources.all_equal) return "its inputs are equal";
  return "its inputs agree to " + Brief(sources.relative_noise);
}

// Of a wrapped routine: an array that it read, and that the reference's does not have.
std::string UnpairedInputText(const DiffResult& diff, uint32_t result) {
  const Trace& run = *diff.run;
  const CaptureId own = diff.results[result].run;
  if (!run.FieldOf(own).found || run.SideOf(own) == Side::kInput) return {};
  for (const CaptureId id : run.CapturesOf(run.CallOf(own))) {
    const FieldInfo& field = run.FieldOf(id);
    if (run.SideOf(id) == Side::kOutput || !IsFloating(field.type) || field.cells() < 2 ||
        std::ranges::binary_search(diff.results, id, {}, &FieldResult::run)) {
      continue;
    }
    return "its input " + Printable(field.name) +
           " has no partner and was not compared, so the error may also come from where that was "
           "computed";
  }
  return {};
}

std::string FaultText(const DiffResult& diff, uint32_t result) {
  const FieldPair pair = diff.PairOf(result);
  const Ruling& ruling = diff.results[result].ruling;
  const Comparison comparison = diff.ComparisonOf(result);
  const ErrorStats& stats = comparison.interior;
  const std::string subject = fmt::format("this {}", SideName(pair.run_capture().side));
  const char* at_least = comparison.basis == Comparison::Basis::kSummaries ? "at least " : "";
  switch (ruling.reason) {
    case Reason::kShape:
      return fmt::format("the shapes differ: reference {}, run {}",
                         IndexText(pair.reference_field().shape), IndexText(pair.RunShape()));
    case Reason::kNonFinite:
      return fmt::format("{} has NaN or Inf on one side only, in {}{}", subject, at_least,
                         Counted(stats.non_finite_mismatches, "cell"));
    case Reason::kFill:
      return fmt::format("{} has a value on one side only, in {}{}", subject, at_least,
                         Counted(stats.fill_mismatches, "cell"));
    case Reason::kIntegers:
      if (stats.max_abs == 0) return subject + " holds other integers, by its hash";
      return fmt::format("the integers of {} differ by {}{:.0f}", subject,
                         *at_least == 0 && stats.unequal > 1 ? "up to " : at_least, stats.max_abs);
    case Reason::kTolerance:
      return fmt::format("{} is off by {}{}, beyond the tolerance", subject, at_least,
                         Brief(stats.max_abs));
    case Reason::kNarrowed:
      return fmt::format("{} is off by {}, since {} cannot tell the reference's exact values apart",
                         subject, Brief(stats.max_abs), Traits(pair.run_field().type).name);
    case Reason::kBiased:
      return fmt::format(
          "{} is off by only {} of its scale, but more one way than rounding is{}", subject,
          Brief(stats.max_abs / ruling.scale),
          diff.PrecisionOf(pair).is_storage() && ruling.standing == Standing::kSuspect
              ? "; unless one factor was rounded to its type"
              : "");
    case Reason::kBeyondDigits:
      return fmt::format("{} is off by {}, more than the rounding of its last digit", subject,
                         Brief(stats.max_abs));
    case Reason::kIncrement:
      return fmt::format("its small update is skipped or wrong: {} is off by {}", subject,
                         Brief(stats.max_abs));
    default:
      if (ruling.scale == 0) {
        return fmt::format("{} reaches {} where the reference is all zero", subject,
                           Brief(stats.max_abs));
      }
      return fmt::format("{} is off by {}{} of its scale", subject, at_least,
                         Brief(stats.max_abs / ruling.scale));
  }
}

std::string PlaceText(const FieldPair& pair, const BadCells& cells) {
  const FieldInfo& field = pair.run_field();
  std::string text = Grouped(cells.count) + " of " + Counted(field.cells(), "cell");
  if (cells.count == 1 || cells.count == field.cells()) return text;
  Lines ranges;
  Lines planes;
  for (size_t axis = 0; axis < field.shape.size(); ++axis) {
    const int64_t low = cells.lowest[axis];
    const int64_t high = cells.highest[axis];
    if (field.shape[axis] == 1) continue;
    const std::string start = fmt::format("{}={}", AxisName(pair, axis), low);
    if (low != high) {
      ranges.push_back(fmt::format("{}..{}", start, high));
      continue;
    }
    const HaloWidth halo = field.halo.empty() ? HaloWidth{} : field.halo[axis];
    const char* edge = low == halo.lower ? " (lower edge)" : "";
    planes.push_back(start + (high == field.shape[axis] - halo.upper - 1 ? " (upper edge)" : edge));
  }
  if (planes.empty()) return text + ", within " + Join(ranges, ", ");
  return text + ", all " + (planes.size() == 1 && ranges.size() > 1 ? "on the plane " : "at ") +
         Join(planes, ", ") + ", within " + Join(ranges, ", ");
}

bool WasReversed(const FieldInfo& fortran) { return fortran.order == Order::kRowMajor; }

std::string FortranCellText(FieldInfo field, Index index) {
  if (WasReversed(field)) {
    std::ranges::reverse(field.lower_bounds);
    std::ranges::reverse(index);
  }
  return ", the reference's " + Printable(field.name) + OwnIndexText(field, index);
}

std::string CellText(const FieldPair& pair, const BadCell& cell) {
  std::string place = cell.index.empty() ? "" : " at " + CellName(pair.run_field(), cell.index);
  if (HasFortranCells(pair)) place += FortranCellText(pair.reference_field(), cell.index);
  // As few digits as show the difference clearly.
  int digits = 5;
  const double size = std::max(std::abs(cell.reference.Real()), std::abs(cell.run.Real()));
  if (size > 0 && size > cell.error) {
    // The ratio may overflow where only the imaginary parts differ.
    digits = std::max(5, 3 + static_cast<int>(std::min(std::log10(size / cell.error), 17.0)));
  }
  const auto text = [digits](const Value& value) {
    const int most = ComponentType(value.type) == ElementType::kFloat64 ? 15 : 6;
    return digits > most ? ValueText(value) : ValueText(value, digits);
  };
  return fmt::format("worst{}: reference {}, run {}", place, text(cell.reference), text(cell.run));
}

void AddCellLines(const FieldPair& pair, const BadCells& cells, Lines& lines) {
  if (cells.count == 0) return;
  lines.push_back(PlaceText(pair, cells));
  lines.push_back(CellText(pair, cells.worst.front()));
}

std::string MeasuresText(const Comparison& comparison) {
  const ErrorStats& stats = comparison.interior;
  const PassingTolerance pass = ToleranceToPass(comparison);
  std::string text =
      fmt::format("largest error {}, relative {}, {} ulp; RMS {}", Brief(stats.max_abs),
                  Brief(stats.max_rel), Brief(std::ceil(stats.max_ulp)), Brief(stats.Rms()));
  if (pass.atol) text += fmt::format("; passes with --atol {}", *pass.atol);
  if (pass.rtol && *pass.rtol < 1) text += fmt::format(" or --rtol {}", *pass.rtol);
  return text;
}

Lines ExplainHalo(const DiffResult& diff, const Finding& finding) {
  const Trace& run = *diff.run;
  const FieldPair input = diff.PairOf(finding.halo_input);
  const FieldPair output = diff.PairOf(finding.result);
  std::string cause = "its halo differs, and no recorded call wrote it";
  if (BlamedResult(diff, finding) != finding.halo_input) {
    cause = "its halo differs, and this call was the last to write it";
  } else if (finding.halo_writer != kNone) {
    cause = "its halo differs, though it agreed when " +
            CallText(run, diff.PairOf(finding.halo_writer).run_capture().call) +
            " wrote it: look at the code between the two calls";
  }
  Lines lines = {cause};
  AddCellLines(input, finding.halo_cells, lines);
  lines.push_back(
      fmt::format("{} then reads it, and its output {} goes wrong beside that halo, in {}",
                  CallText(run, output.run_capture().call), Printable(output.run_field().name),
                  Counted(finding.cells.count, "cell")));
  if (const uint32_t earlier = diff.results[BlamedResult(diff, finding)].earlier_halo;
      earlier != kNone) {
    lines.push_back(fmt::format("it may stem from the halo of {}, which differed when {} wrote it",
                                Printable(run.FieldOf(diff.results[earlier].run).name),
                                CallText(run, diff.PairOf(earlier).run_capture().call)));
  }
  return lines;
}

Lines ExplainTexts(const FieldPair& pair) {
  constexpr size_t kShown = 60;
  const std::array texts = {TextOf(*pair.reference_trace, pair.reference),
                            TextOf(*pair.run_trace, pair.run)};
  const auto at =
      static_cast<size_t>(std::ranges::mismatch(texts[0], texts[1]).in1 - texts[0].begin());
  const std::string_view before = std::string_view(texts[0]).substr(0, at);
  const size_t start = std::max(before.rfind('\n') + 1, at - std::min(at, kShown / 2));
  const auto part = [&](const std::string& text) {
    return Quoted(text.substr(start, std::min(text.find('\n', start) - start, kShown)));
  };
  return {fmt::format("the texts differ, first in line {}: reference {}, run {}",
                      1 + std::ranges::count(before, '\n'), part(texts[0]), part(texts[1]))};
}

// Two significant digits, and never the number itself, whose last bit a comparison may lose.
double RoundedUp(double number) {
  if (number == 0) return 0;
  const double unit = std::pow(10.0, std::floor(std::log10(number)) - 1);
  if (unit == 0) return 2 * number;  // One of the smallest subnormals.
  return ParseNumber<double>(fmt::format("{:.1e}", (std::floor(number * 1.0001 / unit) + 1) * unit))
      .value_or(number);
}

}  // namespace

bool IsOfFiles(const DiffResult& diff) {
  return diff.reference->structure != Structure::kStages ||
         diff.run->structure != Structure::kStages;
}

RecordedPlace AsRecorded(const Trace& run, CaptureId capture, const BadCells& cells) {
  RecordedPlace place{&run, capture, std::nullopt};
  if (cells.count > 0 && cells.worst.front().index.size() == run.FieldOf(capture).shape.size()) {
    place.cell = cells.worst.front().index;
  }
  if (!run.joined) return place;
  const Index corner(run.FieldOf(capture).shape.size());
  auto [piece, cell] = run.joined->Locate(run.captures()[capture], place.cell.value_or(corner));
  return {&run.joined->source(), piece, place.cell ? std::optional(std::move(cell)) : std::nullopt};
}

uint32_t BlamedResult(const DiffResult& diff, const Finding& finding) {
  if (!finding.error_follows_halo) return finding.result;
  const bool written_so =
      finding.halo_writer != kNone && diff.results[finding.halo_writer].halo_differs;
  return written_so ? finding.halo_writer : finding.halo_input;
}

const BadCells& BlamedCells(const Finding& finding) {
  return finding.error_follows_halo ? finding.halo_cells : finding.cells;
}

Lines ExplainFault(const DiffResult& diff, const Finding& finding) {
  if (finding.error_follows_halo) return ExplainHalo(diff, finding);
  const FieldPair pair = diff.PairOf(finding.result);
  if (pair.reference_field().is_text && pair.run_field().is_text && pair.HasValues()) {
    return ExplainTexts(pair);
  }
  const Comparison comparison = diff.ComparisonOf(finding.result);
  Lines lines = {SourcesText(diff, finding), FaultText(diff, finding.result)};
  if (pair.run_capture().side == Side::kOutput) {
    std::erase(lines, "");
    lines = {Join(lines, "; ")};
  }
  if (std::string doubt = UnpairedInputText(diff, finding.result); !doubt.empty()) {
    if (lines.front().starts_with("its inputs ")) lines.front().replace(0, 3, "the compared");
    lines.push_back(std::move(doubt));
  }
  const Reason reason = diff.results[finding.result].ruling.reason;
  const double margin = Margin(diff, finding.result);
  if (margin > 1 && (diff.results[finding.result].has_noise || reason == Reason::kBeyondRounding)) {
    lines.push_back(fmt::format("that is {:.2g} times what {}", margin,
                                reason != Reason::kBeyondRounding ? "the measured noise allows"
                                                                  : "rounding could explain"));
  }
  for (const Cause& cause : finding.causes) {
    if (!cause.sentence.empty()) lines.push_back("cause: " + cause.sentence);
    if (!cause.rules.empty()) lines.emplace_back("if that is meant, add to stagescope.toml:");
    for (const std::string& rule : cause.rules) {
      lines.emplace_back("  [[field]]");
      lines.push_back("  name = " + TomlString(Escaped(pair.run_field().name, "*?")));
      for (const std::string_view key : SplitUnescaped(rule, '\n'))
        lines.push_back("  " + std::string(key));
    }
  }
  AddCellLines(pair, finding.cells, lines);
  std::ranges::move(Sentences(finding.remarks), std::back_inserter(lines));
  if (comparison.basis == Comparison::Basis::kValues && comparison.interior.unequal > 0) {
    lines.push_back(MeasuresText(comparison));
  }
  if (finding.halo_input != kNone) {
    lines.push_back("the halo of its input " +
                    Printable(diff.PairOf(finding.halo_input).run_field().name) + " differs too");
  }
  return lines;
}

Lines ExplainFinding(const DiffResult& diff, const Finding& finding) {
  Lines lines = ExplainFault(diff, finding);
  if (diff.statement && &finding == &diff.findings.front())
    std::ranges::move(ExplainStatement(*diff.statement), std::back_inserter(lines));
  return lines;
}

const char* HowItPasses(bool by_tolerance, bool by_noise) {
  if (by_tolerance) return "within your tolerance";
  return by_noise ? "within the measured noise" : "equal to rounding";
}

Lines ExplainResult(const DiffResult& diff, uint32_t result, const Style& style) {
  const FieldResult& field = diff.results[result];
  const Standing standing = field.ruling.standing;
  if (standing == Standing::kIdentical) return {"bit for bit"};
  if (standing == Standing::kUnjudged) {
    return {ExplainGap(diff, {.kind = Gap::Kind::kUnjudgedField,
                              .call = diff.run->CallOf(field.run),
                              .capture = field.run,
                              .result = result})};
  }
  if (IsBad(standing)) {
    Lines lines = {FaultText(diff, result)};
    if (field.origin != kNone && field.origin != result) {
      lines.push_back("the error comes from " +
                      FieldText(*diff.run, diff.results[field.origin].run, style));
    }
    return lines;
  }
  Lines lines = {"equal in value"};
  if (field.error > 0) {
    lines = {HowItPasses(diff.CriterionOf(result).tolerance.has_value(), field.has_noise)};
    lines.front() += "; the largest error is " + Brief(field.error);
  }
  if (field.halo_differs)
    lines.emplace_back("its halo differs, which fails nothing without --halos");
  return lines;
}

NextSteps StepsAfter(const DiffResult& diff, const Finding& finding) {
  const auto [run, capture, cell] =
      AsRecorded(*diff.run, diff.results[BlamedResult(diff, finding)].run, BlamedCells(finding));
  const bool has_values = run->captures()[capture].has_values;
  return {cell && has_values ? ShowCommand(*run, capture, *cell)
                             : ShowCommand(*run, run->CallOf(capture)),
          diff.statement && &finding == &diff.findings.front()
              ? diff.statement->port.debug
              : DebugCommand(*run, capture, cell, false)};
}

PassingTolerance ToleranceToPass(const Comparison& comparison) {
  const ErrorStats& stats = comparison.interior;
  if (comparison.basis == Comparison::Basis::kSameHash) return {0, 0, 0};
  if (comparison.basis != Comparison::Basis::kValues || stats.mismatches() > 0) return {};
  const auto finite = [](double number) {
    return std::isfinite(number) ? std::optional(RoundedUp(number)) : std::nullopt;
  };
  return {finite(stats.max_abs), finite(stats.max_rel),
          stats.max_ulp < 1e6 ? std::ceil(stats.max_ulp) : finite(stats.max_ulp)};
}

}  // namespace stagescope
