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
  const auto type = ElementTypeFromCode(text.front() - 'A');
  if (parts.size() != 7 || !type)
    throw Error("the statement " + Quoted(text) + " is not understood");
  History::Statement statement{*type,
                               std::string(parts[1]),
                               std::string(parts[2]),
                               ParseNumber<uint32_t>(parts[3]).value_or(0),
                               std::string(parts[4]),
                               std::string(parts[5])};
  for (const std::string_view operand : SplitUnescaped(parts[6], ' ')) {
    if (!operand.empty()) statement.operands.emplace_back(operand);
  }
  return statement;
}

}  // namespace

std::string PlainName(const std::string& name) {
  return Lowercase(std::string_view(name).substr(name.rfind('.') + 1));
}

History::History(const StatementLog& log,
                 const std::function<std::string(const std::string&)>& rename) {
  std::vector<uint32_t> statement_of(log.texts.size(), kNothing);
  std::vector<uint32_t> name_of(log.texts.size(), kNothing);
  std::map<std::string, uint32_t> name_numbers;
  std::unordered_map<uint64_t, uint32_t> stored;
  // The latest assignments to each variable in a register; several only for a call's arguments.
  std::map<std::string, std::vector<uint32_t>> latest;
  std::vector<std::vector<const std::vector<uint32_t>*>> operands;
  std::vector<std::vector<uint32_t>*> targets;
  size_t first_source = 0;
  for (const Step& step : log.steps) {
    const auto number = static_cast<uint32_t>(assignments.size());
    if (step.kind == Step::Kind::kBegin) first_own = number;
    if (const auto writer =
            step.kind == Step::Kind::kRead ? stored.find(step.address) : stored.end();
        writer != stored.end())
      sources_.push_back(writer->second);
    if (step.statement == Step::kNoText) continue;
    uint32_t& statement = statement_of.at(step.statement);
    if (statement == kNothing) {
      statement = static_cast<uint32_t>(statements.size());
      const Statement& added = statements.emplace_back(StatementIn(log.texts[step.statement]));
      const auto slot = [&](const std::string& identity) {
        return &latest[identity.size() > 1 ? added.file + identity : identity];
      };
      operands.emplace_back();
      for (const std::string& operand : added.operands) operands.back().push_back(slot(operand));
      targets.push_back(slot(added.identity));
    }
    const bool is_named = step.variable != Step::kNoText;
    uint32_t& name = name_of.at(is_named ? step.variable : step.statement);
    if (name == kNothing) {
      std::string plain =
          PlainName(rename(is_named ? log.texts[step.variable] : statements[statement].name));
      // Many calls have an argument of that number.
      if (statements[statement].identity == "a") plain.clear();
      name = name_numbers.try_emplace(plain, names.size()).first->second;
      if (name == names.size()) names.push_back(plain);
    }
    for (const auto* operand : operands[statement])
      sources_.insert(sources_.end(), operand->begin(), operand->end());
    if (step.kind == Step::Kind::kStore) {
      stored[step.address] = number;
    } else {
      const bool is_next_argument = statements[statement].identity == "a" && number > 0 &&
                                    StatementOf(number - 1).identity == "a";
      if (!is_next_argument) targets[statement]->clear();
      // A call loads all its arguments before the first is told of.
      for (size_t at = is_next_argument ? assignments.back().first_source : first_source;
           at < first_source; ++at)
        sources_.push_back(sources_[at]);
      targets[statement]->push_back(number);
    }
    assignments.push_back({step.value, 0, step.address, std::max<int64_t>(step.cell, 0), statement,
                           name,
                           static_cast<uint32_t>(std::exchange(first_source, sources_.size()))});
  }
  sources_.resize(first_source);
}

std::span<const uint32_t> History::SourcesOf(uint32_t assignment) const {
  const size_t end = assignment + 1 < assignments.size() ? assignments[assignment + 1].first_source
                                                         : sources_.size();
  return std::span(sources_).first(end).subspan(assignments[assignment].first_source);
}

void History::LearnNoise(const History& twin) {
  using Key = std::tuple<std::string_view, uint32_t, std::string_view, std::string_view>;
  const auto by_cell = [](const History& history) {
    std::map<Key, std::unordered_map<int64_t, std::vector<uint32_t>>> lists;
    std::vector<std::unordered_map<int64_t, std::vector<uint32_t>>*> of_statement;
    of_statement.reserve(history.statements.size());
    for (const Statement& statement : history.statements)
      of_statement.push_back(
          &lists[{statement.file, statement.line, statement.name, statement.identity}]);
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
