#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/installation.hpp"
#include "cli/terminal.hpp"
#include "device/backend.hpp"
#include "report/json.hpp"
#include "report/style.hpp"

namespace stagescope {
namespace {

using Property = DeviceListing::Property;

std::vector<Property> AllProperties(const DeviceListing::Device& device, Api api) {
  const LaunchLimits& limits = device.limits;
  std::vector<Property> all = device.properties;
  all.push_back({"max_threads_per_block", {limits.threads}});
  all.push_back({"max_block", {limits.block.begin(), limits.block.end()}});
  if (api == Api::kCuda) {
    all.push_back({"max_grid", {limits.grid.begin(), limits.grid.end()}});
  }
  all.push_back({"max_shared_bytes", {limits.shared_bytes}});
  const bool has_kernels =
      access((Beside(STAGESCOPE_LIBRARY_DIR) + "/" + kSummaryKernels).c_str(), R_OK) == 0;
  if (api == Api::kCuda) {
    all.push_back({"summaries_on", {}, has_kernels ? "device" : "host"});
  }
  return all;
}

std::vector<std::string> RowOf(const Property& property) {
  std::string label = property.key;
  std::string text = property.numbers.empty() ? Printable(property.text) : "";
  for (const uint64_t number : property.numbers)
    text += (text.empty() ? "" : " x ") + Grouped(number);
  if (const size_t unit = label.find("_bytes"); unit != std::string::npos) {
    text = ByteSize(property.numbers.front());
    if (label.ends_with("_per_s")) text += "/s at most";
    label = label.substr(0, unit) + (label.ends_with("_per_s") ? " speed" : "");
  }
  if (label.ends_with("_mhz")) return {"clock", text + " MHz"};
  std::ranges::replace(label, '_', ' ');
  return {label, text};
}

int ListDevices(bool as_json) {
  const Style style = Style::ForOutput();
  Json json = {{"schema", kSchema}, {"devices", Json::array()}, {"notes", Json::array()}};
  std::vector<std::string> parts;
  for (const auto& [api, name] : {std::pair{Api::kCuda, "CUDA"}, {Api::kOpenCl, "OpenCL"}}) {
    const DeviceListing listing = ListDevicesOf(api);
    if (listing.devices.empty()) {
      const std::string note = fmt::format("no {} device{}{}", name,
                                           listing.why_none.empty() ? "" : ": ", listing.why_none);
      json["notes"].push_back(note);
      parts.push_back(note + "\n");
    }
    for (size_t number = 0; number < listing.devices.size(); ++number) {
      const DeviceListing::Device& device = listing.devices[number];
      Json entry = {{"api", Lowercase(name)}, {"number", number}, {"name", device.limits.device}};
      Table table("ll");
      for (const Property& property : AllProperties(device, api)) {
        table.Add(RowOf(property));
        entry[property.key] =
            property.numbers.empty() ? Json(property.text) : Json(property.numbers);
        if (property.numbers.size() == 1) entry[property.key] = property.numbers.front();
      }
      json["devices"].push_back(std::move(entry));
      parts.push_back(style.Bold(fmt::format("{} {}", name, number)) + "  " +
                      Printable(device.limits.device) + "\n" + table.Text("  "));
    }
  }
  Print(as_json ? Dump(json) : Join(parts, "\n"));
  return kSuccess;
}

}  // namespace

Action DefineDevices(Command& command) {
  const auto json = std::make_shared<bool>();
  command.Describe("List the CUDA and OpenCL devices, with their limits",
                   "  stagescope devices --json");
  command.Switch("--json", *json, "Print one JSON object");
  return [json] { return ListDevices(*json); };
}

}  // namespace stagescope
