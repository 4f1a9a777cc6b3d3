#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The files of a trace directory.
namespace stagescope {

inline constexpr std::string_view kEventsSuffix = ".events";
inline constexpr std::string_view kDataSuffix = ".data";
// Arguments may be secret, so they stay in a file that is never passed on, and that only its owner
// can read. Each ends with a null.
inline constexpr std::string_view kCommandSuffix = ".command";
// After the tag of a baseline's run: the directory inside it that holds its noise.
inline constexpr std::string_view kNoiseSuffix = ".noise";

// Names a process's two files: "<run>-r<rank>-p<ordinal>", the ordinal being "0", or "0.2" for the
// second fork of process 0. The run is in the name so that siblings know each other's files at
// once.
struct ProcessName {
  std::string run;
  uint32_t rank = 0;
  std::vector<uint32_t> ordinal;

  static std::optional<ProcessName> Parse(std::string_view stem);
  [[nodiscard]] std::string OrdinalText() const;
  [[nodiscard]] std::string Stem() const;
  auto operator<=>(const ProcessName&) const = default;
};

// An empty file, "<run>-r<rank>of<count>-<holder>-<round>.seat", by which a rank tells its own job
// from an earlier one where only the launcher says which processes belong together.
struct Seat {
  std::string run;
  uint32_t rank = 0;
  uint32_t rank_count = 0;
  std::string holder;
  uint32_t round = 0;  // The holder's earlier recordings into this directory.

  static std::optional<Seat> Parse(std::string_view file_name);
  [[nodiscard]] std::string FileName() const;
  bool operator==(const Seat&) const = default;
};

// The 12 hexadecimal digits that stand for a run id in file names.
std::string RunTag(std::string_view run_id);
// An id that no other run has.
std::string NewRunId();
std::string HostName();

struct TraceListing {
  std::vector<ProcessName> processes;  // Sorted; each has at least one of its two files.
  std::vector<Seat> seats;
  bool has_other_files = false;
};
TraceListing ListTrace(const std::string& directory, std::optional<uint32_t> only_rank = {});
// Where a trace keeps its noise, if it is a baseline.
std::string NoiseDirectoryOf(const std::string& trace);

}  // namespace stagescope
