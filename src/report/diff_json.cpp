#include "report/diff_json.hpp"

#include <cmath>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/field_table.hpp"
#include "report/json.hpp"
#include "report/statement_report.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

// Every key of a finding, null until it is known.
Json Place(const Trace& trace, CallId call, CaptureId capture) {
  Json json;
  for (const char* key : {"stage", "call", "rank", "side", "field", "index", "cells"}) {
    json[key] = nullptr;
  }
  json["causes"] = Json::array();
  for (const char* key :
       {"verdict", "selector", "meta", "file", "line", "message", "next", "box", "worst", "error",
        "margin", "passes_with", "local_index", "global_index"}) {
    json[key] = nullptr;
  }
  if (call != kNone) AddPlace(trace, call, capture, json);
  return json;
}

void AddCells(const BadCells& cells, Json& json) {
  if (cells.count == 0) return;
  json["index"] = cells.worst.front().index;
  json["cells"] = cells.count;
  json["box"] = {{"lowest", cells.lowest}, {"highest", cells.highest}};
  json["worst"] = Json::array();
  for (const BadCell& cell : cells.worst) {
    json["worst"].push_back({{"index", cell.index},
                             {"reference", ValueJson(cell.reference)},
                             {"run", ValueJson(cell.run)}});
  }
}

Json FieldJson(const DiffResult& diff, uint32_t result, bool of_halo = false) {
  const FieldResult& field = diff.results[result];
  Json json = Place(*diff.run, diff.run->CallOf(field.run), field.run);
  json["verdict"] = WordOf(field.ruling.standing);
  Comparison comparison = diff.ComparisonOf(result);
  if (comparison.basis != Comparison::Basis::kValues &&
      comparison.basis != Comparison::Basis::kSameHash) {
    return json;
  }
  if (of_halo) comparison.interior = comparison.halo;
  const ErrorStats& stats = comparison.interior;
  if (field.ruling.standing <= Standing::kEquivalent) json["cells"] = 0;
  json["error"] = {
      {"max_abs", Number(stats.max_abs)},
      {"max_rel", Number(stats.max_rel)},
      {"max_ulp", Number(stats.max_ulp)},
      {"rms", Number(stats.Rms())},
      {"scale", Number(field.ruling.scale)},
      {"limit", diff.CriterionOf(result).tolerance ? Json() : Number(field.ruling.limit)}};
  if (const double margin = Margin(diff, result); margin > 0 && !of_halo) {
    json["margin"] = Number(margin);
  }
  const PassingTolerance pass = ToleranceToPass(comparison);
  json["passes_with"] = {
      {"atol", Number(pass.atol)}, {"rtol", Number(pass.rtol)}, {"ulp", Number(pass.ulp)}};
  return json;
}

Json FindingJson(const DiffResult& diff, const Finding& finding) {
  Json json = FieldJson(diff, BlamedResult(diff, finding), finding.error_follows_halo);
  json["verdict"] = WordOf(diff.results[finding.result].ruling.standing);
  for (const Cause& cause : finding.causes) json["causes"].push_back(cause.word);
  json["message"] = Join(ExplainFinding(diff, finding), "\n");
  json["next"] = StepsAfter(diff, finding).next();
  if (diff.statement && &finding == &diff.findings.front())
    json["statement"] = StatementJson(*diff.statement);
  AddCells(BlamedCells(finding), json);
  const auto [run, capture, cell] =
      AsRecorded(*diff.run, diff.results[BlamedResult(diff, finding)].run, BlamedCells(finding));
  json["rank"] = run->RankOf(run->CallOf(capture));
  json["selector"] = run->SelectorOf(run->CallOf(capture)).Text();
  if (const FieldInfo& field = run->FieldOf(capture);
      cell && (!field.placement.empty() || diff.run->joined)) {
    json["local_index"] = *cell;
    json["global_index"] =
        field.placement.empty() ? json["index"] : Json(GlobalIndex(field, *cell));
  }
  return json;
}

