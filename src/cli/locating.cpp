#include "cli/locating.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "cli/temporary_path.hpp"
#include "locate/locate.hpp"
#include "trace/conform.hpp"
#include "trace/job.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;
using Rename = History::Rename;

// A mapping gives calls other paths and numbers, and leaves their times.
CallId Unmapped(const Trace& mapped, CallId call, const Trace& original) {
  for (CallId id = 0; id < original.calls().size(); ++id) {
    if (original.calls()[id].process == mapped.calls()[call].process &&
        original.calls()[id].site == mapped.calls()[call].site &&
        original.BeginNs(id) == mapped.BeginNs(call))
      return id;
  }
  throw Error("the reference has no call of its own for " + Quoted(mapped.PathOf(call)));
}

// As far as `call`, or if that is empty to the program's end.
std::optional<StatementLog> RecordLog(Runs& runs, const std::string& name, IsolatedProgram program,
                                      const std::string& call) {
  const TemporaryPath trace(runs.PathOf(name));
  // Inside the trace, since any other file that an isolated run writes is put back.
  const std::string log = fs::absolute(trace.path() + "/statements");
  program.options["level"] = "summary";
  program.options["overwrite"] = "1";
  if (!call.empty()) program.options["stop-after"] = call;
  if (call.empty()) program.variables[kToTheEndVariable] = "1";
  program.variables[kStatementsVariable] = log;
  runs.Record(name, program.command, program.options, program.variables);
  if (!fs::exists(log)) return std::nullopt;
  fs::remove(runs.PathOf(name, ".log"));
  return StatementLog::Read(log);
}

// By side, the reference first.
struct Histories {
  std::vector<History> of_call;
  std::vector<History> of_run;  // Empty if a run is too long.
};

Histories RecordHistories(const Locator& locator, const std::array<std::string, 2>& calls,
                          const Rename& to_ports, bool wants_run) {
  using enum History::Reach;
  Histories made;
  for (const size_t side : {0U, 1U}) {
    const auto log = RecordLog(locator.runs, side == 0 ? "statements" : "port-statements",
                               side == 0 ? locator.reference : locator.port, calls[side]);
    if (!log) return {};
    made.of_call.emplace_back(*log, side == 0 ? to_ports : std::identity(), kCall);
    wants_run = wants_run && log->is_whole;
    if (wants_run) made.of_run.emplace_back(*log, std::identity(), kRun);
  }
  if (!wants_run) made.of_run.clear();
  if (!wants_run && calls[0].empty()) return made;
  IsolatedProgram twin = locator.reference;
  for (const Twin::Kind kind : {Twin::Kind::kUp, Twin::Kind::kDown}) {
    twin.variables[kTwinVariable] = Twin{kind}.Text();
    const auto log = RecordLog(locator.runs, "statements", twin, calls[0]);
    if (log) made.of_call[0].LearnNoise({*log, to_ports, kCall});
    if (log && wants_run) made.of_run[0].LearnNoise({*log, std::identity(), kRun});
  }
  return made;
}

std::string SourceLine(const GuiltyStatement::Place& place) {
  std::ifstream file(fs::path(place.directory) / place.file);
  std::string text;
  for (uint32_t line = 0; line < place.line && std::getline(file, text);) ++line;
  return file ? std::string(Trimmed(text)) : "";
}

// gdb needs a call that is open while the statement runs. A section is recorded when it is over,
// and an input is made before its call.
CallId RoutineAround(const Trace& trace, CallId call, Side side) {
  const std::string& path = trace.PathOf(call);
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool is_part = name == kOwnCode || name == "main" || name.starts_with(kSectionPrefix);
  return is_part || side == Side::kInput ? trace.calls()[call].parent : call;
}

void AddDetails(GuiltyStatement::Place& place, const Trace& trace, CallId call) {
  place.source = SourceLine(place);
  const std::string statement =
      fmt::format("{}:{}", fs::path(place.file).filename().native(), place.line) +
      (place.value ? fmt::format("={:.9g}", *place.value) : "");
  place.debug = "stagescope debug" +
                (call != kNone ? " --at " + ShellWord(trace.SelectorOf(call).Text()) : "") +
                " --statement " + ShellWord(statement) + " --trace " + ShellWord(trace.path);
}

void GiveUp(DiffResult& result, const char* reason) {
  result.notices.insert(result.notices.begin(), {Notice::Kind::kNotLocated, {reason}});
}

void Adopt(Parting parting, const Trace& unmapped, DiffResult& result) {
  AddDetails(parting.statement.port, *result.run, kNone);
  if (parting.statement.reference) AddDetails(*parting.statement.reference, unmapped, kNone);
  result.statement = std::move(parting.statement);
  if (!parting.after.empty())
    result.notices.insert(result.notices.begin(), {Notice::Kind::kLocatedBefore, parting.after});
  if (!parting.before.empty())
    result.notices.insert(result.notices.begin(), {Notice::Kind::kLocatedAfter, parting.before});
}

