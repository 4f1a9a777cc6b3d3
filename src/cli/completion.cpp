#include "cli/completion.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace stagescope {
namespace {

// Each script asks `stagescope _complete`, so that a saved one never goes out of date.
constexpr std::string_view kBashScript = R"script(_stagescope() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" _complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _stagescope stagescope
)script";
constexpr std::string_view kZshScript = R"script(_stagescope() {
  local -a found
  found=(${(f)"$(${~words[1]} _complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _stagescope stagescope
)script";
constexpr std::string_view kFishScript = R"script(function __stagescope_complete
    set -l current (commandline -ct)
    stagescope _complete (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c stagescope -f -n 'count (__stagescope_complete) >/dev/null' -a '(__stagescope_complete)'
)script";

std::vector<std::string> ChoicesAfter(const std::string& word) {
  if (word == "--level") return {"off", "time", "summary", "full"};
  if (word == "--stop-on") return {"nan", "inf", "nan,inf"};
  if (word == "--on-failure") return {"abort", "throw", "continue"};
  if (word == "--by") return {"rank", "thread"};
  if (word == "completion") return {"bash", "fish", "zsh"};
  return {};
}

std::vector<std::string> ChoicesAtEnd(const FlagsByCommand& flags,
                                      std::span<const std::string> words) {
  const bool is_flag = words.back().starts_with('-');
  const auto before = words.first(words.size() - 1);
  if (before.empty()) {
    if (is_flag) return {"--help", "--version"};
    return Transformed(flags, &FlagsByCommand::value_type::first);
  }
  const auto command = flags.find(before.front());
  if (command == flags.end() || std::ranges::count(before, "--") > 0) return {};
  return is_flag ? command->second : ChoicesAfter(before.back());
}

}  // namespace

std::string Completions(const FlagsByCommand& flags, std::span<const std::string> words) {
  std::string lines;
  if (words.empty()) return lines;
  for (const std::string& choice : ChoicesAtEnd(flags, words)) {
    if (choice.starts_with(words.back())) lines += choice + "\n";
  }
  return lines;
}

Action DefineCompletion(Command& command) {
  const auto shell = std::make_shared<std::string>();
  command.Describe("Print the script with which a shell completes commands and flags",
                   "  eval \"$(stagescope completion bash)\"    # in ~/.bashrc\n"
                   "  eval \"$(stagescope completion zsh)\"     # in ~/.zshrc, after compinit\n"
                   "  stagescope completion fish | source     # in config.fish");
  command.Argument("SHELL", *shell, "bash, zsh or fish");
  return [shell] {
    const std::map<std::string, std::string_view> scripts = {
        {"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}};
    if (!scripts.contains(*shell)) {
      throw Error("there is no completion for " + Quoted(*shell) + "; name bash, zsh or fish");
    }
    Print(scripts.at(*shell));
    return kSuccess;
  };
}

}  // namespace stagescope
