#include <fmt/format.h>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/style.hpp"

namespace stagescope {

std::string CoverageText(const Coverage& coverage, const Trace& run) {
  constexpr size_t kMostNamed = 4;
  std::string text = fmt::format("checked {} of {} and {} of {}", Grouped(coverage.stages_judged),
                                 Counted(coverage.stages, "stage"), Grouped(coverage.judged),
                                 Counted(coverage.outputs(), "output"));
  if (coverage.left_out > 0)
    text += fmt::format("; {} left out at your request", Grouped(coverage.left_out));
  if (coverage.not_judged > 0) text += fmt::format("; {} not judged", Grouped(coverage.not_judged));
  std::map<Untested::Reason, std::vector<CaptureId>> by_reason;
  for (const auto& [capture, reason] : coverage.untested) by_reason[reason].push_back(capture);
  std::vector<std::string> parts;
  for (const auto& [reason, captures] : by_reason) {
    constexpr std::array kWhy = {"zero", "constant", "left unchanged", "without a finite value"};
    std::vector<std::string> names;
    for (const CaptureId id : std::span(captures).first(std::min(captures.size(), kMostNamed)))
      names.push_back(Printable(run.FieldOf(id).name + " of " + run.PathOf(run.CallOf(id))));
    parts.push_back(fmt::format("{}{} ({} on both sides)", Join(names, ", "),
                                captures.size() > kMostNamed
                                    ? fmt::format(" and {} more", captures.size() - kMostNamed)
                                    : "",
                                EntryFor(kWhy, reason)));
  }
  return parts.empty() ? text : text + "; this input does not test " + Join(parts, ", or ");
}

Json CoverageJson(const Coverage& coverage, const Trace& run) {
  Json untested = Json::array();
  for (const auto& [capture, reason] : coverage.untested) {
    untested.push_back({{"stage", run.PathOf(run.CallOf(capture))},
                        {"field", run.FieldOf(capture).name},
                        {"reason", WordOf(reason)}});
  }
  return {{"stages", coverage.stages},     {"stages_judged", coverage.stages_judged},
          {"outputs", coverage.outputs()}, {"judged", coverage.judged},
          {"left_out", coverage.left_out}, {"not_judged", coverage.not_judged},
          {"untested", untested}};
}

}  // namespace stagescope
