#include "locate/history.hpp"

#include <tsl/robin_map.h>

#include <algorithm>
#include <bit>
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
  Builder(History& history, const StatementLog& log, const Rename& rename, Reach reach)
      : history_(history),
        follows_copies_(reach == Reach::kRun),
        log_(log),
        rename_(rename),
        statement_of_(log.texts.size(), kNothing),
        name_of_(log.texts.size(), kNothing) {}

  void Take(const Step& step) {
    const auto number = static_cast<uint32_t>(history_.assignments.size());
    if (step.kind == Step::Kind::kBegin) history_.first_own = number;
    if (step.kind == Step::Kind::kRead || step.kind == Step::Kind::kTest) {
      if (const uint32_t source = SourceOf(step); source != kNothing)
        (step.kind == Step::Kind::kTest ? tested_ : used_).push_back(source);
    }
    if (step.statement == Step::kNoText) return;
    const uint32_t statement = StatementOf(step);
    for (const auto& [operand, is_tested] : operands_[statement])
      std::ranges::copy(*operand, std::back_inserter(is_tested ? tested_ : used_));
    if (step.kind == Step::Kind::kStore) {
      stored_[step.address] = number;
    } else if (IsFurtherArgument(history_.statements[statement])) {
      // A call loads all its arguments before the first is told of.
      std::ranges::copy(history_.SourcesOf(number - 1), std::back_inserter(used_));
      targets_[statement]->push_back(number);
    } else {
      *targets_[statement] = {number};
    }
    if (const Statement& made = history_.statements[statement];
        follows_copies_ && made.identity == "r")
      latest_["r:" + made.routine] = {number};
    if (follows_copies_ && step.value != 0) {
      // Of several calls in one statement, only the last one's result is among the operands.
      const auto [original, is_new] =
          by_value_.try_emplace(std::bit_cast<uint64_t>(step.value), number);
      if (!is_new && history_.StatementOf(original->second).identity == "r")
        used_.push_back(original->second);
      original.value() = number;
    }
    std::vector<uint32_t>& sources = history_.sources_;
    history_.assignments.push_back({step.value, 0, step.address, std::max<int64_t>(step.cell, 0),
                                    statement, NameOf(step, statement),
                                    static_cast<uint32_t>(sources.size()),
                                    static_cast<uint32_t>(tested_.size())});
    for (std::vector<uint32_t>* pending : {&tested_, &used_}) {
      sources.insert(sources.end(), pending->begin(), pending->end());
      pending->clear();
    }
  }

 private:
  // The assignment that a variable in a register has its value from; or all of a call's arguments.
  using Latest = std::vector<uint32_t>;
  struct Mixed {
    size_t operator()(uint64_t bits) const { return (bits * 0x9E3779B97F4A7C15U) >> 24U; }
  };
  using Numbers = tsl::robin_map<uint64_t, uint32_t, Mixed>;

  [[nodiscard]] uint32_t SourceOf(const Step& read) const {
    const auto store = stored_.find(read.address);
    const uint32_t stored = store == stored_.end() ? kNothing : store->second;
    if (!follows_copies_ || read.value == 0 ||
        (stored != kNothing && history_.assignments[stored].value == read.value))
      return stored;
    // A structure or a block of memory was copied there, or isolation has replaced it.
    const auto original = by_value_.find(std::bit_cast<uint64_t>(read.value));
    return original == by_value_.end() ? kNothing : original->second;
  }

  [[nodiscard]] bool IsFurtherArgument(const Statement& own) const {
    if (!own.is_argument() || history_.assignments.empty()) return false;
    const Statement& last = history_.statements[history_.assignments.back().statement];
    return last.identity == own.identity &&
           std::pair(last.name.size(), last.name) < std::pair(own.name.size(), own.name);
  }

  uint32_t StatementOf(const Step& step) {
    uint32_t& statement = statement_of_.at(step.statement);
    if (statement != kNothing) return statement;
    statement = static_cast<uint32_t>(history_.statements.size());
    const Statement& added =
        history_.statements.emplace_back(StatementIn(log_.texts[step.statement]));
    const auto latest = [&](const std::string& identity) {
      const bool is_of_file = identity.size() > 1 && !identity.starts_with("r:");
      return &latest_[is_of_file ? added.file + identity : identity];
    };
    operands_.emplace_back();
    for (const std::string& operand : added.operands) {
      const bool is_tested = operand.starts_with('?');
      operands_.back().emplace_back(latest(operand.substr(is_tested ? 1 : 0)), is_tested);
    }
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
        own.is_argument() ? ""
                          : PlainName(rename_(is_named ? log_.texts[step.variable] : own.name));
    name = name_numbers_.try_emplace(plain, history_.names.size()).first->second;
    if (name == history_.names.size()) history_.names.push_back(plain);
    return name;
  }

  History& history_;
  bool follows_copies_;
  const StatementLog& log_;
  const Rename& rename_;
  std::vector<uint32_t> statement_of_;  // These two are by text.
  std::vector<uint32_t> name_of_;
  std::map<std::string, uint32_t> name_numbers_;
  Numbers stored_;  // These two give the latest assignment.
  Numbers by_value_;
  std::vector<uint32_t> tested_;  // These two are sources of the next one.
  std::vector<uint32_t> used_;
  std::map<std::string, Latest> latest_;
  std::vector<std::vector<std::pair<const Latest*, bool>>>
      operands_;  // These two are by statement.
  std::vector<Latest*> targets_;
};

History::History(const StatementLog& log, const Rename& rename, Reach reach) {
  Builder builder(*this, log, rename, reach);
  const std::span steps(log.steps);
  for (const Step& step : steps.first(reach == Reach::kRun ? log.first_recent : 0))
    builder.Take(step);
  first_recent = static_cast<uint32_t>(assignments.size());
  for (const Step& step : steps.subspan(log.first_recent)) builder.Take(step);
}

GuiltyStatement::Place History::PlaceOf(uint32_t assignment, bool has_value) const {
  const Statement& statement = StatementOf(assignment);
  return {statement.file,
          statement.line,
          statement.routine,
          statement.name.empty() ? NameOf(assignment) : statement.name,
          has_value ? std::optional(assignments[assignment].value) : std::nullopt,
          statement.directory};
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
