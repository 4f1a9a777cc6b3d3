// The reports of diff, nan, show and profile, as those commands write them.
#include <set>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/diff_text.hpp"
#include "report/origins_report.hpp"
#include "report/profile_report.hpp"
#include "report/show_text.hpp"
#include "server/answers.hpp"

namespace stagescope {
namespace {

std::set<uint32_t> RanksIn(const Trace& trace) {
  std::set<uint32_t> ranks;
  for (const Process& process : trace.processes) ranks.insert(process.origin.rank);
  return ranks;
}

Document FailuresIn(const Trace& trace) {
  Document failures;
  for (const Process& process : trace.processes) {
    for (const Note& note : process.notes) {
      if (note.IsFailure()) failures.Line(PrintableLines(note.message));
    }
  }
  return failures;
}

}  // namespace

Json SummaryAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  Json json = {{"first_field", run.captures().empty() ? Json() : PlaceOf(run, 0)},
               {"ranks", RanksIn(run)},
               {"is_joined", run.joined != nullptr},
               {"failures", DocumentJson(FailuresIn(run), run, query)}};
  const DiffResult* diff = scene.diff();
  if (diff == nullptr) return json;
  json["verdict"] = WordOf(diff->verdict);
  json["is_isolated"] = diff->options.depth || run.RecordedWith("isolate");
  const Detail detail = query.Has("more") ? Detail::kAll : DetailOf(*diff);
  json["report"] = DocumentJson(
      DiffReport(*diff, detail, Style::ForPage(), !scene.setting().is_report), run, query);
  return json;
}

Json OriginsAnswer(const Scene& scene, const Query& query) {
  return DocumentJson(OriginsReport(scene.origins(), query.Has("more"), Style::ForPage()),
                      scene.recorded_run(), query);
}

Json AboutAnswer(const Scene& scene, const Query& /*query*/) {
  Json texts = Json::array();
  for (const Trace* trace : {scene.reference(), &scene.recorded_run()}) {
    if (trace != nullptr) texts.push_back(OverviewText(*trace, Style()));
  }
  return {{"texts", texts}};
}

Json ProfileAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.recorded_run();
  ProfileOptions options{
      .flat = query.Has("flat"),
      .filter = Filter(
          FilterTextOf(query.Has("only") ? Options{{"rank", query.Text("only")}} : Options()))};
  const Profile whole = BuildProfile(scene.TimesOf(false), options);
  Json json = {{"ranks", RanksIn(run)}};
  if (scene.reference() != nullptr) {
    json["speed_ups"] = AnswerOrFailure([&] {
      const Profile other = BuildProfile(scene.TimesOf(true), options);
      const Document report =
          SpeedUpReport(CompareProfiles(whole, other, std::nullopt), Style::ForPage());
      return DocumentJson(report, run, query);
    });
  }
  options.grouping = FromWord<Grouping>(query.Text("by")).value_or(Grouping::kWhole);
  const Profile shown =
      options.grouping == Grouping::kWhole ? whole : BuildProfile(scene.TimesOf(false), options);
  json["report"] =
      DocumentJson(ProfileReport(shown, query.Has("more"), Style::ForPage()), run, query);
  return json;
}

Json TimelineAnswer(const Scene& scene, const Query& query) {
  return scene.TimelineOf(query.Text("of") == "reference")
      .Within(query, scene.recorded_run().stages());
}

}  // namespace stagescope
