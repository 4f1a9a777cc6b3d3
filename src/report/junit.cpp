#include "report/junit.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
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

  std::string Text() {
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="stagescope" tests="{}" failures="{}" errors="{}" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                       total_, counts_["failure"], counts_["error"], counts_["skipped"], cases_);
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
  for (const FieldRow& row : TabulateFields(diff)) {
    const auto found = first_findings.find(KeyOf(diff, row.worst));
    const Standing standing = diff.results[row.worst].ruling.standing;
    if (found != first_findings.end()) {
      const Finding& finding = *found->second;
      std::vector<std::string> lines = ExplainFinding(diff, finding);
      lines.front().insert(
          0,
          CallText(*diff.run, diff.PairOf(BlamedResult(diff, finding)).run_capture().call) + ": ");
      lines.push_back("next: " + StepsAfter(diff, finding).next());
      add(row.worst, "failure", std::move(lines));
    } else if (standing > Standing::kEquivalent) {
      add(row.worst, "skipped",
          {IsBad(standing) ? "it inherits an error" : "it could not be judged"});
    } else {
      add(row.worst, "", {});
    }
  }
  for (size_t i = 0; i < diff.gaps.size(); ++i) {
    suite.Add("incomplete", fmt::format("gap {}", i + 1), "failure",
              {ExplainGap(diff, diff.gaps[i])});
  }
  return suite.Text();
}

std::string ErrorJunit(const std::string& message) {
  Suite suite;
  suite.Add("stagescope", "comparison", "error", {message});
  return suite.Text();
}

}  // namespace stagescope
