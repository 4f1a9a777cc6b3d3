#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/account.hpp"
#include "report/json.hpp"
#include "report/origins_report.hpp"

namespace stagescope {
namespace {

Json OriginJson(const OriginSearch& search, const SpecialOrigin& origin) {
  const Trace& trace = search.graph->trace();
  const Birth& birth = origin.birth;
  Json json = PlaceJson(trace, birth.capture);
  const auto cell = FirstCell(trace, birth);
  json["index"] = cell ? Json(*cell) : Json();
  json["cells"] = birth.cells;
  json["causes"] = Json::array({"non-finite"});
  json["kind"] = EntryFor(kSpecialWords, birth.kind);
  json["survives"] = origin.survives;
  json["expected"] = birth.expected;
  // The cause is an Inf, which has no cause of its own.
  json["caused_by"] =
      birth.cause == kNone ? Json() : OriginJson(search, search.origins[birth.cause]);
  json["repeats"] = origin.repeats;
  json["inputs"] = Json::object();
  for (const auto& [input, value] : InputsAt(trace, birth)) {
    if (value) json["inputs"][trace.FieldOf(input).name] = ValueJson(*value);
  }
  json["trail"] = Json::array();
  for (const CaptureId step : origin.path) json["trail"].push_back(PlaceJson(trace, step));
  json["trail_length"] = origin.path_length;
  json["gone_at"] = origin.survives ? Json() : PlaceJson(trace, origin.ended_by);
  json["message"] = Join(ExplainOrigin(search, origin), "\n");
  json["next"] = StepsAfter(trace, origin).next();
  return json;
}

}  // namespace

std::string OriginsJson(const OriginSearch& search) {
  Json origins = Json::array();
  for (const SpecialOrigin& origin : search.origins) origins.push_back(OriginJson(search, origin));
  const Trace& trace = search.graph->trace();
  auto notes =
      Transformed(search.gaps, [&](auto& gap) { return ExplainGap(trace, "the trace", gap); });
  std::ranges::move(Sentences(search.notices), std::back_inserter(notes));
  return Dump({{"schema", kSchema},
               {"verdict", search.passes() ? "clean" : WordOf(search.verdict)},
               {"origins", std::move(origins)},
               {"examined", search.examined},
               {"notes", notes},
               {"coverage", CoverageJson(search.coverage, trace)}});
}

}  // namespace stagescope
