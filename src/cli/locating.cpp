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

std::optional<History> Record(Runs& runs, const std::string& name, IsolatedProgram program,
                              const std::string& call, const Rename& rename) {
  const TemporaryPath trace(runs.PathOf(name));
  // Inside the trace, since any other file that an isolated run writes is put back.
  const std::string log = fs::absolute(trace.path() + "/statements");
  program.options["level"] = "summary";
  program.options["overwrite"] = "1";
  program.options["stop-after"] = call;
  program.variables[kStatementsVariable] = log;
  runs.Record(name, program.command, program.options, program.variables);
  if (!fs::exists(log)) return std::nullopt;
  fs::remove(runs.PathOf(name, ".log"));
  return History(StatementLog::Read(log), rename);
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

std::optional<GuiltyStatement> Locate(const DiffResult& result, const FieldPair& pair,
                                      const BadCell& bad, const Trace& unmapped,
                                      IsolatedProgram reference, const IsolatedProgram& port,
                                      Runs& runs) {
  const CallId own = pair.run_capture().call;
  const CallId theirs = Unmapped(*result.reference, pair.reference_capture().call, unmapped);
  const Rename to_ports = [&](const std::string& name) {
    for (const FieldRule& rule : result.options.mapping.fields) {
      if (!rule.run.empty() && GlobMatches(rule.reference, name)) return rule.run;
    }
    return name;
  };
  const std::string call = unmapped.SelectorOf(theirs).Text();
  std::optional<History> expected = Record(runs, "statements", reference, call, to_ports);
  const std::optional<History> found =
      Record(runs, "port-statements", port, result.run->SelectorOf(own).Text(), std::identity());
  if (!expected || !found) return std::nullopt;
  for (const Twin::Kind kind : {Twin::Kind::kUp, Twin::Kind::kDown}) {
    reference.variables[kTwinVariable] = Twin{kind}.Text();
    if (const auto twin = Record(runs, "statements", reference, call, to_ports))
      expected->LearnNoise(*twin);
  }
  const FieldInfo& field = pair.run_field();
  std::optional<GuiltyStatement> guilty = LocateStatement(
      *expected, *found,
      {field.name,
       PlacesOf(field).at(
           static_cast<size_t>(Offset(bad.index, DenseStrides(field.shape, field.order)))),
       pair.run_capture().side == Side::kInput, bad.reference.Real(), bad.run.Real()},
      result.PrecisionOf(pair).epsilon);
  if (guilty)
    AddDetails(guilty->port, *result.run, RoutineAround(*result.run, own, pair.run_capture().side));
  if (guilty && guilty->reference) {
    AddDetails(*guilty->reference, unmapped,
               RoutineAround(unmapped, theirs, pair.run_capture().side));
  }
  return guilty;
}

}  // namespace

void LocateFirstFinding(DiffResult& result, const Trace& unmapped, const IsolatedProgram& reference,
                        const IsolatedProgram& port, Runs& runs) {
  if (result.findings.empty()) return;
  const auto give_up = [&](const char* reason) {
    result.notices.insert(result.notices.begin(), {Notice::Kind::kNotLocated, {reason}});
  };
  const CallId call = result.run->CallOf(result.results[result.findings.front().result].run);
  // Of the call's bad fields, the first that has real numbers.
  const auto finding = std::ranges::find_if(result.findings, [&](const Finding& other) {
    const FieldPair pair = result.PairOf(other.result);
    return pair.run_capture().call == call && IsFloating(pair.run_field().type) &&
           !other.cells.worst.empty();
  });
  const FieldPair first = result.PairOf(result.findings.front().result);
  if (!first.run_field().found || !first.reference_field().found) {
    give_up("both programs must be built with `stagescope wrap`");
  } else if (reference.command.empty()) {
    give_up("the reference must be a command, since it has to run again");
  } else if (finding == result.findings.end()) {
    give_up("it follows only floating-point values");
  } else {
    result.statement = Locate(result, result.PairOf(finding->result), finding->cells.worst.front(),
                              unmapped, reference, port, runs);
    if (!result.statement)
      give_up("no wrapped statement of that call, or just before it, assigns the cell");
  }
}

}  // namespace stagescope
