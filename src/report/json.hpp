#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "trace/trace.hpp"

// The pieces that every JSON report is made of.
namespace stagescope {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

std::string Dump(const Json& json);
// On one line, with no line break after it.
std::string DumpCompact(const Json& json);
// JSON has no numbers for NaN and Inf, so those are strings.
Json Number(double number);
Json Number(const std::optional<double>& number);
Json ValueJson(const Value& value);
Json MetaJson(std::span<const MetaItem> meta);
// Sets the keys that name a call, and a field of it unless `capture` is kNone.
void AddPlace(const Trace& trace, CallId call, CaptureId capture, Json& json);
Json PlaceJson(const Trace& trace, CaptureId capture);

}  // namespace stagescope
