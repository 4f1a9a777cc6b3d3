#include "report/show_text.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <map>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/places.hpp"
#include "trace/reader.hpp"
#include "trace/specials.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostShown = 12;

std::string Abridged(Words words) {
  if (words.size() > kMostShown) {
    const size_t more = words.size() - kMostShown;
    words.resize(kMostShown);
    words.push_back(fmt::format("and {} more", Grouped(more)));
  }
  return Join(words, ", ");
}

std::string Duration(const Trace& trace, CallId id) {
  const Call& call = trace.calls()[id];
  if (call.status == CallStatus::kOpen) return "never ended";
  if (call.status == CallStatus::kFailed) return "failed";
  if (trace.EndNs(id) <= trace.BeginNs(id)) return {};
  return TimeText(static_cast<double>(trace.EndNs(id) - trace.BeginNs(id)) / 1e9);
}

// "u, v -> flx"
std::string FieldFlow(const Trace& trace, CallId call) {
  std::array<Words, 2> names;
  for (const CaptureId id : trace.CapturesOf(call)) {
    EntryFor(names, trace.SideOf(id)).push_back(Printable(trace.FieldOf(id).name));
  }
  if (names[0].empty() && names[1].empty()) return {};
  return std::string(Trimmed(Abridged(names[0]) + " -> " + Abridged(names[1])));
}

void AddOrigin(const Process& process, Table& table) {
  const Origin& origin = process.origin;
  const Words items =
      Transformed(process.meta, [](auto& item) { return DescribeMeta({&item, 1}); });
  if (!items.empty()) table.Add({"meta", Abridged(items)});
  if (origin.library_version.empty()) return;
  const Words command = Transformed(CommandOf(process), ShellWord);
  Words options = {WordOf(origin.level)};
  for (const auto& [name, value] : origin.options) {
    if (name != "level" && name != "overwrite") {
      options.push_back("--" + Printable(name) + " " + ShellWord(value));
    }
  }
  if (!command.empty()) table.Add({"command", Join(command, " ")});
  if (!origin.directory.empty()) table.Add({"directory", Printable(origin.directory)});
  table.Add({"started", fmt::format("{:%Y-%m-%d %H:%M:%S} UTC on {}",
                                    fmt::gmtime(static_cast<std::time_t>(origin.started_unix_ns /
                                                                         1'000'000'000)),
                                    Printable(origin.host))});
  if (!origin.build_id.empty()) table.Add({"build id", Printable(origin.build_id)});
  table.Add({"recorder", Printable(origin.library_version)});
  table.Add({"level", Join(options, "  ")});
}

std::string Declarations(const FieldInfo& field) {
  Words traits;
  if (field.order == Order::kColumnMajor && field.shape.size() > 1) {
    traits.emplace_back("column-major");
  }
  if (!field.axes.empty()) traits.push_back("axes " + Printable(Join(field.axes, ",")));
  if (!field.lower_bounds.empty()) {
    traits.push_back("lower bounds " + IndexText(field.lower_bounds));
  }
  if (!field.halo.empty()) {
    Words widths;
    for (const auto& [lower, upper] : field.halo) {
      widths.push_back(fmt::format("{}+{}", lower, upper));
    }
    traits.push_back("halo [" + Join(widths, ",") + "]");
  }
  if (const Placement& place = field.placement; !place.global_shape.empty()) {
    traits.push_back("from " + IndexText(place.start) + " in global " +
                     IndexText(place.global_shape));
  }
  if (const auto& blocking = field.placement.blocking) {
    traits.push_back(fmt::format("axis {} blocked, {} valid", blocking->axis, blocking->length));
  }
  if (field.fill) traits.push_back("fill " + ValueText(*field.fill));
  return Join(traits, "; ");
}

std::string Specials(const FieldInfo& field, const Summary& summary) {
  Words specials;
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    const auto [count, first] = summary.special[kind];
    if (count == 0) continue;
    specials.push_back(fmt::format("{} {}, first at {}", Grouped(count), kSpecialNames[kind],
                                   IndexText(Unravel(first, field.shape, Order::kRowMajor))));
  }
  if (summary.fill_cells > 0) specials.push_back(Grouped(summary.fill_cells) + " fill");
  return Join(specials, "; ");
}

// The first failure in full, since the others may only follow from it.
std::string FailuresText(const Trace& trace, const Style& style) {
  std::string text;
  for (const Process& process : trace.processes) {
    const std::string rank =
        trace.processes.size() > 1 ? fmt::format("rank {}: ", process.origin.rank) : "";
    for (const Note& note : process.notes) {
      if (!note.IsFailure()) continue;
      text += style.Bad("failure") + "  " + rank +
              PrintableLines(text.empty() ? note.message : note.Headline()) + "\n";
    }
  }
  return text.empty() ? text : "\n" + text;
}

// Of one call, or with kNone the first that were printed anywhere.
void AddRemarks(const Trace& trace, CallId call, Table& table) {
  uint64_t count = 0;
  for (const Remark& remark : trace.remarks) {
    const bool is_print = remark.kind == RemarkEvent::Kind::kPrint;
    if (call == kNone ? !is_print || count++ >= kMostShown : remark.call != call) continue;
    const std::string inside =
        call == kNone && remark.call != kNone ? ", in " + trace.SelectorOf(remark.call).Text() : "";
    table.Add(
        {is_print ? "printed" : "state",
         Printable(remark.subject) + inside + (is_print ? ": " : " = ") + Printable(remark.text)});
  }
  if (count > kMostShown) {
    table.Add(
        {"", fmt::format("and {} more; each call shows its own", Grouped(count - kMostShown))});
  }
}

}  // namespace

