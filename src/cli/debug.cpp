#include <cstdlib>
#include <filesystem>
#include <regex>

#include <unistd.h>
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/debug_support.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "cli/vscode.hpp"
#include "formats/open.hpp"
#include "report/json.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

struct DebugArguments {
  std::string at;
  bool exit = false;
  std::string watch;
  std::string statement;
  bool trap_fp = false;
  std::vector<std::string> breaks;
  uint64_t recording = 0;
  std::string core;
  std::string trace;
  bool batch = false;
  std::vector<std::string> commands;
  bool vscode = false;
  std::string debugger = "gdb";
  std::vector<std::string> program;
};

void RequireOneCell(const std::string& watch) {
  const auto parts = SplitUnescaped(watch, '[');
  bool is_cell =
      parts.size() <= 2 && !parts[0].empty() && (parts.size() == 1 || parts[1].ends_with(']'));
  if (is_cell && parts.size() == 2 && parts[1].size() > 1) {
    for (const std::string_view index :
         SplitUnescaped(parts[1].substr(0, parts[1].size() - 1), ',')) {
      is_cell = is_cell && ParseNumber<int64_t>(Trimmed(index));
    }
  }
  // A name may hold parentheses, but not a section in them.
  if (parts.size() == 1 && watch.ends_with(')') &&
      watch.find(':', watch.rfind('(')) != std::string::npos)
    is_cell = false;
  if (!is_cell) {
    throw Error("--watch is " + Quoted(watch) +
                "; it takes one cell, such as 'flx[63,4,2]' or 'flx(64,5,3)'");
  }
}

void Validate(const DebugArguments& given) {
  if (given.program.empty())
    throw Error("debug needs a program: stagescope debug --at CALL -- PROGRAM ARGS...");
  if (given.exit && given.at.empty()) throw Error("--exit needs a call: add --at CALL");
  if (!given.watch.empty()) RequireOneCell(given.watch);
  if (!given.statement.empty() &&
      !std::regex_match(given.statement,
                        std::regex(R"(.+:\d+(=[-+]?(\d*\.?\d+(e[-+]?\d+)?|nan|inf))?)"))) {
    throw Error("--statement is " + Quoted(given.statement) +
                "; it takes FILE:LINE or FILE:LINE=VALUE, such as 'flux.c:12=0.5'");
  }
  const bool stops = !given.statement.empty() || !given.at.empty() || !given.watch.empty() ||
                     given.trap_fp || !given.breaks.empty();
  if (!given.core.empty() && (stops || given.vscode)) {
    throw Error("a core cannot run, so --core goes only with --batch, --ex and --debugger");
  }
  if (!given.core.empty()) (void)File::OpenForReading(given.core);
  if (given.vscode && (given.batch || !given.commands.empty())) {
    throw Error("--vscode only writes a configuration; leave out --batch and --ex");
  }
  for (const std::string& place : given.breaks) {
    if (place.find(".py:") == std::string::npos) continue;
    throw Error("--break " + Quoted(place) +
                " is in Python, where gdb has no lines. Use --at for a stage there");
  }
#if !defined(__x86_64__)
  if (given.trap_fp) throw Error("--trap-fp works only on x86-64; use --watch");
#endif
}

// One line of ASCII, whatever the user's text holds.
std::string SetupCommand(const DebugArguments& given, const Tracing& tracing) {
  const Json request = {{"command", fs::read_symlink("/proc/self/exe")},
                        {"at", given.at.empty() ? "" : CallSelector::Parse(given.at).Text()},
                        {"exit", given.exit},
                        {"watch", given.watch},
                        {"statement", given.statement},
                        {"trap_fp", given.trap_fp},
                        {"breaks", given.breaks},
                        {"recording", given.recording},
                        {"hardware_watchpoints", tracing.has_watchpoints},
                        {"batch", given.batch},
                        {"ide", given.vscode}};
  return "stagescope setup " + request.dump(-1, ' ', true, Json::error_handler_t::replace);
}

int WriteForVsCode(const DebugArguments& given, const std::vector<std::string>& program) {
  const std::string path = ".vscode/launch.json";
  std::string name = "Stagescope: " + fs::path(given.program.back()).filename().string();
  if (!given.at.empty()) name = "Stagescope: " + given.at;
  const Json commands = Json::array({Json{{"text", "source " + ExtensionScript()}},
                                     Json{{"text", SetupCommand(given, ProbeTracing())}},
                                     Json{{"text", "-enable-frame-filters"}}});
  const Json configuration = {{"name", name},
                              {"type", "cppdbg"},
                              {"request", "launch"},
                              {"MIMode", "gdb"},
                              {"miDebuggerPath", fs::absolute(*FindProgram(given.debugger))},
                              {"program", program[0]},
                              {"args", std::vector(program.begin() + 1, program.end())},
                              {"cwd", "${workspaceFolder}"},
                              {"setupCommands", commands}};
  Print(Quoted(AddLaunchConfiguration(path, configuration)) + " is in " + path + "\n");
  return kSuccess;
}

// In a parallel job, only the rank of --at runs in gdb.
bool IsOtherRank(const std::string& at) {
  const Job job = DetectJob();
  if (job.rank_count == 1 || at.empty()) return false;
  const auto conditions = CallSelector::Parse(at).conditions;
  const auto rank = std::ranges::find(conditions, kRankKey, &CallSelector::Condition::key);
  const std::string wanted = rank == conditions.end() ? "0" : rank->value;
  if (ParseNumber<uint32_t>(wanted).value_or(job.rank_count) >= job.rank_count) {
    throw Error("--at names rank " + Quoted(wanted) + ", and the job has " +
                std::to_string(job.rank_count));
  }
  return wanted != std::to_string(job.rank);
}

