#include "report/diff_text.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/depth_report.hpp"
#include "report/field_table.hpp"
#include "report/statement_report.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

constexpr size_t kBriefListLength = 5;

class DiffWriter {
 public:
  DiffWriter(const DiffResult& diff, Detail detail, const Style& style, bool shows_commands)
      : diff_(diff),
        shows_commands_(shows_commands),
        run_(*diff.run),
        all_(detail == Detail::kAll),
        lists_all_(all_ || IsOfFiles(diff)),
        // An isolated run is made to show every faulty stage.
        every_finding_(detail != Detail::kBrief || run_.RecordedWith("isolate")),
        style_(style) {}

  Document Write() {
    NextSteps next;
    size_t gaps_shown = 0;
    if (!diff_.findings.empty()) {
      WriteFindings();
      for (const uint32_t result : RunnersUp(diff_)) {
        Line(fmt::format("{} {} reached {:.0f}% of what counts as noise", style_.Dim("runner-up:"),
                         Subject(result), 100 * Margin(diff_, result)));
      }
      next = StepsAfter(diff_, diff_.findings.front());
    } else if (!diff_.gaps.empty()) {
      Line(style_.Doubtful("incomplete") + "  " + ExplainGap(diff_, diff_.gaps.front()));
      WriteStatement();
      if (diff_.statement) next.debug = diff_.statement->port.debug;
      Line("  no error was found in the " + Extent() + " that were compared");
      next.show = NextCommand(diff_, diff_.gaps.front(), shows_commands_);
      gaps_shown = 1;
    } else {
      WritePass();
    }
    out_.Begin(Document::Part::kRest);
    WriteGaps(gaps_shown);
    for (const std::string& note : Sentences(diff_.notices)) Line(style_.Dim("note:") + " " + note);
    for (const std::string& line : LogitLines(diff_)) Line(line);
    if (!diff_.depth.empty() && diff_.verdict != Verdict::kIdentical)
      AddDepthTable(diff_, all_, style_, out_);
    if (all_) WriteTable();
    if (!next.show.empty() && !run_.path.empty()) out_.Add(next, style_);
    out_.Begin(Document::Part::kCoverage);
    Line(CoverageText(diff_.coverage, run_));
    return std::move(out_);
  }

 private:
  void Line(const std::string& line) { out_.Line(line); }

  [[nodiscard]] CallId CallOf(uint32_t result) const {
    return diff_.PairOf(result).run_capture().call;
  }

  // The number of calls that have a result for which `counts` holds.
  template <class Counts>
  [[nodiscard]] uint64_t CountCalls(Counts counts) const {
    std::vector<bool> counted(run_.calls().size());
    for (uint32_t id = 0; id < diff_.results.size(); ++id) {
      if (diff_.results[id].wanted && counts(id)) counted[CallOf(id)] = true;
    }
    return static_cast<uint64_t>(std::ranges::count(counted, true));
  }

  // Whether one of the first results differs, and was held against a tolerance.
  [[nodiscard]] bool HasTolerated(size_t count) const {
    for (uint32_t id = 0; id < count; ++id) {
      if (diff_.results[id].error > 0 && diff_.CriterionOf(id).tolerance) return true;
    }
    return false;
  }

  [[nodiscard]] std::string Extent() const {
    const auto fields =
        std::ranges::count_if(diff_.results, [](const FieldResult& field) { return field.wanted; });
    return Counted(static_cast<uint64_t>(fields), "field") + " in " +
           Counted(CountCalls([](uint32_t) { return true; }), "call");
  }

  [[nodiscard]] std::string Painted(Standing standing) const {
    const std::string name = WordOf(standing);
    if (standing <= Standing::kEquivalent) return style_.Good(name);
    return standing <= Standing::kInherited ? style_.Doubtful(name) : style_.Bad(name);
  }

  [[nodiscard]] std::string Subject(uint32_t result) const {
    const FieldPair pair = diff_.PairOf(result);
    const std::string site = SiteText(run_, CallOf(result));
    return style_.Link(fmt::format("{}  {} {}", style_.Bold(CallText(run_, CallOf(result))),
                                   SideName(pair.run_capture().side),
                                   style_.Bold(Printable(pair.run_field().name))),
                       pair.run) +
           (site.empty() ? "" : "  " + style_.Dim(site));
  }

