#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/outputs.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/account.hpp"
#include "report/markup.hpp"
#include "report/sweep_report.hpp"

namespace stagescope {
namespace {

using Values = std::vector<std::pair<std::string, std::string>>;

constexpr size_t kMostVariants = 64;

struct SweepArguments {
  Words parameters;
  Words commands;  // NAME=COMMAND
  Words program;
  Options options;
  uint64_t warmup = 1;
  uint64_t repeats = 5;
  std::string csv;
  std::string svg;
  bool ctest = false;
};

struct Variant {
  std::string name;
  Words program;  // One word if it is for the shell.
  bool for_shell = false;
  Values values;

  // In one pass, so that a value is never read as a placeholder.
  [[nodiscard]] Words CommandLine(const Values& all) const {
    Words words = for_shell ? Words{"sh", "-c"} : Words{};
    for (std::string_view rest : program) {
      std::string& word = words.emplace_back();
      while (!rest.empty()) {
        const auto named = std::ranges::find_if(
            all, [&](const auto& value) { return rest.starts_with("{" + value.first + "}"); });
        if (named == all.end()) {
          word += rest.front();
          rest.remove_prefix(1);
        } else {
          word += for_shell ? ShellWord(named->second) : named->second;
          rest.remove_prefix(named->first.size() + 2);
        }
      }
    }
    return words;
  }
};

std::vector<Variant> Commands(const SweepArguments& given) {
  if (given.program.empty() == given.commands.empty()) {
    throw Error(
        "sweep needs either a program after --, or --variant NAME=COMMAND: "
        "stagescope sweep size=8,16,...,4096 -- ./model {size}");
  }
  if (given.commands.empty()) return {{.program = given.program}};
  std::vector<Variant> variants;
  for (const std::string& text : given.commands) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw Error("--variant " + Quoted(text) + " is not NAME=COMMAND");
    }
    variants.push_back({text.substr(0, equals), {text.substr(equals + 1)}, true});
  }
  return variants;
}

// Every command with every combination of the parameters after the first.
std::vector<Variant> Variants(const SweepArguments& given,
                              const std::vector<Parameter>& parameters) {
  std::vector<Variant> variants = Commands(given);
  for (const Parameter& parameter : parameters) {
    const std::string placeholder = "{" + parameter.name + "}";
    const auto has_it = [&](const std::string& word) {
      return word.find(placeholder) != std::string::npos;
    };
    if (std::ranges::count(parameters, parameter.name, &Parameter::name) > 1) {
      throw Error("the parameter " + Quoted(parameter.name) + " is given twice");
    }
    if (std::ranges::any_of(variants, [&](const Variant& variant) {
          return std::ranges::none_of(variant.program, has_it);
        })) {
      throw Error("a command does not use " + Quoted(parameter.name) + ". Write " + placeholder +
                  " where its value goes");
    }
    if (&parameter == parameters.data()) continue;
    if (variants.size() * parameter.values.size() > kMostVariants) {
      throw Error(
          "the parameters after the first make more than 64 variants; sweep fewer at a time");
    }
    for (const Variant& base : std::exchange(variants, {})) {
      for (const std::string& value : parameter.values) {
        Variant& variant = variants.emplace_back(base);
        variant.name += (base.name.empty() ? "" : " ") +
                        (ParseNumber<double>(value) ? parameter.name + "=" : "") + value;
        variant.values.emplace_back(parameter.name, value);
      }
    }
  }
  if (variants.front().name.empty()) variants.front().name = "time";
  return variants;
}

ProfileGroup RunOnce(const SweepArguments& given, Words words, const std::string& scratch,
                     std::set<std::string>& warnings) {
  Launch launch{
      {.words = std::move(words), .log = scratch + "/log"}, scratch + "/trace", given.options};
  launch.options.insert({{"level", "time"}, {"overwrite", "1"}});
  launch.options.erase("calls");
  const Recording recording = RecordProgram(launch);
  if (recording.program_status != 0 || !recording.succeeded) {
    throw Error(fmt::format("the sweep ended at `{}`, which {}{}",
                            Join(Transformed(launch.words, ShellWord), " "),
                            recording.program_status != 0
                                ? fmt::format("exited with status {}", recording.program_status)
                                : "gave no whole trace",
                            LastLines(launch.log)));
  }
  const Trace trace = OpenTrace(launch.trace);
  const Filter filter({.calls = FilterTextOf(given.options).calls});
  if (std::ranges::count(KeptCalls(trace, filter), true) == 0) {
    throw Error(
        "--calls matches no call of the outermost stages. Pick one that repeats with --stage");
  }
  Profile profile = BuildProfile(CallTimes(trace), {.grouping = Grouping::kRank, .filter = filter});
  for (const std::string& warning : Sentences(profile.notices)) warnings.insert(warning);
  // A parallel job takes as long as its slowest rank.
  return std::move(*std::ranges::max_element(profile.groups, {}, &ProfileGroup::elapsed));
}

