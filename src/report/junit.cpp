#include "report/junit.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "report/account.hpp"
#include "report/field_table.hpp"
#include "report/markup.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

class Suite {
 public:
  // `outcome` is empty for a pass, or "failure", "error" or "skipped".
  void Add(std::string_view group, std::string_view name, std::string_view outcome,
           std::vector<std::string> lines) {
    ++counts_[std::string(outcome)];
    ++total_;
    cases_ += fmt::format(R"(    <testcase classname="{}" name="{}")", Xml(group), Xml(name));
    for (std::string& line : lines) line = Xml(line);
    cases_ += outcome.empty()
                  ? "/>\n"
                  : fmt::format(">\n      <{0} message=\"{1}\">{2}</{0}>\n    </testcase>\n",
                                outcome, lines.front(), Join(lines, "\n"));
  }

  std::string Text(const std::string& output = "") {
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="stagescope" tests="{}" failures="{}" errors="{}" skipped="{}">
{}    <system-out>{}</system-out>
  </testsuite>
</testsuites>
)",
                       total_, counts_["failure"], counts_["error"], counts_["skipped"], cases_,
                       Xml(output));
  }

 private:
  std::string cases_;
  std::map<std::string, size_t> counts_;
  size_t total_ = 0;
};

}  // namespace

std::string DiffJunit(const DiffResult& diff) {
  Suite suite;
  const auto add = [&](uint32_t result, std::string_view outcome, std::vector<std::string> lines) {
    const FieldPair pair = diff.PairOf(result);
    suite.Add(diff.run->PathOf(pair.run_capture().call),
              fmt::format("{} {}", SideName(pair.run_capture().side), pair.run_field().name),
              outcome, std::move(lines));
  };
  std::map<FieldKey, const Finding*> first_findings;
  for (const Finding& finding : diff.findings) {
    first_findings.try_emplace(KeyOf(diff, BlamedResult(diff, finding)), &finding);
  }
  const auto add_failure = [&](uint32_t result, const Finding& finding) {
    std::vector<std::string> lines = ExplainFinding(diff, finding);
    const CallId call = diff.PairOf(BlamedResult(diff, finding)).run_capture().call;
    lines.front().insert(0, CallText(*diff.run, call) + ": ");
    lines.push_back("next: " + StepsAfter(diff, finding).next());
    add(result, "failure", std::move(lines));
  };
  for (const FieldRow& row : TabulateFields(diff)) {
    const auto found = first_findings.extract(KeyOf(diff, row.worst));
    const Standing standing = diff.results[row.worst].ruling.standing;
    if (found) {
      add_failure(row.worst, *found.mapped());
    } else if (standing > Standing::kEquivalent) {
      add(row.worst, "skipped",
          {IsBad(standing) ? "it inherits an error" : "it could not be judged"});
    } else {
      add(row.worst, "", {});
    }
  }
  // A finding may point at the halo of a field that the filters leave out, and so at no row.
  for (const auto& [key, finding] : first_findings) {
    add_failure(BlamedResult(diff, *finding), *finding);
  }
  for (size_t i = 0; i < diff.gaps.size(); ++i) {
    suite.Add("incomplete", fmt::format("gap {}", i + 1), "failure",
              {ExplainGap(diff, diff.gaps[i])});
  }
  return suite.Text(CoverageText(diff.coverage, *diff.run));
}

std::string ErrorJunit(const std::string& message) {
  Suite suite;
  suite.Add("stagescope", "comparison", "error", {message});
  return suite.Text();
}

}  // namespace stagescope
