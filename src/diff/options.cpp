#include "diff/options.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr double kDefaultTolerance = 1e-12;
constexpr uint64_t kMostToleranceBytes = uint64_t{4} << 20U;
constexpr const char* kToleranceExample =
    R"(; it takes an object in UTF-8, such as {"u": 1e-9, "t": 1e-6})";

Tolerance ToleranceOf(std::optional<double> number, const std::string& subject) {
  if (!number || !std::isfinite(*number) || *number < 0) {
    throw Error(subject + " must be a finite number, 0 or more");
  }
  return {.rtol = *number, .atol = *number, .takes_larger = true};
}

nlohmann::json ReadObject(const std::string& path) {
  const File file = File::OpenForReading(path);
  if (file.Size() > kMostToleranceBytes)
    throw Error(Quoted(path) + " is over the limit of 4 MiB for tolerances");
  const std::string text = file.ReadAll();
  try {
    nlohmann::json object;
    if (!IsJsonTooDeep(text)) object = nlohmann::json::parse(text, nullptr, true, true);
    if (object.is_object()) return object;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw Error(Quoted(path) + " is not JSON: " +
                Printable(message.substr(message.find(' ') + 1, 200)) + kToleranceExample);
  }
  throw Error(Quoted(path) + " is not a list of tolerances" + kToleranceExample);
}

void ApplyComparePyTolerances(std::optional<double> general, const std::string& path,
                              DiffOptions& options) {
  if (general && options.tolerance)
    throw Error("give either --tolerance, or --rtol, --atol and --ulp");
  if (!options.tolerance)
    options.tolerance = ToleranceOf(general.value_or(kDefaultTolerance), "--tolerance");
  options.halos = true;
  if (path.empty()) return;
  const nlohmann::json object = ReadObject(path);
  for (const auto& [name, value] : object.items()) {
    std::optional<double> number;
    if (value.is_number()) number = value.get<double>();
    if (value.is_string()) number = ParseReal(Trimmed(value.get_ref<const std::string&>()));
    options.mapping.fields.push_back(
        {.where = path,
         .reference = Escaped(name, "*?"),
         .tolerance = ToleranceOf(number, Quoted(path) + ": the tolerance of " + Quoted(name))});
  }
}

}  // namespace

DiffOptions DiffOptions::Parse(const Options& options, std::optional<Mapping> mapping) {
  const auto text = [&](const char* name) {
    return options.contains(name) ? options.at(name) : "";
  };
  const auto number = [&](const char* name) -> std::optional<double> {
    if (!options.contains(name)) return std::nullopt;
    const auto value = ParseReal(text(name));
    if (value && *value >= 0 && std::isfinite(*value)) return value;
    throw Error(std::string("--") + name + " is " + Quoted(text(name)) +
                "; it takes a finite number, 0 or more, such as 1e-6");
  };
  DiffOptions parsed{.precision = text("precision"),
                     .filter = FilterTextOf(options),
                     .common_only = options.contains("common"),
                     .all = options.contains("all"),
                     .depth = options.contains("depth"),
                     .halos = options.contains("halos"),
                     .mapping = mapping ? std::move(*mapping) : LoadMapping(text("map")),
                     .given = options};
  PrecisionNamed(parsed.precision);
  if (number("rtol") || number("atol") || number("ulp")) {
    parsed.tolerance = {number("rtol").value_or(0), number("atol").value_or(0),
                        number("ulp").value_or(0)};
  }
  if (number("tolerance") || options.contains("tolerance-json"))
    ApplyComparePyTolerances(number("tolerance"), text("tolerance-json"), parsed);
  return parsed;
}

}  // namespace stagescope
