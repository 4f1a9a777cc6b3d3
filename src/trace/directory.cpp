#include "trace/directory.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>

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

std::optional<Seat> Seat::Parse(std::string_view file_name) {
  const auto parts = SplitUnescaped(file_name, '-');
  const size_t of = parts.size() == 4 ? parts[1].find("of", 1) : std::string_view::npos;
  if (of == std::string_view::npos || parts[0].size() != kTagDigits) return std::nullopt;
  Seat seat{std::string(parts[0]), ParseNumber<uint32_t>(parts[1].substr(1, of - 1)).value_or(0),
            ParseNumber<uint32_t>(parts[1].substr(of + 2)).value_or(0), std::string(parts[2]),
            ParseNumber<uint32_t>(parts[3].substr(0, parts[3].find('.'))).value_or(0)};
  return seat.rank < seat.rank_count && seat.FileName() == file_name
             ? std::optional(std::move(seat))
             : std::nullopt;
}

std::string Seat::FileName() const {
  return run + "-r" + std::to_string(rank) + "of" + std::to_string(rank_count) + "-" + holder +
         "-" + std::to_string(round) + ".seat";
}

std::string RunTag(std::string_view run_id) {
  return HashBytes(run_id.data(), run_id.size()).Hex().substr(0, kTagDigits);
}

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string NewRunId() {
  static std::atomic<unsigned> made = 0;
  return HostName() + ":" + std::to_string(getpid()) + ":" +
         std::to_string(std::chrono::system_clock::now().time_since_epoch().count()) + ":" +
         std::to_string(made++);
}

TraceListing ListTrace(const std::string& directory, std::optional<uint32_t> only_rank) {
  TraceListing listing;
  // Every rank lists the files of all, and std::filesystem takes several times as long.
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(directory.c_str()), closedir);
  if (!entries) throw Error(SystemFailure("list", directory));
  const std::string wanted = only_rank ? "-r" + std::to_string(*only_rank) + "-" : "";
  while (const dirent* entry = readdir(entries.get())) {
    const std::string_view file = entry->d_name;
    if (file == "." || file == ".." || file.find(wanted) == std::string_view::npos) continue;
    const std::string_view suffix = file.substr(std::min(file.rfind('.'), file.size()));
    const bool is_ours =
        suffix == kEventsSuffix || suffix == kDataSuffix || suffix == kCommandSuffix;
    if (auto name = is_ours ? ProcessName::Parse(file.substr(0, file.size() - suffix.size()))
                            : std::nullopt) {
      listing.processes.push_back(std::move(*name));
    } else if (auto seat = Seat::Parse(file)) {
      listing.seats.push_back(std::move(*seat));
    } else {
      listing.has_other_files = true;
    }
  }
  auto& processes = listing.processes;
  std::ranges::sort(processes);
  processes.erase(std::unique(processes.begin(), processes.end()), processes.end());
  return listing;
}

std::string NoiseDirectoryOf(const std::string& trace) {
  const std::vector<ProcessName> processes = ListTrace(trace).processes;
  return trace + "/" + (processes.empty() ? "" : processes.front().run) + std::string(kNoiseSuffix);
}

}  // namespace stagescope
