#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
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

class Sweeper {
 public:
  Sweeper(const SweepArguments& given, const std::vector<Parameter>& parameters)
      : given_(given),
        variants_(Variants(given, parameters)),
        sweep_(parameters.front(), Names()) {}

  int Run() {
    // Before the hours of running, so that a mistyped path loses none of them.
    for (const Variant& variant : variants_)
      RequireApart({given_.csv, given_.svg}, variant.program);
    for (const std::string& path : {given_.csv, given_.svg}) RequireWritable(path);
    try {
      Measure();
    } catch (const Error&) {
      if (!sweep_.points.front().front().empty()) Report();
      throw;
    }
    Report();
    return kSuccess;
  }

 private:
  [[nodiscard]] Words Names() const {
    Words names;
    for (const Variant& variant : variants_) names.push_back(variant.name);
    return names;
  }

  // The variants take turns, so that a machine that warms up or gets busy favours none.
  void Measure() {
    ProgressBar bar("sweeping", ProgressBar::Unit::kRuns);
    const uint64_t rounds = given_.warmup + given_.repeats;
    bar.progress().Expect(sweep_.sizes.size() * rounds * variants_.size());
    for (size_t size = 0; size < sweep_.sizes.size(); ++size) {
      for (uint64_t round = 0; round < rounds; ++round) {
        for (size_t variant = 0; variant < variants_.size(); ++variant) {
          const ProfileGroup run = RunOnce(size, variants_[variant]);
          if (round >= given_.warmup) sweep_.points[size][variant].Add(run);
          bar.progress().Advance(1);
        }
      }
    }
  }

  ProfileGroup RunOnce(size_t size, const Variant& variant) {
    Values values = variant.values;
    values.emplace_back(sweep_.parameter.name, sweep_.parameter.values[size]);
    Launch launch{{.words = variant.CommandLine(values), .log = scratch_.path() + "/log"},
                  scratch_.path() + "/trace",
                  given_.options};
    launch.options.insert({{"level", "time"}, {"overwrite", "1"}});
    launch.options.erase("calls");
    const Recording recording = RecordProgram(launch);
    if (recording.program_status != 0 || !recording.succeeded) {
      Words words;
      for (const std::string& word : launch.words) words.push_back(ShellWord(word));
      throw Error(fmt::format("the sweep ended at `{}`, which {}{}", Join(words, " "),
                              recording.program_status != 0
                                  ? fmt::format("exited with status {}", recording.program_status)
                                  : "gave no whole trace",
                              LastLines(launch.log)));
    }
    const Trace trace = OpenTrace(launch.trace);
    const Filter filter({.calls = FilterTextOf(given_.options).calls});
    if (std::ranges::count(KeptCalls(trace, filter), true) == 0) {
      throw Error(
          "--calls matches no call of the outermost stages. Pick one that repeats with --stage");
    }
    Profile profile =
        BuildProfile(CallTimes(trace), {.grouping = Grouping::kRank, .filter = filter});
    for (const std::string& warning : Sentences(profile.notices)) warnings_.insert(warning);
    // A parallel job takes as long as its slowest rank.
    return std::move(*std::ranges::max_element(profile.groups, {}, &ProfileGroup::elapsed));
  }

  void Report() const {
    std::string text = SweepText(sweep_, Style::ForOutput());
    for (const std::string& warning : warnings_) text += "warning: " + warning + "\n";
    Print(text + (given_.ctest ? SweepCtest(sweep_) : ""));
    if (!given_.csv.empty()) WriteFile(given_.csv, SweepCsv(sweep_));
    if (!given_.svg.empty()) WriteFile(given_.svg, SweepSvg(sweep_));
    for (const std::string& path : {given_.csv, given_.svg}) {
      if (given_.ctest && !path.empty()) {
        Print(CtestFile(std::filesystem::path(path).filename().native(), path));
      }
    }
  }

  const SweepArguments& given_;
  std::vector<Variant> variants_;
  Sweep sweep_;
  TemporaryPath scratch_ = TemporaryPath::NewDirectory();
  std::set<std::string> warnings_;
};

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
  return [given] {
    if (given->repeats == 0) throw Error("--repeats is 0; it takes 1 or more");
    if (given->parameters.empty()) {
      throw Error("sweep needs a parameter, such as size=8,16,...,4096");
    }
    std::vector<Parameter> parameters;
    parameters.reserve(given->parameters.size());
    for (const std::string& text : given->parameters) parameters.push_back(Parameter::Parse(text));
    return Sweeper(*given, parameters).Run();
  };
}

}  // namespace stagescope