// Whether an error may have begun in an output that was not compared.
bool HasLoneOutputs(const DiffResult& result) {
  return result.coverage.judged < result.coverage.outputs() ||
         std::ranges::count(result.notices, Notice::Kind::kCovered, &Notice::kind) > 0;
}

bool HasOneProcess(const Trace& reference, const DiffResult& result) {
  return reference.processes.size() == 1 && result.run->processes.size() == 1;
}

// A port that has kept the names of its variables says more by those than by its values.
bool PairsByName(const GuiltyStatement& statement) {
  const auto& [port, reference] = statement;
  return reference && port.value != 0.0 &&
         Lowercase(port.variable) == Lowercase(reference->variable);
}

void LocateCell(const Locator& locator, const FieldPair& pair, const BadCell& bad,
                DiffResult& result) {
  const Trace& unmapped = locator.unmapped;
  const CallId own = pair.run_capture().call;
  const CallId theirs = Unmapped(*result.reference, pair.reference_capture().call, unmapped);
  const Rename to_ports = [&](const std::string& name) {
    for (const FieldRule& rule : result.options.mapping.fields) {
      if (!rule.run.empty() && GlobMatches(rule.reference, name)) return rule.run;
    }
    return name;
  };
  const auto [of_call, of_run] = RecordHistories(
      locator, {unmapped.SelectorOf(theirs).Text(), result.run->SelectorOf(own).Text()}, to_ports,
      HasLoneOutputs(result));
  if (of_call.empty()) return;
  const FieldInfo& field = pair.run_field();
  const Side side = pair.run_capture().side;
  const double epsilon = result.PrecisionOf(pair).epsilon;
  const auto cell = static_cast<size_t>(Offset(bad.index, DenseStrides(field.shape, field.order)));
  result.statement = LocateStatement(of_call[0], of_call[1],
                                     {field.name, PlacesOf(field).at(cell), side == Side::kInput,
                                      bad.reference.Real(), bad.run.Real()},
                                     epsilon);
  const std::array<OddNumber, 2> odd = {{{bad.reference.Real()}, {bad.run.Real()}}};
  std::optional<Parting> parting =
      of_run.empty() ? std::nullopt : FindParting(of_run[0], of_run[1], odd, epsilon);
  // What an earlier call has made may be shown right by a later one.
  if (parting && !parting->is_recent && HasOneProcess(unmapped, result)) {
    const Histories whole = RecordHistories(locator, {}, std::identity(), true);
    if (!whole.of_run.empty()) {
      if (auto better = FindParting(whole.of_run[0], whole.of_run[1], odd, epsilon))
        parting = std::move(better);
      parting->is_recent = false;
    }
  }
  if (parting && !(parting->is_recent && result.statement && PairsByName(*result.statement))) {
    Adopt(std::move(*parting), unmapped, result);
  } else if (result.statement) {
    AddDetails(result.statement->port, *result.run, RoutineAround(*result.run, own, side));
    if (result.statement->reference)
      AddDetails(*result.statement->reference, unmapped, RoutineAround(unmapped, theirs, side));
  }
}

}  // namespace

void Locator::LocateFirstFinding(DiffResult& result) const {
  const CallId call = result.run->CallOf(result.results[result.findings.front().result].run);
  // Of the call's bad fields, the first that has real numbers.
  const auto finding = std::ranges::find_if(result.findings, [&](const Finding& other) {
    const FieldPair pair = result.PairOf(other.result);
    return pair.run_capture().call == call && IsFloating(pair.run_field().type) &&
           !other.cells.worst.empty();
  });
  const FieldPair first = result.PairOf(result.findings.front().result);
  if (!first.run_field().found || !first.reference_field().found) {
    GiveUp(result, "both programs must be built with `stagescope wrap`");
  } else if (reference.command.empty()) {
    GiveUp(result, "the reference must be a command, since it has to run again");
  } else if (finding == result.findings.end()) {
    GiveUp(result, "it follows only floating-point values, in arrays of one shape");
  } else {
    LocateCell(*this, result.PairOf(finding->result), finding->cells.worst.front(), result);
    if (!result.statement)
      GiveUp(result, "no wrapped statement of that call, or just before it, assigns the cell");
  }
}

void Locator::LocateNumber(DiffResult& result, const std::array<OddNumber, 2>& odd,
                           double port_epsilon) const {
  if (!HasOneProcess(unmapped, result)) {
    GiveUp(result, "it follows a number that is only put out within one process");
    return;
  }
  const auto [of_call, of_run] = RecordHistories(*this, {}, std::identity(), true);
  if (of_run.empty()) {
    GiveUp(result, "the runs are too long to follow to their ends; try a smaller input");
  } else if (std::optional<Parting> parting =
                 FindParting(of_run[0], of_run[1], odd, port_epsilon)) {
    Adopt(std::move(*parting), unmapped, result);
  } else {
    GiveUp(
        result,
        "the reference computes that number too, so the port may put out another variable or cell");
  }
}

}  // namespace stagescope
