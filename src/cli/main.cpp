#include <CLI/CLI.hpp>
#include <csignal>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/completion.hpp"
#include "cli/launch.hpp"
#include "cli/terminal.hpp"
#include "report/diff_json.hpp"

namespace stagescope {

void Command::Describe(const std::string& summary, const std::string& examples) {
  app_.description(summary);
  app_.footer("Examples:\n" + examples);
}

void Command::Argument(const std::string& name, std::string& value, const std::string& help,
                       bool required) {
  app_.add_option(name, value, help)->required(required)->type_name("");
}

void Command::Arguments(const std::string& name, std::vector<std::string>& values,
                        const std::string& help) {
  app_.prefix_command();
  app_.footer(name + ": " + help + "\n\n" + app_.get_footer());
  app_.callback([&values, &app = app_, rest = after_dashes_] {
    values = app.remaining();
    if (!values.empty() && !rest.empty()) values.emplace_back("--");
    values.insert(values.end(), rest.begin(), rest.end());
  });
}

void Command::Switch(const std::string& flag, bool& value, const std::string& help) {
  app_.add_flag(flag, value, help);
}

void Command::Option(const std::string& flag, const std::string& placeholder,
                     const std::string& help, const std::function<void(const std::string&)>& take,
                     bool repeatable) {
  const auto take_each = [take](const std::vector<std::string>& values) {
    std::ranges::for_each(values, take);
    return true;
  };
  app_.add_option(flag, take_each, help)
      ->type_name(placeholder)
      ->multi_option_policy(repeatable ? CLI::MultiOptionPolicy::TakeAll
                                       : CLI::MultiOptionPolicy::Throw);
}

void Command::List(const std::string& flag, const std::string& placeholder,
                   std::vector<std::string>& values, const std::string& help) {
  app_.add_option(flag, values, help)->type_name(placeholder);
}

void Command::Path(const std::string& flag, const std::string& placeholder, std::string& value,
                   const std::string& help) {
  Option(flag, placeholder, help, [flag, &value](const std::string& text) {
    if (text.empty()) throw Error(flag + " is empty; give it a value, or leave it out");
    value = text;
  });
}

void Command::Count(const std::string& flag, uint64_t& value, const std::string& help) {
  Option(flag, "N", help, [flag, &value](const std::string& text) {
    const auto number = ParseNumber<uint64_t>(text);
    if (!number) throw Error(flag + " is " + Quoted(text) + "; it takes a whole number, such as 5");
    value = *number;
  });
}

void Command::RecordOption(const OptionSpec& spec, Options& options) {
  const std::string name(spec.name);
  const std::string help(spec.help);
  if (spec.value.empty()) {
    app_.add_flag_callback("--" + name, [name, &options] { options[name] = "1"; }, help);
    return;
  }
  const auto take = [name, &options](const std::string& text) {
    if (text.empty()) throw Error("--" + name + " is empty; give it a value, or leave it out");
    options[name] += (options[name].empty() ? "" : ",") + text;
  };
  Option("--" + name, std::string(spec.value), help, take, spec.is_list);
}

void Command::FilterOptions(Options& options) {
  for (const char* name : {"stage", "field", "rank", "calls"}) {
    RecordOption(RecordOptionNamed(name), options);
  }
}

int WithJsonErrors(bool json, const std::function<int()>& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (json) Print(ErrorJson(error.what()));
    throw;
  }
}