std::string OverviewText(const Trace& trace, const Style& style) {
  uint64_t bytes = 0;
  for (const Capture& capture : trace.captures()) bytes += trace.fields()[capture.field].bytes();
  Table table("ll");
  AddOrigin(trace.processes.front(), table);
  table.Add(
      {"holds", fmt::format("{} of {}, and {} covering {}", Counted(trace.calls().size(), "call"),
                            Counted(trace.stages().size(), "stage"),
                            Counted(trace.captures().size(), "field"), ByteSize(bytes))});
  for (const Process& process : trace.processes) {
    const std::string prefix = trace.processes.size() > 1 ? ProcessText(process) + ": " : "";
    if (!process.whole()) {
      table.Add({style.Doubtful("cut short"),
                 (process.ordinal == "0" ? "" : "process " + process.ordinal + ": ") +
                     process.cut_reason});
    }
    if (process.ending == Ending::kStopped) table.Add({"stopped", prefix + "on request"});
    for (const Note& note : process.notes) {
      if (note.kind == Note::Kind::kMisuse) {
        table.Add({style.Doubtful("mistake"), prefix + Printable(note.message)});
      }
      if (note.kind == Note::Kind::kUnseen)
        table.Add({style.Doubtful("not seen"), prefix + Printable(note.message)});
    }
  }
  if (const std::string ranks = trace.MissingRanks(); !ranks.empty())
    table.Add({style.Doubtful("missing"), ranks});
  for (const Skipped& skipped : trace.skipped)
    table.Add({style.Doubtful("skipped"), Printable(skipped.name) + ": " + skipped.reason});
  const Words processes = Transformed(trace.processes, ProcessText);
  if (processes.size() > 1) table.Add({"processes", Abridged(processes)});
  AddRemarks(trace, kNone, table);

  std::vector<CallId> firsts;
  std::vector<uint64_t> counts(trace.stages().size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    if (counts[trace.calls()[id].stage]++ == 0) firsts.push_back(id);
  }
  Table list("lrll");
  list.Add({"stage", "calls", "fields", trace.sites.empty() ? "" : "source"});
  for (const CallId first : firsts) {
    list.Add({Printable(trace.PathOf(first)), Grouped(counts[trace.calls()[first].stage]),
              FieldFlow(trace, first), style.Dim(SiteText(trace, first))});
  }
  return style.Bold(Printable(trace.path)) + "  " + trace.format + "\n" + table.Text("  ") +
         (firsts.empty() ? "" : "\n" + list.Text()) + FailuresText(trace, style);
}

