#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "server/http.hpp"
#include "server/kept_check.hpp"

namespace stagescope {
namespace {

struct ViewArguments {
  std::string first;
  std::string second;
  std::vector<std::string> noise;
  std::string host = "127.0.0.1";
  uint64_t port = 0;
  bool no_open = false;
  Options expected;
  VerdictOptions verdict;
};

void Announce(const ViewArguments& given, const std::string& address) {
  Print(address + "\n");
  const bool has_screen =
      std::getenv("DISPLAY") != nullptr || std::getenv("WAYLAND_DISPLAY") != nullptr;
  if (std::getenv("SSH_CONNECTION") != nullptr) {
    const size_t colon = address.rfind(':');
    const std::string port = address.substr(colon + 1, address.find('/', colon) - colon - 1);
    Warn("to reach it from your machine: ssh -L " + port + ":localhost:" + port + " THIS_HOST");
  } else if (has_screen && !given.no_open && isatty(STDOUT_FILENO) != 0) {
    std::thread([address] { Ask({"xdg-open", address}); }).detach();
  }
  Warn("press Ctrl-C to end the viewer");
}

int View(const ViewArguments& given) {
  if (given.port > UINT16_MAX) throw Error("--port is over 65535");
  for (const std::string& trace : {given.first, given.second}) {
    if (trace.empty() || std::filesystem::exists(trace.substr(0, trace.rfind(':'))) ||
        std::filesystem::exists(trace))
      continue;
    throw Error("there is no trace " + Quoted(trace));
  }
  Workspace::Given inputs{given.second.empty() ? "" : given.first,
                          given.second.empty() ? given.first : given.second, given.noise,
                          given.verdict.ForDiff().given};
  if (const auto kept = given.second.empty() ? KeptCheck::Read(given.first) : std::nullopt) {
    inputs.reference = kept->reference;
    inputs.run = kept->port;
    inputs.check = given.first;
  }
  inputs.options.insert(given.expected.begin(), given.expected.end());
  // Never destroyed: its threads may be at work until the end.
  auto* workspace = new Workspace(std::move(inputs));
  (void)std::signal(SIGPIPE, SIG_IGN);
  Serve(*workspace, given.host, static_cast<int>(given.port),
        [&](const std::string& address) { Announce(given, address); });
  return kSuccess;
}

}  // namespace

Action DefineView(Command& command) {
  const auto given = std::make_shared<ViewArguments>();
  command.Describe("Look at a trace, or at how two differ, in a browser",
                   "  stagescope view stagescope-check/1\n  stagescope view cpu.trace gpu.trace\n  "
                   "stagescope view run.trace --port 8000");
  command.Argument("REF", given->first,
                   "The trusted trace; or, alone, any trace or the directory of a check");
  command.Argument("RUN", given->second, "The one to judge", false);
  command.List("--noise", "TRACE", given->noise,
               "Runs made with --jitter, whose spread is the noise");
  given->verdict.DeclareComparison(command);
  command.RecordOption(RecordOptionNamed("expect"), given->expected);
  command.Count("--port", given->port, "By default, any that is free");
  command.Path("--host", "ADDRESS", given->host,
               "To listen on; by default only this machine can connect");
  command.Switch("--no-open", given->no_open, "Only print the address");
  return [given] { return View(*given); };
}

}  // namespace stagescope
