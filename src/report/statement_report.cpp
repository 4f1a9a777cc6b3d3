#include "report/statement_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace stagescope {
namespace {

using StatementPlace = GuiltyStatement::Place;

std::string LineText(const StatementPlace& place) {
  return fmt::format("{}:{}", Printable(place.file.substr(place.file.rfind('/') + 1)), place.line);
}

void AddStatementLines(const char* program, const StatementPlace& place,
                       std::vector<std::string>& lines) {
  constexpr size_t kLongestSource = 160;
  lines.push_back(fmt::format("  {:<9}  {}", program, AssignmentText(place)));
  if (!place.source.empty()) {
    lines.push_back(
        fmt::format("  {:>9}  {}", place.line, Printable(place.source.substr(0, kLongestSource))));
  }
}

Json StatementPlaceJson(const StatementPlace& place) {
  return {{"file", place.file},
          {"line", place.line},
          {"routine", place.routine},
          {"variable", place.variable},
          {"value", place.value ? Number(*place.value) : Json()},
          {"debug", place.debug}};
}

}  // namespace

std::string AssignmentText(const StatementPlace& place) {
  if (!place.value) return "makes no such assignment; this is the nearest";
  return (place.variable.empty() ? "its value" : Printable(place.variable)) + " = " +
         ShortestText(*place.value);
}

std::vector<std::string> ExplainStatement(const GuiltyStatement& statement) {
  const auto& [port, reference] = statement;
  std::vector<std::string> lines = {"first differing statement: " + LineText(port) +
                                    (reference ? ", against " + LineText(*reference) : "")};
  AddStatementLines("port", port, lines);
  if (!reference) return lines;
  AddStatementLines("reference", *reference, lines);
  lines.push_back("stop the reference there: " + reference->debug);
  return lines;
}

Json StatementJson(const GuiltyStatement& statement) {
  Json json = StatementPlaceJson(statement.port);
  json["reference"] = statement.reference ? StatementPlaceJson(*statement.reference) : Json();
  return json;
}

}  // namespace stagescope