std::string CallTreeText(const Trace& trace, const Filter& filter, size_t most,
                         const Style& style) {
  // Children follow their parent, though calls on other threads may have come between them.
  std::vector<bool> kept(trace.calls().size());
  std::map<CallId, std::vector<CallId>> children;
  uint64_t total = 0;
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    kept[id] =
        trace.KeptBy(filter, id) &&
        (!filter.DropsFields() || std::ranges::any_of(trace.CapturesOf(id), [&](CaptureId capture) {
          return filter.KeepsField(trace.FieldOf(capture).name);
        }));
    const CallId parent = trace.calls()[id].parent;
    if (kept[id] && total++ < most) {
      children[parent != kNone && kept[parent] ? parent : kNone].push_back(id);
    }
  }
  Table table("llrl");
  std::vector<std::pair<CallId, size_t>> waiting = {{kNone, 0}};
  while (!waiting.empty()) {
    const auto [id, depth] = waiting.back();
    waiting.pop_back();
    const std::vector<CallId>& inside = children[id];
    for (auto child = inside.rbegin(); child != inside.rend(); ++child) {
      waiting.emplace_back(*child, depth + 1);
    }
    if (id == kNone) continue;
    table.Add({std::string(2 * (depth - 1), ' ') + trace.SelectorOf(id).Text(),
               DescribeMeta(trace.MetaOf(id)), style.Dim(Duration(trace, id)),
               FieldFlow(trace, id)});
  }
  if (total <= most) return table.Text();
  return table.Text() + fmt::format("and {}; --all lists them, and --stage or --calls picks some\n",
                                    Counted(total - most, "more call"));
}

std::string CallDetailText(const Trace& trace, CallId call, const Style& style) {
  const Call& details = trace.calls()[call];
  Table about("ll");
  if (!trace.InheritedMeta(call).empty()) {
    about.Add({"meta", DescribeMeta(trace.InheritedMeta(call))});
  }
  if (details.site != kNone) {
    const Site& site = trace.sites[details.site];
    if (!site.file.empty()) {
      about.Add(
          {"source", Printable(fmt::format("{}:{} in {}", site.file, site.line, site.function))});
    }
    about.Add({"ran on", fmt::format("rank {}, process {}, thread {}", trace.RankOf(call),
                                     trace.ProcessOf(call).ordinal, details.thread)});
    about.Add({"time", Duration(trace, call)});
  }
  if (const DeviceTime* time = trace.DeviceTimeOf(call)) {
    const StreamName& stream = trace.streams[time->stream];
    about.Add(
        {"device time",
         fmt::format("{} on {} of {}",
                     TimeText(static_cast<double>(time->duration_ns - time->recorder_ns) / 1e9),
                     Printable(stream.name), Printable(stream.device))});
  }
  AddRemarks(trace, call, about);
  if (details.parent != kNone) about.Add({"inside", trace.SelectorOf(details.parent).Text()});

  Table fields("lllrrl");
  fields.Add({"side", "field", "type", "min", "max", "hash"});
  for (const CaptureId id : trace.CapturesOf(call)) {
    const FieldInfo& field = trace.FieldOf(id);
    const Summary summary = SummaryOf(trace, id);
    const bool has_extremes = summary.OrdinaryCells(field) > 0;
    fields.Add({SideName(trace.SideOf(id)), style.Bold(Printable(field.name)), TypeText(field),
                has_extremes ? ValueText(summary.Min(field.type), 6) : "-",
                has_extremes ? ValueText(summary.Max(field.type), 6) : "-",
                style.Dim(summary.hash.Hex().substr(0, 8)), Specials(field, summary),
                Declarations(field)});
  }
  return style.Bold(trace.SelectorOf(call).Text()) + "\n" + about.Text("  ") + "\n" +
         (trace.HasCaptures(call) ? fields.Text() : "It has no fields.\n");
}

}  // namespace stagescope
