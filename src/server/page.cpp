#include "server/page.hpp"

#include "base/error.hpp"
#include "report/markup.hpp"
#include "report/wording.hpp"
#include "server/answers.hpp"

extern "C" [[gnu::visibility("hidden")]] const char stagescope_script[];
extern "C" [[gnu::visibility("hidden")]] const char stagescope_styles[];

namespace stagescope {
namespace {

std::string Page(const Json& answers) {
  const std::string script = static_cast<const char*>(stagescope_script);
  if (script.empty()) {
    throw Error(
        "this build has no viewer. Run `npm ci --prefix viewer` in the sources, and build again");
  }
  // No name can then end its element.
  const std::string data = Replaced(DumpCompact(answers), '<', "\\u003c");
  return R"(<!doctype html><html lang="en"><meta charset="utf-8"><title>Stagescope</title>)"
         R"(<meta name="viewport" content="width=device-width"><meta name="referrer" content="no-referrer">)"
         R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; connect-src 'self'; )"
         R"(script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">)"
         R"(<link rel="icon" href="data:,"><style>)" +
         std::string(static_cast<const char*>(stagescope_styles)) +
         R"(</style><body><div id="app"></div><script id="answers" type="application/json">)" +
         data + "</script><script>" + script + "</script></html>\n";
}

}  // namespace

std::string ViewerPage() { return Page(nullptr); }

std::string DiffHtml(const Trace& reference, const DiffResult& diff) {
  constexpr size_t kMostFields = 8;
  const Scene scene(&reference, *diff.run, &diff, {.is_report = true});
  const Json summary = SummaryAnswer(scene, Query());
  Json answers = {
      {"state", {{"reference", reference.path}, {"run", diff.run->path}, {"version", 0}}},
      {"summary", summary},
      {"grid", GridAnswer(scene, Query())},
      {"fields", Json::array()}};
  if (summary["is_isolated"]) answers["depth"] = DepthAnswer(scene, Query());
  std::vector<Json> places;
  for (const Finding& finding :
       std::span(diff.findings).first(std::min(diff.findings.size(), kMostFields)))
    places.push_back(PlaceOf(*diff.run, diff.results[BlamedResult(diff, finding)].run));
  const Json& first =
      summary["report"]["first"].is_null() ? summary["first_field"] : summary["report"]["first"];
  if (places.empty() && !first.is_null()) places.push_back(first);
  for (const Json& place : places) {
    Json& field = answers["fields"].emplace_back(Json{{"place", place}});
    for (const char* route : {"field", "growth", "slice", "cells"})
      field[route] = AnswerOrFailure([&] { return Answer(scene, route, QueryFor(place)); });
  }
  return Page(answers);
}

}  // namespace stagescope