  [[nodiscard]] std::string Reach(const Finding& finding) const {
    const CallId own = CallOf(finding.result);
    const uint64_t heirs = CountCalls([&](uint32_t id) {
      return diff_.results[id].origin == finding.result && CallOf(id) != own;
    });
    std::string text = heirs > 1
                           ? Counted(heirs, "later call") + " inherit it"
                           : fmt::format("{} later call inherits it", heirs == 1 ? "1" : "no");
    if (heirs == 0 && diff_.PairOf(finding.result).run_capture().replaced &&
        run_.RecordedWith("isolate")) {
      text = "later calls were given the reference's values";
    }
    const uint32_t blamed = BlamedResult(diff_, finding);
    const auto is_earlier = [&](uint32_t id) {
      return id < blamed && CallOf(id) != CallOf(blamed) &&
             run_.RankOf(CallOf(id)) == run_.RankOf(own);
    };
    Standing worst = Standing::kIdentical;
    for (uint32_t id = 0; id < blamed; ++id) {
      if (is_earlier(id)) worst = std::max(worst, diff_.results[id].ruling.standing);
    }
    const uint64_t earlier = CountCalls(is_earlier);
    if (earlier == 0 || worst > Standing::kEquivalent) return text;
    const char* how = HowItPasses(HasTolerated(blamed), false);
    return fmt::format("{}; the {} before it {} {}", text, earlier == 1 ? "one" : Grouped(earlier),
                       earlier == 1 ? "is" : "are",
                       worst == Standing::kIdentical ? "identical" : how);
  }

  void WriteStatement() {
    for (const std::string& line : diff_.statement ? ExplainStatement(*diff_.statement) : Lines()) {
      Line("  " + line);
      // For a finding, the viewer shows the rest as source.
      if (!diff_.findings.empty()) out_.Begin(Document::Part::kStatement);
    }
    out_.Begin(Document::Part::kAnswer);
  }

  void WriteFindings() {
    const Finding& first = diff_.findings.front();
    Line(style_.Bad(WordOf(diff_.verdict)) + "  " + Subject(BlamedResult(diff_, first)));
    for (const std::string& line : ExplainFault(diff_, first)) Line("  " + line);
    WriteStatement();
    if (diff_.verdict == Verdict::kWrong &&
        diff_.results[first.result].ruling.standing == Standing::kSuspect)
      Line("  by itself this one is only suspect; a later field is surely wrong");
    if (run_.calls().size() > 1 && !IsOfFiles(diff_)) Line("  " + Reach(first));

    // A stage with a bug often fails the same way in every call.
    std::map<FieldKey, size_t> known;
    std::vector<std::pair<const Finding*, uint64_t>> groups;
    for (const Finding& finding : diff_.findings) {
      const auto [entry, is_new] =
          known.try_emplace(KeyOf(diff_, BlamedResult(diff_, finding)), groups.size());
      if (is_new) groups.emplace_back(&finding, 0);
      ++groups[entry->second].second;
    }
    for (size_t i = 0; i < groups.size(); ++i) {
      const auto& [finding, count] = groups[i];
      if (i > 0) out_.Begin(Document::Part::kRest);
      if (i == kBriefListLength && !lists_all_) {
        out_.Cut("and errors enter at " + Counted(groups.size() - i, "more field"));
        break;
      }
      if (i > 0) {
        Line((every_finding_ ? Painted(diff_.results[finding->result].ruling.standing) : "also") +
             "  " + Subject(BlamedResult(diff_, *finding)));
      }
      if (i > 0 && every_finding_) {
        for (const std::string& line : ExplainFinding(diff_, *finding)) Line("  " + line);
      }
      if (i > 0 && !every_finding_ && IsOfFiles(diff_))
        Line("  " + ExplainFinding(diff_, *finding).front());
      if (count > 1) Line("  an error enters there in " + Counted(count - 1, "more call"));
    }
  }

