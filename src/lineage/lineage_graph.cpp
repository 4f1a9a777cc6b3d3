#include "lineage/lineage_graph.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

// Of the calls inside a call, its own code is taken to use the outputs of only the latest.
constexpr size_t kMostSiblings = 32;

// The depth at which each field was reached.
using Depths = std::map<CaptureId, uint64_t>;

// The calls that a link passes through or over.
uint64_t Cost(const LineageGraph& graph, const Link& link) {
  const bool only_read = graph.trace().SideOf(link.from) == Side::kInput;
  return link.relation >= (only_read ? Relation::kChanged : Relation::kComputed) ? 1 : 0;
}

void Reach(Depths& depths, CaptureId capture, uint64_t depth) {
  uint64_t& known = depths.try_emplace(capture, depth).first->second;
  known = std::min(known, depth);
}

// Sources always come earlier, so one pass in either direction settles every depth.
void WalkBack(const LineageGraph& graph, uint64_t most, LineageWalk& walk) {
  Depths waiting = {{walk.start, 0}};
  std::vector<Link> sources;
  SourceFields fields(graph.trace(), SourceFields::kAll);
  while (!waiting.empty()) {
    const auto [capture, depth] = *waiting.rbegin();
    waiting.erase(capture);
    walk.fields.push_back(capture);
    graph.SourcesOf(capture, fields, sources);
    for (const auto& [from, relation] : sources) {
      const uint64_t reached = depth + Cost(graph, {from, relation});
      if (reached > most) {
        walk.cut.push_back(capture);
        continue;
      }
      walk.edges.push_back({from, capture, relation});
      Reach(waiting, from, reached);
    }
  }
}

void WalkForward(const LineageGraph& graph, uint64_t most, LineageWalk& walk) {
  Depths reached = {{walk.start, 0}};
  std::vector<Link> sources;
  // Later readers of an input are linked to its writer, and see the same values.
  SourceFields fields(graph.trace(), SourceFields::kOnlyAdded);
  fields.Add(walk.start);
  graph.SourcesOf(walk.start, fields, sources);
  const CaptureId twin = !sources.empty() && IsExact(sources[0].relation) ? sources[0].from : kNone;
  for (CaptureId capture = walk.start + 1; capture < graph.trace().captures().size(); ++capture) {
    graph.SourcesOf(capture, fields, sources);
    for (const auto& [source, relation] : sources) {
      const uint64_t cost = Cost(graph, {source, relation});
      const CaptureId from = source == twin && cost == 0 ? walk.start : source;
      const auto known = reached.find(from);
      if (known == reached.end()) continue;
      if (known->second + cost > most) {
        walk.cut.push_back(from);
        continue;
      }
      walk.edges.push_back({from, capture, relation});
      Reach(reached, capture, known->second + cost);
    }
    if (reached.contains(capture)) fields.Add(capture);
  }
  for (const auto& [capture, depth] : reached) walk.fields.push_back(capture);
}

}  // namespace

LineageGraph::LineageGraph(const Trace& trace, Progress& progress)
    : trace_(trace),
      lineage_(trace),
      sides_(trace.calls().size()),
      owners_(trace.calls().size(), kNone),
      previous_(trace.calls().size(), kNone),
      last_inside_(trace.calls().size(), kNone) {
  if (trace.captures().empty()) {
    throw Error(Quoted(trace.path) +
                " holds no fields. Mark some, and record at level summary or full");
  }
  // A joined trace has summaries only for the fields that all its pieces share.
  if (!std::ranges::all_of(trace.captures(), &Capture::has_summary)) {
    computed_.resize(trace.captures().size());
    for (const Capture& capture : trace.captures()) {
      progress.Expect(trace.fields()[capture.field].bytes());
    }
    ParallelFor(computed_.size(), [&](size_t i) {
      const auto capture = static_cast<CaptureId>(i);
      computed_[i] = stagescope::SummaryOf(trace, capture);
      progress.Advance(trace.FieldOf(capture).bytes());
    });
  }
  for (CaptureId id = 0; id < trace.captures().size(); ++id) {
    lineage_.Add(id);
    const Summary summary = SummaryOf(id);
    for (const Family family : {kNanFamily, kInfFamily})
      has_family_.push_back(CellsOf(summary, family).count > 0);
    const Capture& capture = trace.captures()[id];
    sides_[capture.call] |= static_cast<uint8_t>(1U << static_cast<unsigned>(capture.side));
  }
  for (CallId call = 0; call < trace.calls().size(); ++call) {
    const CallId parent = trace.calls()[call].parent;
    if (parent == kNone) continue;
    const CallId owner = owners_[call] = sides_[parent] != 0 ? parent : owners_[parent];
    if (owner == kNone) continue;
    previous_[call] = last_inside_[owner];
    if (Has(call, Side::kOutput)) last_inside_[owner] = call;
  }
}