// The variants take turns, so that a machine that warms up or gets busy favours none.
void Measure(const SweepArguments& given, const std::vector<Variant>& variants, Sweep& sweep,
             std::set<std::string>& warnings) {
  const TemporaryPath scratch = TemporaryPath::NewDirectory();
  ProgressBar bar("sweeping", ProgressBar::Unit::kRuns);
  const uint64_t rounds = given.warmup + given.repeats;
  bar.progress().Expect(sweep.sizes.size() * rounds * variants.size());
  for (size_t size = 0; size < sweep.sizes.size(); ++size) {
    for (uint64_t round = 0; round < rounds; ++round) {
      for (size_t variant = 0; variant < variants.size(); ++variant) {
        Values values = variants[variant].values;
        values.emplace_back(sweep.parameter.name, sweep.parameter.values[size]);
        const ProfileGroup run =
            RunOnce(given, variants[variant].CommandLine(values), scratch.path(), warnings);
        if (round >= given.warmup) sweep.points[size][variant].Add(run);
        bar.progress().Advance(1);
      }
    }
  }
}

void ReportSweep(const SweepArguments& given, const Sweep& sweep,
                 const std::set<std::string>& warnings) {
  std::string text = SweepText(sweep, Style::ForOutput());
  for (const std::string& warning : warnings) text += "warning: " + warning + "\n";
  Print(text + (given.ctest ? SweepCtest(sweep) : ""));
  if (!given.csv.empty()) WriteFile(given.csv, SweepCsv(sweep));
  if (!given.svg.empty()) WriteFile(given.svg, SweepSvg(sweep));
  for (const std::string& path : {given.csv, given.svg}) {
    if (given.ctest && !path.empty()) {
      Print(CtestFile(std::filesystem::path(path).filename().native(), path));
    }
  }
}

int RunSweep(const SweepArguments& given) {
  if (given.repeats == 0) throw Error("--repeats is 0; it takes 1 or more");
  if (given.parameters.empty()) throw Error("sweep needs a parameter, such as size=8,16,...,4096");
  const std::vector<Parameter> parameters = Transformed(given.parameters, Parameter::Parse);
  const std::vector<Variant> variants = Variants(given, parameters);
  Sweep sweep(parameters.front(), Transformed(variants, &Variant::name));
  // Before the hours of running, so that a mistyped path loses none of them.
  for (const Variant& variant : variants) RequireApart({given.csv, given.svg}, variant.program);
  for (const std::string& path : {given.csv, given.svg}) RequireWritable(path);
  std::set<std::string> warnings;
  try {
    Measure(given, variants, sweep, warnings);
  } catch (const Error&) {
    if (!sweep.points.front().front().empty()) ReportSweep(given, sweep, warnings);
    throw;
  }
  ReportSweep(given, sweep, warnings);
  return kSuccess;
}

}  // namespace

Action DefineSweep(Command& command) {
  const auto given = std::make_shared<SweepArguments>();
  command.Describe("Time a command over problem sizes, and compare its variants",
                   "  stagescope sweep size=8,16,...,4096 -- ./pipeline {size}\n"
                   "  stagescope sweep size=8,16,...,4096 device=cpu,gpu --svg sweep.svg -- "
                   "./pipeline {size} {device}\n"
                   "  stagescope sweep n=100,200,...,900 --variant 'numpy=python m.py {n}' "
                   "--variant 'c=./m {n}'");
  command.List("PARAMETERS", "", given->parameters,
               "NAME=VALUES: first the size, then any that make variants");
  command.Option(
      "--variant", "NAME=COMMAND", "A command for the shell, in place of the one after --",
      [given](const std::string& text) { given->commands.push_back(text); }, true);
  command.Count("--warmup", given->warmup, "Runs to leave out at each size; 1 by default");
  command.Count("--repeats", given->repeats, "Runs to measure at each size; 5 by default");
  for (const char* name : {"stage", "calls", "nvtx", "kokkos"}) {
    command.RecordOption(RecordOptionNamed(name), given->options);
  }
  command.Path("--csv", "FILE", given->csv, "Also write the times, stage by stage, as CSV");
  command.Path("--svg", "FILE", given->svg, "Also write a plot");
  command.Switch("--ctest", given->ctest, "Also print measurements for CTest and CDash");
  given->program = command.after_dashes();
  return [given] { return RunSweep(*given); };
}

}  // namespace stagescope