  void WritePass() {
    const std::string verdict = style_.Good(WordOf(diff_.verdict)) + "  " + Extent();
    if (diff_.verdict == Verdict::kIdentical) {
      Line(verdict + ", bit for bit");
      return;
    }
    uint32_t worst = 0;
    double largest = 0;
    for (uint32_t id = 0; id < diff_.results.size(); ++id) {
      const FieldResult& field = diff_.results[id];
      if (!field.wanted || field.error == 0) continue;
      const double share =
          field.error / (field.ruling.scale > 0 ? field.ruling.scale : field.error);
      if (share > largest) std::tie(worst, largest) = std::pair(id, share);
    }
    if (largest == 0) {
      const bool halos_differ = std::ranges::any_of(
          diff_.results, [](const FieldResult& field) { return field.halo_differs; });
      Line(verdict + ", equal in value" + (halos_differ ? " outside their halos" : ""));
      return;
    }
    const bool has_noise = std::ranges::any_of(
        diff_.results, [](const FieldResult& field) { return field.has_noise; });
    Line(verdict + ", " + HowItPasses(HasTolerated(diff_.results.size()), has_noise));
    Line(fmt::format("  the largest error is {} of its field's scale, at {}", Brief(largest),
                     Subject(worst)));
    out_.Begin(Document::Part::kRest);
    if (diff_.depth.empty()) WriteDigits();
    std::vector<StageResolution> stages = ResolutionByStage(diff_);
    if (stages.empty()) return;
    Line(
        "  the smallest error that each stage was sure to reveal, as a share of its fields' "
        "scale:");
    const size_t shown = all_ ? stages.size() : std::min(stages.size(), 2 * kBriefListLength);
    if (shown < stages.size()) {
      std::ranges::stable_sort(stages, std::greater(), &StageResolution::share);
    }
    Table table("lr");
    for (const auto& [stage, share] : std::span(stages).first(shown)) {
      table.Add({Printable(run_.stages()[stage]), share > 0 ? Brief(share) : "any"});
    }
    out_.Add(std::move(table), "    ");
    if (shown < stages.size()) {
      out_.Cut(fmt::format("    and {} that are sharper", Counted(stages.size() - shown, "stage")));
    }
  }

  void WriteDigits() {
    const std::vector<Digits> fields = DigitsByField(diff_);
    if (fields.empty()) return;
    // Without isolation, a stage also has what it was handed.
    const char* verb = run_.RecordedWith("isolate") ? "loses most" : "ends with the fewest";
    Line(fmt::format("  the digits to which the outputs agree, apart from any flips; {} {}:",
                     Printable(run_.PathOf(CallOf(fields.front().result))), verb));
    const size_t shown = all_ ? fields.size() : std::min(fields.size(), 2 * kBriefListLength);
    Table table("llr");
    for (const auto& [result, digits] : std::span(fields).first(shown)) {
      table.Add({Printable(run_.PathOf(CallOf(result))),
                 Printable(diff_.PairOf(result).run_field().name), fmt::format("{:.1f}", digits)});
    }
    out_.Add(std::move(table), "    ");
    if (shown < fields.size()) {
      out_.Cut(fmt::format("    and {} with more", Counted(fields.size() - shown, "output")));
    }
  }

  void WriteGaps(size_t start) {
    for (size_t i = start; i < diff_.gaps.size(); ++i) {
      if (i == kBriefListLength && !lists_all_) {
        out_.Cut(fmt::format("and {} more gaps", diff_.gaps.size() - i));
        break;
      }
      Line(style_.Doubtful("gap:") + " " + ExplainGap(diff_, diff_.gaps[i]));
    }
  }

  void WriteTable() {
    Table table("lllllrrrrrr", {"stage", "side", "field", "verdict", "worst call", "calls",
                                "max abs", "max rel", "max ulp", "RMS", "bad cells"});
    for (const FieldRow& row : TabulateFields(diff_)) {
      const FieldPair pair = diff_.PairOf(row.worst);
      const Standing standing = diff_.results[row.worst].ruling.standing;
      const Comparison comparison = diff_.ComparisonOf(row.worst);
      const ErrorStats& stats = comparison.interior;
      const bool measured =
          comparison.basis == Comparison::Basis::kValues && standing != Standing::kIdentical;
      const auto figure = [measured](double number) { return measured ? Brief(number) : "-"; };
      const BadCells* cells = LocatedCells(diff_, row.worst);
      CallSelector call = run_.SelectorOf(CallOf(row.worst));
      call.path.clear();
      table.Add(
          {Printable(run_.PathOf(CallOf(row.worst))), SideName(pair.run_capture().side),
           style_.Link(Printable(pair.run_field().name), pair.run), Painted(standing),
           standing == Standing::kIdentical ? "-" : call.Text(),
           (row.failing_calls > 0 ? Grouped(row.failing_calls) + " of " : "") + Grouped(row.calls),
           figure(stats.max_abs), figure(stats.max_rel), figure(std::ceil(stats.max_ulp)),
           figure(stats.Rms()), cells != nullptr && measured ? Grouped(cells->count) : "-"});
    }
    Line("");
    out_.Add(std::move(table));
    Line("");
  }

  const DiffResult& diff_;
  bool shows_commands_;
  const Trace& run_;
  bool all_;
  bool lists_all_;
  bool every_finding_;
  const Style& style_;
  Document out_;
};

}  // namespace

Document DiffReport(const DiffResult& diff, Detail detail, const Style& style,
                    bool shows_commands) {
  return DiffWriter(diff, detail, style, shows_commands).Write();
}

}  // namespace stagescope