void SourceFields::Add(CaptureId capture) {
  if (const CallId call = trace_.CallOf(capture); trace_.IsWide(call))
    calls_[call].sides[static_cast<size_t>(trace_.SideOf(capture))].push_back(capture);
}

void SourceFields::Append(CallId call, Side side, CaptureId target, Relation relation,
                          std::vector<Link>& sources) {
  const auto add = [&](CaptureId capture) {
    if (capture < target && trace_.SideOf(capture) == side) sources.push_back({capture, relation});
  };
  if (!trace_.IsWide(call)) {
    std::ranges::for_each(trace_.CapturesOf(call), add);
    return;
  }
  const bool is_new = !calls_.contains(call);
  Listed& listed = calls_[call];
  if (is_new && scope_ == kAll)
    std::ranges::for_each(trace_.CapturesOf(call), [&](CaptureId id) { Add(id); });
  const std::vector<CaptureId>& fields = listed.sides[static_cast<size_t>(side)];
  if (fields.size() <= kWideCall ||
      !std::exchange(listed.was_given[static_cast<size_t>(side)], true)) {
    std::ranges::for_each(fields, add);
    return;
  }
  add(fields.front());
  for (const CaptureId capture : trace_.CapturesLike(call, trace_.FieldOf(target).name)) {
    if (capture != fields.front()) add(capture);
  }
}

void LineageGraph::SourcesOf(CaptureId capture, SourceFields& fields,
                             std::vector<Link>& sources) const {
  const std::span<const Link> links = lineage_.LinksOf(capture);
  sources.assign(links.begin(), links.end());
  // Freed memory that is used again looks like a view, unless it has what the array there had not.
  const auto is_new_here = [&](Family family) {
    const auto has_it = [&](CaptureId id) { return has_family_[(2 * size_t{id}) + family]; };
    return has_it(capture) && std::ranges::none_of(links, has_it, &Link::from);
  };
  if (!links.empty() && links[0].relation != Relation::kChanged &&
      (links[0].relation != Relation::kView ||
       !(is_new_here(kNanFamily) || is_new_here(kInfFamily)))) {
    return;
  }
  const auto add_siblings = [&](CallId latest) {
    for (size_t count = 0; latest != kNone && count < kMostSiblings;
         ++count, latest = previous_[latest])
      fields.Append(latest, Side::kOutput, capture, Relation::kPresumed, sources);
  };
  const CallId call = trace_.CallOf(capture);
  if (trace_.SideOf(capture) == Side::kOutput) {
    fields.Append(call, Side::kInput, capture, Relation::kComputed, sources);
    add_siblings(last_inside_[call]);
    if (Has(call, Side::kInput)) return;
  }
  // A call that lists its inputs has nothing else to make the inputs of the calls inside it from.
  const CallId owner = owners_[call];
  if (owner == kNone || !Has(owner, Side::kInput)) return;
  add_siblings(previous_[call]);
  fields.Append(owner, Side::kInput, capture, Relation::kPresumed, sources);
}

LineageWalk WalkLineage(const LineageGraph& graph, CaptureId start, bool forward, uint64_t depth) {
  LineageWalk walk{.start = start, .forward = forward};
  (forward ? WalkForward : WalkBack)(graph, depth, walk);
  std::ranges::sort(walk.cut);
  walk.cut.erase(std::ranges::unique(walk.cut).begin(), walk.cut.end());
  return walk;
}

}  // namespace stagescope