namespace {

struct CommandEntry {
  const char* group;
  const char* name;
  Action (*define)(Command&);
};

constexpr const char* kFirstSteps = "Start here: find the wrong line of a port";
constexpr const char* kRecording = "Record a run, then ask about it";
constexpr const char* kRepeating = "Run a program many times";
constexpr const char* kInspecting = "Look inside a trace";
constexpr const char* kSettingUp = "Set up";
constexpr std::array kCommands = {CommandEntry{kFirstSteps, "wrap", DefineWrap},
                                  CommandEntry{kFirstSteps, "check", DefineCheck},
                                  CommandEntry{kFirstSteps, "view", DefineView},
                                  CommandEntry{kFirstSteps, "debug", DefineDebug},
                                  CommandEntry{kRecording, "run", DefineRun},
                                  CommandEntry{kRecording, "diff", DefineDiff},
                                  CommandEntry{kRecording, "nan", DefineNan},
                                  CommandEntry{kRecording, "profile", DefineProfile},
                                  CommandEntry{kRepeating, "baseline", DefineBaseline},
                                  CommandEntry{kRepeating, "sweep", DefineSweep},
                                  CommandEntry{kInspecting, "show", DefineShow},
                                  CommandEntry{kInspecting, "lineage", DefineLineage},
                                  CommandEntry{kInspecting, "shell", DefineShell},
                                  CommandEntry{kInspecting, "verify", DefineVerify},
                                  CommandEntry{kInspecting, "convert", DefineConvert},
                                  CommandEntry{kSettingUp, "doctor", DefineDoctor},
                                  CommandEntry{kSettingUp, "config", DefineConfig},
                                  CommandEntry{kSettingUp, "devices", DefineDevices},
                                  CommandEntry{kSettingUp, "completion", DefineCompletion}};

FlagsByCommand FlagsOf(const CLI::App& app) {
  FlagsByCommand flags;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    std::vector<std::string>& own = flags[command->get_name()];
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_snames()) own.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) own.push_back("--" + name);
    }
  }
  return flags;
}

int Main(int argc, char** argv) {
  CLI::App app("Stagescope: find the stage of a numerical program that goes wrong, or is slow.",
               "stagescope");
  app.set_version_flag("--version", "stagescope " STAGESCOPE_VERSION);
  app.require_subcommand(0, 1);
  // A program's own words never reach CLI11, which would take some of them for its own.
  std::vector<std::string> after_dashes;
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "_field") return PrintLiveField();
  if (first == "run" || first == "sweep" || first == "debug" || first == "wrap") {
    char** dashes = std::find(argv, argv + argc, std::string_view("--"));
    if (dashes != argv + argc) after_dashes.assign(dashes + 1, argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  std::map<std::string, Action> actions;
  std::vector<std::string> names;
  for (const auto& [group, name, define] : kCommands) {
    Command command(*app.add_subcommand(name)->group(group), after_dashes);
    actions[name] = define(command);
    names.emplace_back(name);
  }
  // Only now, or each command would inherit it.
  app.footer(
      "For two programs without marks:\n"
      "  make FC='stagescope wrap -- gfortran' CXX='stagescope wrap -- g++'\n"
      "  stagescope check --reference ./reference --port ./port --locate\n\n"
      "`stagescope COMMAND --help` has each command's options.");
  if (first == "_complete") {
    Print(Completions(FlagsOf(app), std::vector<std::string>(argv + 2, argv + argc)));
    return kSuccess;
  }
  if (argc > 1 && argv[1][0] != '-' && !actions.contains(argv[1])) {
    throw Error("there is no command " + Quoted(argv[1]) + "; " + DescribeNearest(argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw Error(Printable(error.what()) + ". See --help");
  }
  if (!app.get_subcommands().empty()) {
    return actions.at(app.get_subcommands().front()->get_name())();
  }
  Print(app.help());
  return kUnusable;
}

}  // namespace
}  // namespace stagescope

int main(int argc, char** argv) {
  try {
    return stagescope::Main(argc, argv);
  } catch (const stagescope::Interruption& interruption) {
    (void)std::raise(interruption.signal);
  } catch (const std::bad_alloc&) {
    stagescope::Warn("out of memory");
  } catch (const stagescope::Error& error) {
    stagescope::Warn(error.what());
  } catch (const std::exception& error) {
    stagescope::Warn(stagescope::Printable(error.what()));
  }
  return stagescope::kUnusable;
}
