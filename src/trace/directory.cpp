#include "trace/directory.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "trace/hash.hpp"

namespace stagescope {
namespace {

constexpr size_t kTagDigits = 12;

}  // namespace

std::optional<ProcessName> ProcessName::Parse(std::string_view stem) {
  const auto parts = SplitUnescaped(stem, '-');
  if (parts.size() != 3 || parts[0].size() != kTagDigits ||
      parts[0].find_first_not_of("0123456789abcdef") != std::string_view::npos ||
      parts[1].empty() || parts[2].empty()) {
    return std::nullopt;
  }
  ProcessName name;
  name.run = parts[0];
  name.rank = ParseNumber<uint32_t>(parts[1].substr(1)).value_or(0);
  for (const std::string_view number : SplitUnescaped(parts[2].substr(1), '.')) {
    name.ordinal.push_back(ParseNumber<uint32_t>(number).value_or(0));
  }
  if (name.Stem() != stem) return std::nullopt;
  return name;
}

std::string ProcessName::OrdinalText() const {
  std::vector<std::string> numbers;
  numbers.reserve(ordinal.size());
  for (const uint32_t number : ordinal) numbers.push_back(std::to_string(number));
  return Join(numbers, ".");
}

std::string ProcessName::Stem() const {
  return run + "-r" + std::to_string(rank) + "-p" + OrdinalText();
}

std::string RunTag(std::string_view run_id) {
  return HashBytes(run_id.data(), run_id.size()).Hex().substr(0, kTagDigits);
}

std::string NewRunId() {
  static std::atomic<unsigned> made = 0;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(host.data()) + ":" + std::to_string(getpid()) + ":" +
         std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) + ":" +
         std::to_string(made++);
}

TraceListing ListTrace(const std::string& directory) {
  TraceListing listing;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::string suffix = entry.path().extension();
    const auto name = ProcessName::Parse(entry.path().stem().native());
    if (name && (suffix == kEventsSuffix || suffix == kDataSuffix || suffix == kCommandSuffix)) {
      listing.processes.push_back(*name);
    } else {
      listing.has_other_files = true;
    }
  }
  if (error) throw Error("cannot list " + Quoted(directory) + ": " + error.message());
  auto& processes = listing.processes;
  std::ranges::sort(processes);
  processes.erase(std::unique(processes.begin(), processes.end()), processes.end());
  return listing;
}

std::string NoiseDirectoryOf(const std::string& trace) {
  const std::vector<ProcessName> processes = ListTrace(trace).processes;
  return trace + "/" + (processes.empty() ? "" : processes.front().run) + std::string(kNoiseSuffix);
}

void PrepareTraceDirectory(const std::string& directory, std::string_view run, bool overwrite) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (std::error_code ignored; !std::filesystem::is_directory(directory, ignored)) {
    throw Error("cannot create the trace " + Quoted(directory) + ": " +
                (error ? error.message() : "it is not a directory") + ". Choose another path");
  }
  const TraceListing listing = ListTrace(directory);
  if (listing.processes.empty() && listing.has_other_files) {
    throw Error(Quoted(directory) +
                " holds files and is not a trace. Choose a new or an empty directory");
  }
  for (const ProcessName& process : listing.processes) {
    if (process.run == run) continue;
    if (!overwrite) {
      throw Error("the trace " + Quoted(directory) +
                  " exists already. Choose another path, or replace it with --overwrite "
                  "(STAGESCOPE_OVERWRITE=1, or overwrite=True in Python)");
    }
    std::filesystem::remove_all(directory + "/" + process.run + std::string(kNoiseSuffix), error);
    for (const std::string_view suffix : {kEventsSuffix, kDataSuffix, kCommandSuffix}) {
      const std::string path = directory + "/" + process.Stem() + std::string(suffix);
      // A sibling may be clearing the same old trace.
      if (unlink(path.c_str()) != 0 && errno != ENOENT) throw Error(SystemFailure("remove", path));
    }
  }
}

}  // namespace stagescope