// The program, its directory and its recording, as they were for the call of --at on this rank.
void TakeProgramFromTrace(DebugArguments& given) {
  const Trace trace = OpenTrace(given.trace);
  const uint32_t rank = DetectJob().rank;
  const auto own = std::ranges::find(trace.processes, rank,
                                     [](const Process& each) { return each.origin.rank; });
  const Process* process = &(own == trace.processes.end() ? trace.processes.front() : *own);
  if (!given.at.empty() && !IsOtherRank(given.at))
    process = &trace.ProcessOf(trace.Select(CallSelector::Parse(given.at)));
  if (given.recording == 0) given.recording = process->origin.recording;
  if (!given.program.empty()) return;
  given.program = CommandOf(*process);
  if (given.program.empty()) {
    throw Error(Quoted(given.trace) +
                " has no command that you can read: it was converted, or is somebody else's. Add "
                "-- PROGRAM ARGS...");
  }
  if (!given.core.empty()) given.core = fs::absolute(given.core);
  if (chdir(process->origin.directory.c_str()) != 0)
    throw Error(SystemFailure("enter", process->origin.directory));
}

int Debug(DebugArguments& given) {
  if (!given.trace.empty()) TakeProgramFromTrace(given);
  Validate(given);
  const std::vector<std::string> program = WithNativeProgram(given.program);
  unsetenv("STAGESCOPE_TRACE");
  if (IsOtherRank(given.at)) {
    setenv("STAGESCOPE_DEBUG_", ",,,",
           1);  // It asks for nothing, and keeps traces from being written.
    Become(program);
  }
  RequireDebugger(given.debugger);
  if (given.vscode) return WriteForVsCode(given, program);

  std::vector<std::string> words = {given.debugger, "-q", "-eiex",
                                    "set python ignore-environment on"};
  const auto execute = [&](const std::string& command) {
    words.insert(words.end(), {"-ex", command});
  };
  words.insert(words.end(), {"-iex", "set debuginfod enabled off", "-iex",
                             "set print thread-events off", "-x", ExtensionScript()});
  if (given.core.empty()) {
    const Tracing tracing = ProbeTracing();
    if (!tracing.refusal.empty()) throw Error(tracing.refusal);
    if (!given.watch.empty() && !tracing.has_watchpoints) {
      Warn("this machine has no hardware watchpoints, so the call will be stepped through, slowly");
    }
    // A field's address then repeats from run to run.
    if (!given.watch.empty()) setenv("PYTHONHASHSEED", "0", 0);
    execute(SetupCommand(given, tracing));
    execute("stagescope run");
  } else {
    words.insert(words.end(), {"-c", fs::absolute(given.core)});
    execute("stagescope core");
  }
  for (const std::string& command : given.commands) execute(command);
  if (given.batch) {
    words.emplace_back("-batch");
    // Nothing would use them, and gdb declines Python's own at length.
    if (given.commands.empty())
      words.insert(words.end(), {"-iex", "set auto-load python-scripts off"});
    execute("stagescope quit");
    execute("quit 2");
  }
  words.emplace_back("--args");
  words.insert(words.end(), program.begin(), program.end());
  Become(words);
}

}  // namespace

Action DefineDebug(Command& command) {
  const auto given = std::make_shared<DebugArguments>();
  command.Describe(
      "Stop gdb at a stage, at the line that writes a cell, or at the first bad operation",
      "  stagescope debug --at 'diffusion/flux#7' -- ./model\n"
      "  stagescope debug --at 'diffusion/flux#7' --watch 'flx[63,4,2]' -- python model.py\n"
      "  stagescope debug --batch --core core -- python\n\n"
      "Inside gdb, `help stagescope` lists its commands.\n"
      "Exit status of --batch: 0 it stopped as asked, or nothing went wrong; 1 a crash, a trap,\n"
      "a failed check or a program that failed; 2 what was asked for was never reached.");
  const auto each = [](std::vector<std::string>& values) {
    return [&values](const std::string& word) { values.push_back(word); };
  };
  command.Path("--at", "CALL", given->at,
               "Stop at the entry of this call, or do the rest only inside it");
  command.Switch("--exit", given->exit, "Stop at its exit");
  command.Path("--watch", "CELL", given->watch,
               "Stop at each write to a cell, such as 'flx[63,4,2]'");
  command.Path("--statement", "FILE:LINE[=VALUE]", given->statement,
               "In a wrapped program, stop when that line assigns that value");
  command.Switch("--trap-fp", given->trap_fp,
                 "Stop at an invalid operation, division by zero or overflow");
  command.Option("--break", "PLACE", "Stop at a FUNCTION or FILE:LINE, even one loaded later",
                 each(given->breaks), true);
  command.Count("--recording", given->recording,
                "Look only in the Nth recording that the program starts");
  command.Path("--trace", "TRACE", given->trace,
               "Take the program and its arguments from this trace");
  command.Path("--core", "FILE", given->core, "Look at a core file of the program");
  command.Switch("--batch", given->batch, "Print the stop, its line and its backtrace, and exit");
  command.Option("--ex", "COMMAND", "Run a command of gdb after the stop", each(given->commands),
                 true);
  command.Switch("--vscode", given->vscode, "Add all this to .vscode/launch.json, and run nothing");
  command.Path("--debugger", "PROGRAM", given->debugger, "In place of gdb, such as cuda-gdb");
  command.Arguments("-- PROGRAM ARGS...", given->program, "the command to debug");
  return [given] { return Debug(*given); };
}

}  // namespace stagescope
