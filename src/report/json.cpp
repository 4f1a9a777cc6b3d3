#include "report/json.hpp"

#include <cmath>

namespace stagescope {
namespace {

struct MetaValueJson {
  Json operator()(double number) const { return Number(number); }
  Json operator()(const auto& scalar) const { return scalar; }
  Json operator()(const std::vector<MetaScalar>& list) const {
    Json items = Json::array();
    for (const MetaScalar& item : list) items.push_back(std::visit(*this, item));
    return items;
  }
};

}  // namespace

std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string DumpCompact(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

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

Json MetaJson(std::span<const MetaItem> meta) {
  Json json = Json::object();
  for (const MetaItem& item : meta) json[item.key] = std::visit(MetaValueJson{}, item.value);
  return json;
}

void AddPlace(const Trace& trace, CallId call, CaptureId capture, Json& json) {
  json["stage"] = trace.PathOf(call);
  json["call"] = trace.calls()[call].number;
  json["rank"] = trace.RankOf(call);
  if (capture != kNone) {
    json["side"] = SideName(trace.SideOf(capture));
    json["field"] = trace.FieldOf(capture).name;
  }
  json["selector"] = trace.SelectorOf(call).Text();
  json["meta"] = MetaJson(trace.InheritedMeta(call));
  const uint32_t site = trace.calls()[call].site;
  const bool located = site != kNone && !trace.sites[site].file.empty();
  json["file"] = located ? Json(trace.sites[site].file) : Json();
  json["line"] = located ? Json(trace.sites[site].line) : Json();
}

Json PlaceJson(const Trace& trace, CaptureId capture) {
  Json json;
  AddPlace(trace, trace.CallOf(capture), capture, json);
  return json;
}

}  // namespace stagescope
