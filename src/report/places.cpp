#include "report/places.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"

namespace stagescope {

std::string CallText(const Trace& trace, CallId call) {
  const CallSelector selector = trace.SelectorOf(call);
  const std::string meta = selector.number ? DescribeMeta(trace.InheritedMeta(call)) : "";
  return selector.Text() + (meta.empty() ? "" : " (" + meta + ")");
}

std::string FieldText(const Trace& trace, CaptureId capture) {
  return trace.SelectorOf(trace.captures[capture].call).Text() + " " +
         Printable(trace.FieldOf(capture).name);
}

std::string SiteText(const Trace& trace, CallId call) {
  const uint32_t site = trace.calls[call].site;
  if (site == kNone || trace.sites[site].file.empty()) return {};
  const std::string name = std::filesystem::path(trace.sites[site].file).filename();
  return fmt::format("{}:{}", Printable(name), trace.sites[site].line);
}

std::string ShowCommand(const Trace& trace, CallId call) {
  return "stagescope show " + ShellWord(trace.path) + " " +
         ShellWord(trace.SelectorOf(call).Text());
}

std::string ShowCommand(const Trace& trace, CaptureId capture, const Index& cell) {
  const FieldInfo& field = trace.FieldOf(capture);
  const Shape& shape = field.shape;
  // A window on the two longest axes.
  Shape by_length = shape;
  std::ranges::sort(by_length, std::greater());
  std::vector<std::string> slices;
  int windows = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t at = cell[axis];
    const bool windowed =
        shape[axis] >= by_length[std::min<size_t>(1, shape.size() - 1)] && windows++ < 2;
    slices.push_back(
        windowed ? fmt::format("{}:{}", std::max<int64_t>(at - 2, 0), std::min(at + 3, shape[axis]))
                 : std::to_string(at));
  }
  const std::string slice = shape.empty() ? "" : "[" + Join(slices, ",") + "]";
  return ShowCommand(trace, trace.captures[capture].call) + " " +
         ShellWord(Escaped(field.name, "[") + slice) +
         (trace.captures[capture].side == Side::kInput ? " --input" : "");
}

}  // namespace stagescope