Json GapJson(const DiffResult& diff, const Gap& gap) {
  Json json = gap.result != kNone
                  ? FieldJson(diff, gap.result)
                  : Place(gap.in_reference ? *diff.reference : *diff.run, gap.call, gap.capture);
  json["verdict"] = "incomplete";
  if (gap.result != kNone && diff.results[gap.result].ruling.reason == Reason::kBranchFlipped)
    json["causes"].push_back("flip");
  json["message"] = ExplainGap(diff, gap);
  json["next"] = NextCommand(diff, gap);
  if (diff.statement && diff.findings.empty() && &gap == &diff.gaps.front()) {
    json["statement"] = StatementJson(*diff.statement);
    json["next"] = diff.statement->port.debug;
  }
  return json;
}

void AddDepth(const DiffResult& diff, Json& json) {
  const auto figure = [](std::optional<double> number) {
    return number && !std::isnan(*number) ? Number(*number) : Json();
  };
  json["depth"] = json["logits"] = Json::array();
  for (const auto& [result, error, noise, accumulated] : diff.depth) {
    const FieldResult& field = diff.results[result];
    json["depth"].push_back({{"stage", diff.run->PathOf(diff.run->CallOf(field.run))},
                             {"field", diff.run->FieldOf(field.run).name},
                             {"verdict", WordOf(field.ruling.standing)},
                             {"error", figure(error)},
                             {"noise", figure(noise)},
                             {"unisolated", figure(accumulated)}});
  }
  for (const auto& [name, agreement] : diff.logits) {
    json["logits"].push_back(
        {{"field", name},
         {"rows", agreement.rows},
         {"top1", static_cast<double>(agreement.same_top) / static_cast<double>(agreement.rows)},
         {"kl", Number(agreement.mean_divergence)},
         {"max_kl", Number(agreement.largest_divergence)}});
  }
}

}  // namespace

std::string DiffJson(const DiffResult& diff) {
  Json findings = Json::array();
  Json gaps = Json::array();
  for (const Finding& finding : diff.findings) findings.push_back(FindingJson(diff, finding));
  for (const Gap& gap : diff.gaps) {
    gaps.push_back(GapJson(diff, gap));
    // Noise that cannot be judged is nothing amiss.
    const bool is_noise =
        gap.result != kNone && diff.results[gap.result].ruling.reason != Reason::kSummariesOnly;
    if (diff.findings.empty() && !is_noise && gap.kind != Gap::Kind::kAmbiguousCall) {
      findings.push_back(gaps.back());
    }
  }
  Json runners_up = Json::array();
  for (const uint32_t result : RunnersUp(diff)) runners_up.push_back(FieldJson(diff, result));
  Json resolution = Json::object();
  for (const auto& [stage, share] : ResolutionByStage(diff)) {
    // The usual way would look through all the keys so far.
    resolution.get_ref<Json::object_t&>().emplace_back(diff.run->stages()[stage], Number(share));
  }
  Json digits = Json::array();
  for (const auto& [result, count] : DigitsByField(diff)) {
    const CaptureId capture = diff.results[result].run;
    digits.push_back({{"stage", diff.run->PathOf(diff.run->CallOf(capture))},
                      {"field", diff.run->FieldOf(capture).name},
                      {"digits", count}});
  }
  Json json = {
      {"schema", kSchema},
      {"verdict", WordOf(diff.verdict)},
      {"first", findings.empty() ? Json() : findings.front()},
      {"findings", findings},
      {"runners_up", runners_up},
      {"gaps", gaps},
      {"notes", Sentences(diff.notices)},
      {"coverage", CoverageJson(diff.coverage, *diff.run)},
      {"compared",
       std::ranges::count_if(diff.results, [](const FieldResult& field) { return field.wanted; })},
      {"resolution", resolution},
      {"digits", digits}};
  if (diff.options.depth) AddDepth(diff, json);
  if (!diff.options.all) return Dump(json);
  Json& fields = json["fields"] = Json::array();
  for (uint32_t result = 0; result < diff.results.size(); ++result) {
    if (!diff.results[result].wanted) continue;
    fields.push_back(FieldJson(diff, result));
    if (const BadCells* cells = LocatedCells(diff, result)) AddCells(*cells, fields.back());
  }
  return Dump(json);
}

std::string ErrorJson(const std::string& message) {
  return Dump({{"schema", kSchema}, {"error", message}});
}

}  // namespace stagescope
