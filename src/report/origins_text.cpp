#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/account.hpp"
#include "report/origins_report.hpp"
#include "report/places.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostInFull = 4;
constexpr size_t kMostInBrief = 8;

// The order of the report.
enum class Tier : uint8_t { kSurvives, kLooksDeliberate, kGone, kExpected };

Tier TierOf(const SpecialOrigin& origin) {
  if (origin.birth.expected) return Tier::kExpected;
  if (!origin.survives) return Tier::kGone;
  return origin.looks_deliberate() ? Tier::kLooksDeliberate : Tier::kSurvives;
}

class OriginsWriter {
 public:
  OriginsWriter(const OriginSearch& search, bool all, const Style& style)
      : search_(search), trace_(search.graph->trace()), all_(all), style_(style) {}

  Document Write() {
    std::vector<uint32_t> listed;
    for (uint32_t position = 0; position < search_.origins.size(); ++position) {
      if (all_ ||
          (search_.origins[position].first_alike == position && !IsToldWithCause(position))) {
        listed.push_back(position);
      }
    }
    const auto tier = [&](uint32_t position) { return TierOf(search_.origins[position]); };
    std::ranges::stable_sort(listed, {}, tier);
    if (!has_failed_) WritePass(listed.empty());
    size_t in_full = 0;
    for (; in_full < listed.size(); ++in_full) {
      if (!all_ && (in_full == kMostInFull || !search_.origins[listed[in_full]].fails())) break;
      WriteInFull(listed[in_full]);
      out_.Begin(Document::Part::kRest);
    }
    out_.Begin(Document::Part::kRest);
    WriteInBrief(std::span(listed).subspan(in_full));
    for (const Gap& gap : search_.gaps)
      out_.Line(style_.Doubtful("gap: ") + ExplainGap(trace_, "the trace", gap));
    for (const std::string& note : Sentences(search_.notices))
      out_.Line(style_.Doubtful("note: ") + note);
    if (has_failed_) out_.Add(StepsAfter(trace_, search_.origins[listed.front()]), style_);
    out_.Begin(Document::Part::kCoverage);
    out_.Line(CoverageText(search_.coverage, trace_));
    return std::move(out_);
  }

 private:
  // A NaN that a surviving overflow causes is part of that overflow's story.
  [[nodiscard]] bool IsToldWithCause(uint32_t position) const {
    const uint32_t cause = search_.origins[position].birth.cause;
    return cause != kNone && search_.origins[cause].fails() &&
           !search_.origins[cause].birth.looks_like_padding;
  }

  void WritePass(bool nothing_found) {
    out_.Line(fmt::format("{}  {} in {}",
                          search_.passes() && search_.notices.empty()
                              ? style_.Good("clean")
                              : style_.Doubtful(search_.passes() ? "partly seen" : "incomplete"),
                          nothing_found ? "no NaN or Inf" : "no unexpected NaN or Inf survives",
                          Counted(search_.examined, "floating-point field")));
  }

  [[nodiscard]] std::string Subject(const Birth& birth) const {
    return std::string(SideName(trace_.SideOf(birth.capture))) + " " +
           Printable(trace_.FieldOf(birth.capture).name);
  }

  void WriteInFull(uint32_t position) {
    const SpecialOrigin& origin = search_.origins[position];
    const Birth& birth = origin.birth;
    const CallId call = trace_.CallOf(birth.capture);
    const std::string kind =
        fmt::format("{}{}", birth.expected ? "expected " : "", EntryFor(kSpecialNames, birth.kind));
    const std::string site = SiteText(trace_, call);
    out_.Line(fmt::format(
        "{}  {}{}", TierOf(origin) == Tier::kSurvives ? style_.Bad(kind) : style_.Doubtful(kind),
        style_.Link(style_.Bold(CallText(trace_, call)) + "  " + Subject(birth), birth.capture),
        site.empty() ? "" : "  " + site));
    for (const std::string& line : ExplainOrigin(search_, origin, style_)) out_.Line("  " + line);
    if (!all_) WriteConsequences(position);
  }

  void WriteConsequences(uint32_t position) {
    std::vector<const SpecialOrigin*> caused;
    for (uint32_t later = position + 1; later < search_.origins.size(); ++later) {
      const SpecialOrigin& origin = search_.origins[later];
      if (origin.first_alike == later && IsToldWithCause(later) &&
          search_.origins[origin.birth.cause].first_alike == position) {
        caused.push_back(&origin);
      }
    }
    if (caused.empty()) return;
    const Birth& birth = caused.front()->birth;
    const CallId call = trace_.CallOf(birth.capture);
    const auto cell = FirstCell(trace_, birth);
    const std::string site = SiteText(trace_, call);
    out_.Line(fmt::format(
        "  it causes the NaN in {}{}{}{}",
        style_.Link(CallText(trace_, call) + ", " + Subject(birth), birth.capture),
        cell && !cell->empty() ? IndexText(*cell) : "", site.empty() ? "" : ", " + site,
        caused.size() > 1 ? ", and in " + Counted(caused.size() - 1, "more field") : ""));
  }

  void WriteInBrief(std::span<const uint32_t> positions) {
    Table table("l");
    for (const uint32_t position : positions.first(std::min(positions.size(), kMostInBrief))) {
      const SpecialOrigin& origin = search_.origins[position];
      const Birth& birth = origin.birth;
      std::string fate =
          origin.survives ? "survives" : "gone at " + FieldText(trace_, origin.ended_by, style_);
      if (birth.expected) fate = "expected";
      if (origin.repeats > 0) fate += "; " + Counted(origin.repeats, "later call") + " alike";
      const CallId call = trace_.CallOf(birth.capture);
      table.Add({EntryFor(kSpecialNames, birth.kind),
                 style_.Link(trace_.SelectorOf(call).Text(), birth.capture), Subject(birth),
                 Counted(birth.cells, "cell"), style_.Dim(SiteText(trace_, call)), fate});
    }
    if (positions.empty()) return;
    if (has_failed_) out_.Line("other origins:");
    out_.Add(std::move(table), "  ");
    if (positions.size() > kMostInBrief)
      out_.Cut("  and " + Grouped(positions.size() - kMostInBrief) + " more");
  }

  const OriginSearch& search_;
  const Trace& trace_;
  bool all_;
  bool has_failed_ = search_.verdict == Verdict::kWrong;
  const Style& style_;
  Document out_;
};

}  // namespace

Document OriginsReport(const OriginSearch& search, bool all, const Style& style) {
  return OriginsWriter(search, all, style).Write();
}

}  // namespace stagescope
