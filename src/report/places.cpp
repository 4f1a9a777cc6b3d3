#include "report/places.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "trace/reader.hpp"

namespace stagescope {

std::string CallText(const Trace& trace, CallId call) {
  const CallSelector selector = trace.SelectorOf(call);
  const std::string meta = selector.number ? DescribeMeta(trace.InheritedMeta(call)) : "";
  return selector.Text() + (meta.empty() ? "" : " (" + meta + ")");
}

std::string FieldText(const Trace& trace, CaptureId capture, const Style& style) {
  return style.Link(
      trace.SelectorOf(trace.CallOf(capture)).Text() + " " + Printable(trace.FieldOf(capture).name),
      capture);
}

std::string SiteText(const Trace& trace, CallId call) {
  const uint32_t site = trace.calls()[call].site;
  if (site == kNone || trace.sites[site].file.empty()) return {};
  const std::string name = std::filesystem::path(trace.sites[site].file).filename();
  return fmt::format("{}:{}", Printable(name), trace.sites[site].line);
}

std::string ProcessText(const Process& process) {
  return fmt::format("rank {} process {}", process.origin.rank, process.ordinal);
}

std::string StreamLabel(const StreamName& stream) { return stream.device + ", " + stream.name; }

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
  const std::string slice = shape.empty() || field.is_text ? "" : "[" + Join(slices, ",") + "]";
  return ShowCommand(trace, trace.CallOf(capture)) + " " +
         ShellWord(Escaped(field.name, "[") + slice) +
         (trace.SideOf(capture) == Side::kInput ? " --input" : "");
}

std::string DebugCommand(const Trace& trace, CaptureId capture, const std::optional<Index>& cell,
                         bool traps) {
  const bool is_output = trace.SideOf(capture) == Side::kOutput;
  CallId call = trace.CallOf(capture);
  // When its call begins, an input has been made already.
  const bool traps_around = traps && !is_output && trace.calls()[call].parent != kNone;
  if (traps_around) call = trace.calls()[call].parent;
  const Origin& origin = trace.ProcessOf(call).origin;
  if (CommandOf(trace.ProcessOf(call)).empty()) return {};
  std::string command;
  const bool is_parallel = origin.rank_count > 1;
  if (is_parallel) command += fmt::format("mpirun -n {} ", origin.rank_count);
  CallSelector selector = trace.SelectorOf(call);
  if (is_parallel && (selector.conditions.empty() || selector.conditions.back().key != kRankKey)) {
    selector.conditions.push_back({std::string(kRankKey), std::to_string(origin.rank)});
  }
  // A word that starts with a dash would be taken for an option.
  const auto option = [](const char* flag, const std::string& value) {
    return std::string(" ") + flag + (value.starts_with('-') ? "=" : " ") + ShellWord(value);
  };
  command += std::string("stagescope debug") + (is_parallel ? " --batch" : "") +
             option("--at", selector.Text());
  if ((is_output || traps_around) && trace.WorkOf(call).device == DeviceUse::kNone) {
    // A single number is mostly marked by value, or from Python as a copy.
    // The fields of a wrapped routine are known only when it ends.
    if (is_output && cell && !cell->empty() && !trace.FieldOf(capture).found) {
      const FieldInfo& field = trace.FieldOf(capture);
      command += option("--watch",
                        Escaped(field.name, "[") +
                            (field.from_fortran ? OwnIndexText(field, *cell) : IndexText(*cell)));
    }
    if (traps) command += " --trap-fp";
  }
  // Reports are passed on, so the program's arguments stay in the trace.
  return command + option("--trace", trace.path);
}

}  // namespace stagescope
