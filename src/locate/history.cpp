#include "locate/history.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

History::Statement StatementIn(const std::string& text) {
  const auto parts = SplitUnescaped(text, '\t');
  const auto type = ElementTypeFromCode(text[0] - 'A');
  if (parts.size() != 8 || !type)
    throw Error("the statement " + Quoted(text) + " is not understood");
  History::Statement statement{*type,
                               std::string(parts[1]),
                               std::string(parts[2]),
                               ParseNumber<uint32_t>(parts[3]).value_or(0),
                               std::string(parts[4]),
                               std::string(parts[5]),
                               std::string(parts[7])};
  for (const std::string_view operand : SplitUnescaped(parts[6], ' ')) {
    if (!operand.empty()) statement.operands.emplace_back(operand);
  }
  return statement;
}

}  // namespace

std::string PlainName(const std::string& name) {
  return Lowercase(std::string_view(name).substr(name.rfind('.') + 1));
}

class History::Builder {
 public:
  Builder(History& history, const StatementLog& log, const Rename& rename)
      : history_(history),
        log_(log),
        rename_(rename),
        statement_of_(log.texts.size(), kNothing),
        name_of_(log.texts.size(), kNothing) {}

  void Take(const Step& step) {
    std::vector<uint32_t>& sources = history_.sources_;
    const auto number = static_cast<uint32_t>(history_.assignments.size());
    if (step.kind == Step::Kind::kBegin) history_.first_own = number;
    if (step.kind == Step::Kind::kRead && stored_.contains(step.address))
      sources.push_back(stored_[step.address]);
    if (step.statement == Step::kNoText) return;
    const uint32_t statement = StatementOf(step);
    for (const Latest* operand : operands_[statement])
      sources.insert(sources.end(), operand->begin(), operand->end());
    if (step.kind == Step::Kind::kStore) {
      stored_[step.address] = number;
    } else if (history_.statements[statement].identity == "a" && number > 0 &&
               history_.StatementOf(number - 1).identity == "a") {
      // A call loads all its arguments before the first is told of.
      for (size_t at = history_.assignments.back().first_source; at < history_.source_count_; ++at)
        sources.push_back(sources[at]);
      targets_[statement]->push_back(number);
    } else {
      *targets_[statement] = {number};
    }
    history_.assignments.push_back(
        {step.value, 0, step.address, std::max<int64_t>(step.cell, 0), statement,
         NameOf(step, statement),
         static_cast<uint32_t>(std::exchange(history_.source_count_, sources.size()))});
  }

 private:
  // The assignment that a variable in a register has its value from; or all of a call's arguments.
  using Latest = std::vector<uint32_t>;

  uint32_t StatementOf(const Step& step) {
    uint32_t& statement = statement_of_.at(step.statement);
    if (statement != kNothing) return statement;
    statement = static_cast<uint32_t>(history_.statements.size());
    const Statement& added =
        history_.statements.emplace_back(StatementIn(log_.texts[step.statement]));
    const auto latest = [&](const std::string& identity) {
      return &latest_[identity.size() > 1 ? added.file + identity : identity];
    };
    operands_.emplace_back();
    for (const std::string& operand : added.operands) operands_.back().push_back(latest(operand));
    targets_.push_back(latest(added.identity));
    return statement;
  }

  uint32_t NameOf(const Step& step, uint32_t statement) {
    const bool is_named = step.variable != Step::kNoText;
    uint32_t& name = name_of_.at(is_named ? step.variable : step.statement);
    if (name != kNothing) return name;
    const Statement& own = history_.statements[statement];
    // Many calls have an argument of the same number.
    const std::string plain =
        own.identity == "a" ? ""
                            : PlainName(rename_(is_named ? log_.texts[step.variable] : own.name));
    name = name_numbers_.try_emplace(plain, history_.names.size()).first->second;
    if (name == history_.names.size()) history_.names.push_back(plain);
    return name;
  }

  History& history_;
  const StatementLog& log_;
  const Rename& rename_;
  std::vector<uint32_t> statement_of_;  // These two are by text.
  std::vector<uint32_t> name_of_;
  std::map<std::string, uint32_t> name_numbers_;
  std::unordered_map<uint64_t, uint32_t> stored_;
  std::map<std::string, Latest> latest_;
  std::vector<std::vector<const Latest*>> operands_;  // These two are by statement.
  std::vector<Latest*> targets_;
};

History::History(const StatementLog& log, const Rename& rename) {
  Builder builder(*this, log, rename);
  for (const Step& step : log.steps) builder.Take(step);
}

std::span<const uint32_t> History::SourcesOf(uint32_t assignment) const {
  const size_t end = assignment + 1 < assignments.size() ? assignments[assignment + 1].first_source
                                                         : source_count_;
  return std::span(sources_).first(end).subspan(assignments[assignment].first_source);
}

void History::LearnNoise(const History& twin) {
  using Key = std::tuple<std::string_view, uint32_t, std::string_view, std::string_view>;
  const auto by_cell = [](const History& history) {
    std::map<Key, std::unordered_map<int64_t, std::vector<uint32_t>>> lists;
    std::vector<std::unordered_map<int64_t, std::vector<uint32_t>>*> of_statement;
    of_statement.reserve(history.statements.size());
    for (const Statement& statement : history.statements) {
      of_statement.push_back(
          &lists[{statement.file, statement.line, statement.name, statement.identity}]);
    }
    for (uint32_t i = 0; i < history.assignments.size(); ++i)
      (*of_statement[history.assignments[i].statement])[history.assignments[i].cell].push_back(i);
    return lists;
  };
  auto theirs = by_cell(twin);
  for (const auto& [key, cells] : by_cell(*this)) {
    auto& others = theirs[key];
    for (const auto& [cell, own] : cells) {
      // After a branch that fell the other way, it is not known which are partners.
      const std::vector<uint32_t>& other = others[cell];
      for (size_t i = 0; own.size() == other.size() && i < own.size(); ++i) {
        Assignment& assignment = assignments[own[i]];
        const double moved = std::abs(assignment.value - twin.assignments[other[i]].value);
        if (std::isfinite(moved)) assignment.noise = std::max(assignment.noise, moved);
      }
    }
  }
}

}  // namespace stagescope
