#include "cli/program_io.hpp"

#include <deque>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

// The whole lines at its start and at its end.
std::string PrintoutIn(const std::string& path) {
  // By lines and not by bytes, so that two formats are cut at the same place.
  constexpr size_t kLinesAtEachEnd = 20'000;
  constexpr size_t kLongestLine = 1000;
  std::ifstream log(path);
  std::deque<std::string> lines;
  std::string text;
  size_t count = 0;
  for (std::string line; std::getline(log, line);) {
    if (line.size() > kLongestLine || line.starts_with("stagescope: ")) continue;
    if (++count <= kLinesAtEachEnd) text += line + "\n";
    if (count > kLinesAtEachEnd) lines.push_back(line);
    if (lines.size() > kLinesAtEachEnd) lines.pop_front();
  }
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

// Not a library's hidden cache, nor what a command compiles before it runs that.
bool MayHoldResults(const fs::path& path) {
  const auto is_hidden = [](const fs::path& part) {
    return part != ".." && part.native().starts_with('.');
  };
  return std::ranges::none_of(fs::proximate(path), is_hidden) &&
         File::OpenForReading(path).ReadText(0, 4) != "\177ELF";
}

using PathSet = std::map<std::string, std::string>;  // By NaturalKey.

PathSet PathsOf(const RunIo& run) {
  PathSet paths;
  for (const auto& [path, copy] : run.files) paths[NaturalKey(path)] = path;
  return paths;
}

// Takes the pairs out of both: by path, by name, by ending, and at last in order. Files that are
// alike in that pair only if they are equally many.
std::vector<std::array<std::string, 2>> TakePairs(std::array<PathSet, 2>& sides) {
  using Key = fs::path (*)(const fs::path&);
  constexpr std::array<Key, 4> kKeys = {[](const fs::path& path) { return path; },
                                        [](const fs::path& path) { return path.filename(); },
                                        [](const fs::path& path) { return path.extension(); },
                                        [](const fs::path&) { return fs::path(); }};
  std::vector<std::array<std::string, 2>> pairs;
  for (const Key key : kKeys) {
    std::map<fs::path, std::array<std::vector<std::string>, 2>> groups;
    for (size_t side = 0; side < 2; ++side) {
      for (const auto& [order, path] : sides[side]) groups[key(path)][side].push_back(path);
    }
    for (const auto& [name, group] : groups) {
      for (size_t i = 0; group[0].size() == group[1].size() && i < group[0].size(); ++i) {
        pairs.push_back({group[0][i], group[1][i]});
        for (size_t side = 0; side < 2; ++side) sides[side].erase(NaturalKey(group[side][i]));
      }
    }
  }
  return pairs;
}

IoDifference Named(IoDifference difference, const std::string& reference, const std::string& port) {
  difference.gap.name = "the reference's " + Quoted(fs::proximate(reference).native()) +
                        " and the port's " + Quoted(fs::proximate(port).native());
  return difference;
}

}  // namespace

std::string ProgramIo::NewPath() { return scratch_.path() + "/" + std::to_string(paths_++); }

void ProgramIo::Keep(const std::string& run, const std::string& log,
                     const std::vector<std::string>& files) {
  RunIo& kept = runs_[run] = {PrintoutIn(log)};
  for (const std::string& path : files) {
    if (!MayHoldResults(path)) continue;
    std::error_code failure;
    kept.files[path] = NewPath();
    if (!fs::copy_file(path, kept.files[path], failure) && !fs::is_empty(path))
      throw Error("cannot copy " + Quoted(path) + " to compare it: " + failure.message());
  }
}

ProgramIo::Outcome ProgramIo::Compare(const std::string& run, const Allowance& allowance) const {
  const RunIo& reference = runs_.at("reference");
  const RunIo& port = runs_.at(run);
  Versions printed{reference.printed, port.printed};
  for (const RunIo& twin : twins_) printed.twins.push_back(twin.printed);
  const TextComparison texts = CompareTexts(printed, allowance, false);
  if (texts.reference) {
    return {{{{.kind = Gap::Kind::kPrintsOther,
               .name = texts.reference->shown,
               .detail = texts.is_paired ? texts.port->shown : ""},
              OddNumbersOf(texts)}}};
  }
  Outcome outcome;
  if (texts.compared > 0) outcome.agreeing.push_back(Counted(texts.compared, "printed number"));

  std::array unpaired = {PathsOf(reference), PathsOf(port)};
  for (const auto& [theirs, own] : TakePairs(unpaired)) {
    Versions copies{reference.files.at(theirs), port.files.at(own)};
    for (const RunIo& twin : twins_) {
      if (twin.files.contains(theirs)) copies.twins.push_back(twin.files.at(theirs));
    }
    const std::optional<IoDifference> difference = DifferenceOfFiles(copies, allowance);
    if (difference && difference->gap.kind == Gap::Kind::kWritesOther)
      return {Named(*difference, theirs, own)};
    if (difference && !outcome.first) outcome.first = Named(*difference, theirs, own);
    if (!IsLog(copies.reference) && !IsLog(copies.port))
      outcome.agreeing.push_back(fs::proximate(own));
  }
  // What only one program writes has nothing to be held against.
  std::erase_if(unpaired[0], [&](const auto& at) { return IsLog(reference.files.at(at.second)); });
  std::erase_if(unpaired[1], [&](const auto& at) { return IsLog(port.files.at(at.second)); });
  if (!outcome.first && !unpaired[0].empty() && !unpaired[1].empty()) {
    outcome.first = Named({{.kind = Gap::Kind::kWritesUnlike,
                            .detail = "each program writes another number of files"}},
                          unpaired[0].begin()->second, unpaired[1].begin()->second);
  }
  return outcome;
}

}  // namespace stagescope
