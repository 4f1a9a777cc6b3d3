#include "trace/claim.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

TraceListing ListOrCreate(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (std::error_code ignored; !std::filesystem::is_directory(directory, ignored)) {
    throw Error("cannot create the trace " + Quoted(directory) + ": " +
                (error ? error.message() : "it is not a directory") + ". Choose another path");
  }
  TraceListing listing = ListTrace(directory);
  if (listing.processes.empty() && listing.seats.empty() && listing.has_other_files) {
    throw Error(Quoted(directory) +
                " holds files and is not a trace. Choose a new or an empty directory");
  }
  return listing;
}

void RefuseOtherRuns(const std::string& directory, const TraceListing& listing,
                     std::string_view run) {
  const auto is_foreign = [&](const ProcessName& process) { return process.run != run; };
  if (std::ranges::any_of(listing.processes, is_foreign)) {
    throw Error("the trace " + Quoted(directory) +
                " exists already. Choose another path, or replace it with --overwrite "
                "(STAGESCOPE_OVERWRITE=1, or overwrite=True in Python)");
  }
}

// No other process of this rank's job takes such a seat.
bool IsOfNoSibling(const Seat& seat, uint32_t rank, const Filter& filter) {
  return seat.rank == rank || !filter.KeepsRank(seat.rank);
}

void Remove(const std::string& path) {
  // A sibling may be clearing the same old trace.
  if (unlink(path.c_str()) != 0 && errno != ENOENT) throw Error(SystemFailure("remove", path));
}

}  // namespace

std::string TakeSeat(const std::string& directory, const Job& job, Round round, bool overwrite,
                     const Filter& filter) {
  constexpr unsigned kTurns = 8;
  // A sibling takes its seat before it removes the old ones, so two listings cannot miss both.
  TraceListing listing = ListOrCreate(directory);
  if (overwrite) std::ranges::move(ListTrace(directory).seats, std::back_inserter(listing.seats));
  const std::vector<Seat>& seats = listing.seats;
  Seat own{.rank = job.rank, .rank_count = job.rank_count, .holder = RunTag(job.seat)};
  for (const Seat& seat : seats) {
    if (seat.rank == own.rank && seat.holder == own.holder)
      own.round = std::max(own.round, seat.round + (round == Round::kNext ? 1 : 0));
  }
  const auto id_of = [&](unsigned turn) {
    return job.id.value_or("") + "/" + std::to_string(own.round) + "/" +
           std::to_string(turn % kTurns);
  };
  const auto is_there = [&](unsigned turn) {
    return std::ranges::find(seats, RunTag(id_of(turn)), &Seat::run) != seats.end();
  };
  unsigned turn = 0;
  for (unsigned each = 0; each < kTurns; ++each) {
    if (is_there(each) && !is_there(each + 1)) turn = each;
  }
  own.run = RunTag(id_of(turn));
  const auto is_earlier = [&](const Seat& seat) {
    return seat.run == own.run && seat != own && IsOfNoSibling(seat, job.rank, filter);
  };
  if (std::ranges::any_of(seats, is_earlier)) own.run = RunTag(id_of(++turn));
  if (!overwrite) RefuseOtherRuns(directory, listing, own.run);
  (void)File::CreateNew(directory + "/" + own.FileName());
  return id_of(turn);
}

bool PrepareTraceDirectory(const std::string& directory, std::string_view run, uint32_t rank,
                           bool overwrite, const Filter& filter) {
  const TraceListing listing = ListOrCreate(directory);
  if (!overwrite) RefuseOtherRuns(directory, listing, run);
  const auto own = std::ranges::find_if(
      listing.seats, [&](const Seat& seat) { return seat.run == run && seat.rank == rank; });
  const bool has_siblings = own != listing.seats.end();
  if (!overwrite) return has_siblings;
  // A run with seats may be a later round of this job, until one of them shows that it is not. Of
  // an earlier round, each rank removes its own files, when it has done with them.
  enum Age : uint8_t { kInDoubt, kEarlierJob, kEarlierRound };
  std::map<std::string_view, Age> ages;
  for (const Seat& seat : listing.seats) {
    if (!has_siblings) break;
    Age& age = ages[seat.run];
    if (seat.rank_count != own->rank_count || IsOfNoSibling(seat, rank, filter))
      age = std::max(age, kEarlierJob);
    if (seat.rank == rank && seat.holder == own->holder) age = kEarlierRound;
  }
  const auto is_to_remove = [&](std::string_view other, uint32_t its_rank) {
    const auto age = ages.find(other);
    return other != run && (age == ages.end() || age->second == kEarlierJob ||
                            (age->second == kEarlierRound && its_rank % own->rank_count == rank));
  };
  const auto path = [&](const ProcessName& process, std::string_view suffix) {
    return directory + "/" + process.Stem() + std::string(suffix);
  };
  for (const ProcessName& process : listing.processes) {
    if (is_to_remove(process.run, process.rank) && IsHeldByWriter(path(process, kEventsSuffix))) {
      throw Error("another run is still recording into " + Quoted(directory) +
                  ". Wait for it, or give each run a trace of its own");
    }
  }
  for (const ProcessName& process : listing.processes) {
    if (!is_to_remove(process.run, process.rank)) continue;
    std::error_code ignored;
    std::filesystem::remove_all(directory + "/" + process.run + std::string(kNoiseSuffix), ignored);
    for (const auto suffix : {kEventsSuffix, kDataSuffix, kCommandSuffix})
      Remove(path(process, suffix));
  }
  for (const Seat& seat : listing.seats) {
    if (is_to_remove(seat.run, seat.rank)) Remove(directory + "/" + seat.FileName());
  }
  return has_siblings;
}

}  // namespace stagescope
