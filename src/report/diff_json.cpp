#include "report/diff_json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "report/field_table.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

// JSON has no numbers for these.
Json Number(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number > 0 ? "+inf" : "-inf";
  return number;
}

Json Number(const std::optional<double>& number) { return number ? Number(*number) : Json(); }

Json ValueJson(const Value& value) {
  if (value.type == ElementType::kBool) return value.Integer() != 0;
  if (IsSignedInteger(value.type)) return static_cast<int64_t>(value.Integer());
  if (!IsFloating(value.type)) return static_cast<uint64_t>(value.Integer());
  if (IsComplex(value.type)) return Json::array({Number(value.Real()), Number(value.Imaginary())});
  return Number(value.Real());
}

struct MetaJson {
  Json operator()(double number) const { return Number(number); }
  Json operator()(const auto& scalar) const { return scalar; }
  Json operator()(const std::vector<MetaScalar>& list) const {
    Json items = Json::array();
    for (const MetaScalar& item : list) items.push_back(std::visit(*this, item));
    return items;
  }
};

// Every key of a finding, null until it is known.
Json Place(const Trace& trace, CallId call, CaptureId capture) {
  Json json;
  for (const char* key : {"stage", "call", "rank", "side", "field", "index", "cells"}) {
    json[key] = nullptr;
  }
  json["causes"] = Json::array();
  for (const char* key : {"verdict", "selector", "meta", "file", "line", "message", "next", "box",
                          "worst", "error", "margin", "passes_with"}) {
    json[key] = nullptr;
  }
  if (call == kNone) return json;
  json["stage"] = trace.PathOf(call);
  json["call"] = trace.calls[call].number;
  json["rank"] = trace.RankOf(call);
  json["selector"] = trace.SelectorOf(call).Text();
  json["meta"] = Json::object();
  for (const MetaItem& item : trace.InheritedMeta(call)) {
    json["meta"][item.key] = std::visit(MetaJson{}, item.value);
  }
  if (const uint32_t site = trace.calls[call].site;
      site != kNone && !trace.sites[site].file.empty()) {
    json["file"] = trace.sites[site].file;
    json["line"] = trace.sites[site].line;
  }
  if (capture == kNone) return json;
  json["side"] = SideName(trace.captures[capture].side);
  json["field"] = trace.FieldOf(capture).name;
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
  Json json = Place(*diff.run, diff.run->captures[field.run].call, field.run);
  json["verdict"] = StandingName(field.ruling.standing);
  Comparison comparison = diff.ComparisonOf(result);
  if (comparison.basis != Comparison::Basis::kValues &&
      comparison.basis != Comparison::Basis::kSameHash) {
    return json;
  }
  if (of_halo) comparison.interior = comparison.halo;
  const ErrorStats& stats = comparison.interior;
  if (field.ruling.standing <= Standing::kEquivalent) json["cells"] = 0;
  json["error"] = {{"max_abs", Number(stats.max_abs)},
                   {"max_rel", Number(stats.max_rel)},
                   {"max_ulp", Number(stats.max_ulp)},
                   {"rms", Number(stats.Rms())},
                   {"scale", Number(field.ruling.scale)},
                   {"limit", diff.options.tolerance ? Json() : Number(field.ruling.limit)}};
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
  json["verdict"] = StandingName(diff.results[finding.result].ruling.standing);
  for (const Cause& cause : finding.causes) json["causes"].push_back(cause.word);
  json["message"] = Join(ExplainFinding(diff, finding), "\n");
  json["next"] = NextCommand(diff, finding);
  AddCells(BlamedCells(finding), json);
  return json;
}

Json GapJson(const DiffResult& diff, const Gap& gap) {
  Json json = gap.result != kNone
                  ? FieldJson(diff, gap.result)
                  : Place(gap.in_reference ? *diff.reference : *diff.run, gap.call, gap.capture);
  json["verdict"] = "incomplete";
  json["message"] = ExplainGap(diff, gap);
  json["next"] = NextCommand(diff, gap);
  return json;
}

}  // namespace

std::string DiffJson(const DiffResult& diff, bool all) {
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
    resolution[diff.run->stages[stage]] = Number(share);
  }
  Json json = {{"schema", kSchema},
               {"verdict", VerdictName(diff.verdict)},
               {"first", findings.empty() ? Json() : findings.front()},
               {"findings", findings},
               {"runners_up", runners_up},
               {"gaps", gaps},
               {"notes", diff.notes},
               {"compared", std::ranges::count(diff.results, true, &FieldResult::wanted)},
               {"resolution", resolution}};
  if (!all) return Dump(json);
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
