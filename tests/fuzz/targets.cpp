#include "targets.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/diff.hpp"
#include "formats/array_files.hpp"
#include "formats/netcdf_classic.hpp"
#include "formats/open.hpp"
#include "locate/parting.hpp"
#include "report/diff_text.hpp"
#include "report/show_text.hpp"
#include "server/answers.hpp"
#include "server/kept_check.hpp"
#include "trace/memory_trace.hpp"
#include "verdict/stored_numbers.hpp"

namespace stagescope::fuzz {
namespace {

// Separates the files of an input.
constexpr std::string_view kNextFile = "\n--next--\n";
// A file may truly describe more than a fuzzer has time for.
constexpr uint64_t kMostBytes = uint64_t{4} << 20U;

std::string Put(const std::string& name, std::string_view bytes) {
  const auto path = std::filesystem::path("inputs") / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string_view TakeFile(std::string_view& bytes) {
  const std::string_view file = bytes.substr(0, bytes.find(kNextFile));
  bytes.remove_prefix(std::min(bytes.size(), file.size() + kNextFile.size()));
  return file;
}

void Use(const Trace& trace) {
  (void)OverviewText(trace, Style());
  for (const FieldInfo& field : trace.fields()) {
    if (field.bytes() > kMostBytes) return;
  }
  for (CallId call = 0; call < trace.calls().size(); ++call)
    (void)CallDetailText(trace, call, Style());
  Progress progress;
  (void)DiffReport(Diff(trace, trace, {}, progress), Detail::kAll, Style());
  (void)trace.store->Verify(trace, progress);
}

// No mutation would get past the checksums.
std::string Resealed(std::string events) {
  for (size_t at = kPreambleBytes; at + kFrameHeaderBytes <= events.size();) {
    FrameHeader header{};
    std::memcpy(&header, &events[at], sizeof header);
    if (header.length > events.size() - at - kFrameHeaderBytes) break;
    header.guard = header.ExpectedGuard();
    header.checksum = Checksum(events.data() + at + kFrameHeaderBytes, header.length, header.type);
    std::memcpy(&events[at], &header, sizeof header);
    at += kFrameHeaderBytes + header.length;
  }
  return events;
}

void NativeTrace(std::string_view bytes) {
  Put("trace/000000000000-r0-p0.events", Resealed(std::string(TakeFile(bytes))));
  Use(OpenTrace(std::filesystem::path(Put("trace/000000000000-r0-p0.data", bytes)).parent_path()));
}

// A journal or an index of version 0.1 alone, or else the two files of version 2.
void Serialbox(std::string_view bytes) {
  const std::string_view first = TakeFile(bytes);
  std::string directory = bytes.empty() ? "old" : "current";
  std::string index = bytes.empty() ? "p.json" : "MetaData-p.json";
  if (first.starts_with('[')) std::tie(directory, index) = std::pair("journal", "Journal-p.jsonl");
  Put(directory + "/p_u.dat", std::string(512, '\1'));
  Put(directory + "/ArchiveMetaData-p.json", bytes);
  Use(OpenTrace(Put(directory + "/" + index, first)));
}

void ArrayFile(std::string_view bytes,
               const std::function<std::optional<VariableFile>(const std::string&)>& read) {
  const std::string path = Put("arrays", bytes);
  if (auto file = read(path)) Use(TraceOfVariables(path, std::move(*file)));
}

void ClassicNetcdf(std::string_view bytes) { (void)ClassicLayout(Put("arrays", bytes)); }

void Selectors(std::string_view bytes) {
  const std::string text(bytes.substr(std::min<size_t>(bytes.size(), 1)));
  const unsigned kind = NumberAt<uint8_t>(bytes, 0) % 4U;
  if (kind == 0) {
    const std::string printed = CallSelector::Parse(text).Text();
    if (CallSelector::Parse(printed).Text() != printed) std::abort();
  }
  if (kind == 1) (void)Filter({text, text, "", ""}).Misses({"a/b", text}, {"u", text});
  if (kind == 2) (void)Filter({"", "", text, text}).KeepsNumber(7);
  for (const SliceSpec& slice : kind == 3 ? ParseSlices(text) : std::vector<SliceSpec>()) {
    const auto [start, count, step, is_range] = slice.Within(10);
    if (count > 0 && (start < 0 || start >= 10 || count > 10)) std::abort();
  }
}

// The layout, a line break, and the file.
void RawFile(std::string_view bytes) {
  const std::string layout(bytes.substr(0, bytes.find('\n')));
  bytes.remove_prefix(std::min(bytes.size(), layout.size() + 1));
  ArrayFile(bytes, [&](const std::string& path) { return ReadRaw(path, layout); });
}

void Statements(std::string_view bytes) {
  const History history(StatementLog::Read(Put("statements", bytes)), std::identity(),
                        History::Reach::kRun);
  const OddNumber last{history.assignments.empty() ? 0 : history.assignments.back().value};
  (void)FindParting(History({}, std::identity(), History::Reach::kRun), history, {last, last},
                    1e-16);
  for (uint32_t i = 0; i < history.assignments.size(); ++i) {
    for (const uint32_t source : history.SourcesOf(i)) (void)history.NameOf(source).size();
  }
}

void CheckDirectory(std::string_view bytes) {
  (void)KeptCheck::Read(
      std::filesystem::path(Put("check/stagescope-check.json", bytes)).parent_path());
}

struct TwoRuns {
  std::array<std::array<double, 24>, 2> cells{};
  std::array<MemoryTrace, 2> sides;
  std::optional<DiffResult> diff;
  std::optional<Scene> scene;

  TwoRuns() {
    for (const size_t side : {0U, 1U}) {
      cells[side].fill(1);
      cells[side][7] = side == 0 ? 2 : NAN;
      for (uint64_t number = 0; number < 3; ++number) {
        const CallId call = sides[side].AddCall("s", {.number = number}, {});
        sides[side].AddCapture({.call = call},
                               {.name = "u", .shape = {2, 3, 4}, .strides = {96, 32, 8}},
                               reinterpret_cast<const std::byte*>(cells[side].data()));
      }
    }
    Progress progress;
    scene.emplace(&sides[0].trace(), sides[1].trace(),
                  &diff.emplace(Diff(sides[0].trace(), sides[1].trace(), {}, progress)),
                  Scene::Setting());
  }
};

void MappingFile(std::string_view bytes) {
  static TwoRuns runs;
  Progress progress;
  (void)Diff(runs.sides[0].trace(), runs.sides[1].trace(),
             {.mapping = ParseMapping(std::string(bytes), "m.toml")}, progress);
}

// "route&key=value&key=value"
void ViewerRequest(std::string_view bytes) {
  static const TwoRuns runs;
  const auto words = SplitUnescaped(bytes, '&');
  Query::Items items;
  for (const std::string_view word : words)
    items.emplace(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  (void)Answer(*runs.scene, words.empty() ? "" : words.front(), Query(items));
}

}  // namespace

void Run(std::string_view target, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view)> targets = {
      {"trace", NativeTrace},
      {"serialbox", Serialbox},
      {"npy",
       [](std::string_view all) { ArrayFile(all, [](auto& path) { return ReadNpy(path); }); }},
      {"npz",
       [](std::string_view all) { ArrayFile(all, [](auto& path) { return ReadNpz(path); }); }},
      {"safetensors", [](std::string_view all) { ArrayFile(all, ReadSafetensors); }},
      {"shards", [](std::string_view all) { ArrayFile(all, ReadShards); }},
      {"table", [](std::string_view all) { ArrayFile(all, ReadTextTable); }},
      {"netcdf", ClassicNetcdf},
      {"printed",
       [](std::string_view all) {
         const std::string first(TakeFile(all));
         (void)CompareTexts({first, std::string(all), {first, std::string(all)}}, {}, true);
         const std::string data = ReadWithoutMarkers(Put("records", first));
         (void)FirstOtherWord({data, {data.rbegin(), data.rend()}, {std::string(all)}}, {});
       }},
      {"raw", RawFile},
      {"statements", Statements},
      {"check", CheckDirectory},
      {"mapping", MappingFile},
      {"selectors", Selectors},
      {"viewer", ViewerRequest}};
  try {
    targets.at(target)(bytes);
  } catch (const Error&) {
    return;  // A refusal is right; any other exception is a bug.
  }
}

}  // namespace stagescope::fuzz
