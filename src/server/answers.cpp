#include "server/answers.hpp"

#include "base/error.hpp"

namespace stagescope {

Json Answer(const Scene& scene, std::string_view route, const Query& query) {
  static const std::map<std::string_view, Json (*)(const Scene&, const Query&)> routes = {
      {"summary", SummaryAnswer}, {"origins", OriginsAnswer},   {"about", AboutAnswer},
      {"profile", ProfileAnswer}, {"timeline", TimelineAnswer}, {"grid", GridAnswer},
      {"growth", GrowthAnswer},   {"depth", DepthAnswer},       {"lineage", LineageAnswer},
      {"field", FieldAnswer},     {"slice", SliceAnswer},       {"cell", CellAnswer},
      {"cells", CellsAnswer}};
  const auto found = routes.find(route);
  if (found == routes.end()) throw Error("there is no such request");
  return found->second(scene, query);
}

Json AnswerOrFailure(const std::function<Json()>& answer) {
  try {
    return answer();
  } catch (const std::exception& error) {
    return {{"failure", error.what()}};
  }
}

}  // namespace stagescope
