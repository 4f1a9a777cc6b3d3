#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "cli/command.hpp"
#include "cli/debug_support.hpp"
#include "cli/installation.hpp"
#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "device/backend.hpp"
#include "report/style.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecorder = "libstagescope.so.1";
constexpr const char* kAskPython = R"(
import sys
print(sys.executable, "%d.%d.%d" % sys.version_info[:3], sep="\n")
try:
    import stagescope
    print(next(line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "libstagescope.so" in line))
except Exception as error:
    print("" if getattr(error, "name", "") == "stagescope" else repr(error))
)";

// Each returns what it has found, or throws Error for a fault.
std::string Library() {
  const std::string directory = Beside(STAGESCOPE_LIBRARY_DIR);
  for (const char* name : {kRecorder, "libstagescope_live.so", "libstagescope_tools.so"}) {
    RequireInstalled(directory + "/" + name);
  }
  std::string own = directory + "/" + kRecorder;
  const char* search = std::getenv("LD_LIBRARY_PATH");
  for (const std::string_view place : SplitUnescaped(search == nullptr ? "" : search, ':')) {
    const fs::path other = fs::path(place) / kRecorder;
    if (search == nullptr || !fs::exists(other)) continue;
    if (fs::equivalent(other, own)) break;
    throw Error("programs load " + Quoted(other.string()) + " in place of " + Quoted(own) +
                ". Take it off LD_LIBRARY_PATH");
  }
  return own;
}

std::string Python() {
  const auto found = FindProgram("python") ? FindProgram("python") : FindProgram("python3");
  if (!found) return "none is on PATH";
  const Printed answer = Ask({*found, "-c", kAskPython});
  const auto lines = SplitUnescaped(answer.text, '\n');
  if (!answer.succeeded || lines.size() < 2) throw Error(Quoted(*found) + " does not run");
  const std::string python = std::string(lines[0]) + " " + std::string(lines[1]);
  if (lines.size() == 2) return python + ", without the package stagescope";
  if (!lines[2].starts_with('/')) {
    throw Error(python + " cannot import stagescope: " + std::string(lines[2]) +
                ". Install it again with that Python");
  }
  if (std::error_code ignored;
      !fs::equivalent(lines[2], Beside(STAGESCOPE_LIBRARY_DIR) + "/" + kRecorder, ignored)) {
    throw Error(python + " loads another recorder, " + Quoted(lines[2]) +
                ". Use the command that was installed with it");
  }
  return python + ", whose package loads this library";
}

std::string Gdb() {
  const std::string version = RequireDebugger("gdb");
  const Printed loaded = Ask({"gdb", "-nx", "-batch", "-eiex", "set python ignore-environment on",
                              "-x", ExtensionScript(), "-ex", "help stagescope"});
  if (!loaded.succeeded)
    throw Error("gdb cannot load " + Quoted(ExtensionScript()) + ". Install Stagescope again");
  return *FindProgram("gdb") + " " + version + ", with " + ExtensionScript();
}

std::string Ptrace() {
  const Tracing tracing = ProbeTracing();
  if (!tracing.refusal.empty()) throw Error(tracing.refusal);
  return tracing.has_watchpoints ? "allowed, with hardware watchpoints"
                                 : "allowed; without hardware watchpoints, --watch is slow";
}

std::string DevicesOf(Api api) {
  const DeviceListing listing = ListDevicesOf(api);
  const auto names =
      Transformed(listing.devices, [](const auto& each) { return each.limits.device; });
  if (!names.empty()) return Join(names, ", ");
  return listing.why_none.empty() ? "no device" : "no device: " + listing.why_none;
}

int Examine() {
  const Style style = Style::ForOutput();
  Table table("lll");
  int status = kSuccess;
  const auto check = [&](const char* subject, const std::function<std::string()>& find) {
    try {
      table.Add({"ok", subject, Printable(find())});
    } catch (const std::exception& fault) {
      table.Add({style.Bad("FAULT"), subject, Printable(fault.what())});
      status = kFinding;
    }
  };
  check("command",
        [] { return fs::read_symlink("/proc/self/exe").string() + " " STAGESCOPE_VERSION; });
  check("library", Library);
  check("Python", Python);
  check("gdb", Gdb);
  check("ptrace", Ptrace);
  check("CUDA", [] { return DevicesOf(Api::kCuda); });
  check("OpenCL", [] { return DevicesOf(Api::kOpenCl); });
  Print(table.Text());
  return status;
}

}  // namespace

Action DefineDoctor(Command& command) {
  command.Describe("Check the installation: the library, Python, gdb, ptrace and devices",
                   "  stagescope doctor\n\nExit status: 0 all is in order; 1 there is a fault.");
  return Examine;
}

}  // namespace stagescope
