#include "trace/claim.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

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

std::string TakeSeat(const std::string& directory, const Job& job, bool overwrite,
                     const Filter& filter) {
  constexpr unsigned kTurns = 8;
  const auto id_of = [&](unsigned turn) {
    return job.id.value_or("") + "/" + std::to_string(turn % kTurns);
  };
  // A sibling takes its seat before it removes the old ones, so two listings cannot miss both.
  TraceListing listing = ListOrCreate(directory);
  if (overwrite) std::ranges::move(ListTrace(directory).seats, std::back_inserter(listing.seats));
  const std::vector<Seat>& seats = listing.seats;
  const auto is_there = [&](unsigned turn) {
    return std::ranges::find(seats, RunTag(id_of(turn)), &Seat::run) != seats.end();
  };
  unsigned turn = 0;
  for (unsigned each = 0; each < kTurns; ++each) {
    if (is_there(each) && !is_there(each + 1)) turn = each;
  }
  Seat own{RunTag(id_of(turn)), job.rank, job.rank_count, RunTag(job.seat)};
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
  const auto own = std::ranges::find(listing.seats, run, &Seat::run);
  const bool has_siblings = own != listing.seats.end();
  if (!overwrite) return has_siblings;
  // A run with seats may be this job's next recording, until one of them shows that it is not.
  std::set<std::string_view> in_doubt;
  for (const Seat& seat : listing.seats) {
    if (has_siblings) in_doubt.insert(seat.run);
  }
  for (const Seat& seat : listing.seats) {
    if (has_siblings && (seat.rank_count != own->rank_count || IsOfNoSibling(seat, rank, filter)))
      in_doubt.erase(seat.run);
  }
  const auto is_earlier = [&](std::string_view other) {
    return other != run && !in_doubt.contains(other);
  };
  const auto path = [&](const ProcessName& process, std::string_view suffix) {
    return directory + "/" + process.Stem() + std::string(suffix);
  };
  std::set<std::pair<std::string_view, uint32_t>> busy;
  for (const ProcessName& process : listing.processes) {
    if (!is_earlier(process.run) || !IsHeldByWriter(path(process, kEventsSuffix))) continue;
    if (!has_siblings || process.rank == rank) {
      throw Error("another run is still recording into " + Quoted(directory) +
                  ". Wait for it, or give each run a trace of its own");
    }
    busy.emplace(process.run, process.rank);  // It clears its own files when it gets here.
  }
  for (const ProcessName& process : listing.processes) {
    if (!is_earlier(process.run) || busy.contains({process.run, process.rank})) continue;
    std::error_code ignored;
    std::filesystem::remove_all(directory + "/" + process.run + std::string(kNoiseSuffix), ignored);
    for (const auto suffix : {kEventsSuffix, kDataSuffix, kCommandSuffix})
      Remove(path(process, suffix));
  }
  for (const Seat& seat : listing.seats) {
    if (is_earlier(seat.run) && !busy.contains({seat.run, seat.rank}))
      Remove(directory + "/" + seat.FileName());
  }
  return has_siblings;
}

}  // namespace stagescope
