#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "formats/array_files.hpp"

namespace stagescope {
namespace {

struct RawLayout {
  FieldInfo field;
  bool is_big_endian = false;
  bool is_stream = false;
  bool has_no_integers = false;
  uint64_t offset = 0;
};

struct ByteRun {
  uint64_t start = 0;
  uint64_t bytes = 0;
};

// The Fortran records with which a file starts, each between two markers that hold its length.
struct RecordChain {
  std::vector<ByteRun> records;
  uint64_t end = 0;  // Of the last one, or 0 if all are empty, as in any run of zeros.
  bool has_subrecords = false;
};

std::optional<RawLayout> ParseLayout(std::string_view text) {
  constexpr std::array kFlags = {"", "column-major", "big-endian", "stream", "no-integers"};
  const size_t open = text.find('[');
  const size_t close = text.find(']', open);
  const auto type = TypeNamed(text.substr(0, open), [](auto each) { return Traits(each).name; });
  if (close == std::string_view::npos || !type) return std::nullopt;
  RawLayout layout{.field = {.type = *type}};
  for (const std::string_view word : SplitUnescaped(text.substr(open + 1, close - open - 1), ',')) {
    const auto extent = ParseNumber<int64_t>(Trimmed(word));
    if (!extent || *extent < -1) return std::nullopt;
    layout.field.shape.push_back(*extent);
  }
  for (std::string_view word : SplitUnescaped(text.substr(close + 1), ',')) {
    word = Trimmed(word);
    const auto offset =
        word.starts_with("offset=") ? ParseNumber<uint64_t>(word.substr(7)) : std::nullopt;
    if (offset) layout.offset = *offset;
    if (word == "column-major") layout.field.order = Order::kColumnMajor;
    layout.is_big_endian |= word == "big-endian";
    layout.is_stream |= word == "stream";
    layout.has_no_integers |= word == "no-integers";
    if (!offset && std::ranges::count(kFlags, word) == 0) return std::nullopt;
  }
  return layout;
}

int64_t IntegerAt(const File& file, uint64_t offset, size_t width, bool is_big_endian) {
  std::string bytes = file.ReadText(offset, width);
  if (is_big_endian) std::ranges::reverse(bytes);
  return width == 4 ? NumberAt<int32_t>(bytes, 0) : NumberAt<int64_t>(bytes, 0);
}

RecordChain FollowMarkers(const File& file, bool is_big_endian, size_t width) {
  constexpr size_t kMostRecords = 1'000'000;
  constexpr size_t kMostEmptyAtStart = 16;
  const auto marker_at = [&](uint64_t at) { return IntegerAt(file, at, width, is_big_endian); };
  const auto length = [](int64_t n) {
    return static_cast<uint64_t>(std::abs(std::max(n, -INT64_MAX)));
  };
  RecordChain chain;
  for (uint64_t at = 0, size = file.Size(); size - at >= 2 * width;) {
    const int64_t marker = marker_at(at);
    const ByteRun record{at + width, length(marker)};
    if (chain.records.size() >= (chain.end > 0 ? kMostRecords : kMostEmptyAtStart) ||
        record.bytes > size - at - (2 * width) ||
        record.bytes != length(marker_at(record.start + record.bytes)))
      break;
    chain.records.push_back(record);
    chain.has_subrecords |= marker < 0;
    at += record.bytes + (2 * width);
    if (chain.end > 0 || record.bytes > 0) chain.end = at;
  }
  return chain;
}

// None for a file of bare values. Markers that were read as values would shift those or set their
// scale, and so hide a difference: a file that may have some is refused.
std::vector<ByteRun> FortranRecords(const File& file, const RawLayout& layout,
                                    bool fits_as_stream) {
  const auto doubt = [&](const std::string& cause) {
    return Error(Quoted(file.path()) + " looks like Fortran records" + cause +
                 ". If it has no record markers, add ,stream");
  };
  const auto longest_chain = [&](bool is_big) {
    return std::ranges::max(FollowMarkers(file, is_big, 4), FollowMarkers(file, is_big, 8), {},
                            &RecordChain::end);
  };
  RecordChain chain = longest_chain(layout.is_big_endian);
  if (chain.end > 0 && chain.end == file.Size()) {
    if (fits_as_stream) throw doubt(", and the shape counts their markers. Correct the shape");
    if (chain.has_subrecords)
      throw doubt(" in parts, as over 2 GiB, which are not read. Write it with access='stream'");
    return std::move(chain.records);
  }
  if (fits_as_stream || file.Size() == 0) return {};
  if (longest_chain(!layout.is_big_endian).end == file.Size())
    throw doubt(" of the other byte order. Add or remove ,big-endian");
  // Small integers often look like a marker or two.
  if (chain.end > 0 && IsFloating(ComponentType(layout.field.type))) {
    throw doubt(" only up to byte " + std::to_string(chain.end) +
                ": it is cut short, or over the limit of a million records. Write it again");
  }
  return {};
}

// As reals, integers are next to zero or NaN, where no difference between them shows.
void RefuseIntegers(const File& file, ByteRun record, const RawLayout& layout) {
  constexpr uint64_t kHeaderBytes = 64;
  constexpr int64_t kDefaultNan = -(1 << 19);  // In its upper 32 bits, as is the next.
  constexpr int64_t kLeastLikelyReal = 1 << 27;
  const ElementType type = ComponentType(layout.field.type);
  const size_t width = SizeOf(type);
  if (!IsFloating(type) || width < 4) return;
  for (uint64_t at = 0; at < std::min(record.bytes, kHeaderBytes); at += width) {
    const int64_t bits = IntegerAt(file, record.start + at, width, layout.is_big_endian);
    const int64_t upper = width == 4 ? bits : bits >> 32U;
    if (bits == 0 || upper <= kDefaultNan || upper >= kLeastLikelyReal) continue;
    throw Error(Quoted(file.path()) + " seems to have integers near byte " +
                std::to_string(record.start + at) +
                ", whose changes would not show as reals. Skip them with ,offset=BYTES, compare "
                "every byte with uint8[-1], or add ,no-integers if they are reals");
  }
}

}  // namespace

VariableFile ReadRaw(const std::string& path, const std::string& layout) {
  auto parsed = ParseLayout(layout);
  if (!parsed) {
    throw Error(Quoted(layout) + " is not the layout of a raw file. Write it as " +
                ShellWord(path + ":float64[64,48]") +
                ", and add any of ,column-major ,big-endian and ,offset=BYTES");
  }
  FieldInfo& field = parsed->field;
  field.name = std::filesystem::path(path).stem();
  const File opened = File::OpenForReading(path);
  const auto open = std::ranges::find(field.shape, -1);
  const bool is_open = open != field.shape.end();
  if (is_open) *open = 1;
  const bool fits_as_stream = !is_open && field.bytes() + parsed->offset == opened.Size();
  std::vector<ByteRun> runs;
  if (!parsed->is_stream) runs = FortranRecords(opened, *parsed, fits_as_stream);
  const bool has_markers = !runs.empty();
  if (!has_markers) runs = {{0, opened.Size()}};
  for (auto& [start, bytes] : runs) {
    const uint64_t skipped = std::clamp(parsed->offset, start, start + bytes) - start;
    start += skipped;
    bytes -= skipped;
  }
  const uint64_t longest = std::ranges::max(runs, {}, &ByteRun::bytes).bytes;
  if (is_open && !field.Fault() && field.bytes() > 0)
    *open = static_cast<int64_t>(longest / field.bytes());
  if (const auto fault = field.Fault())
    throw Error(Quoted(path + ":" + layout) + " cannot be read: " + *fault);
  if (parsed->offset > opened.Size() ||
      std::ranges::count(runs, field.bytes(), &ByteRun::bytes) == 0) {
    throw Error(Quoted(path) + " has " + std::to_string(longest) + " bytes of data" +
                (has_markers ? " in its longest Fortran record" : "") + ", and " +
                std::string(Traits(field.type).name) + IndexText(field.shape) + " takes " +
                std::to_string(field.bytes()) + ". Correct the type or the shape");
  }

  const bool may_have_integers = (has_markers || is_open) && !parsed->has_no_integers;
  const size_t swapped = parsed->is_big_endian ? SizeOf(ComponentType(field.type)) : 1;
  VariableFile file{.format = "raw file"};
  file.is_one_array = std::ranges::count_if(runs, &ByteRun::bytes) <= 1;
  for (size_t number = 1; const ByteRun run : runs) {
    if (!file.is_one_array) field.name = "record_" + std::to_string(number++);
    if (run.bytes == field.bytes()) {
      if (may_have_integers) RefuseIntegers(opened, run, *parsed);
      file.Add(VariableAt(field, path, run.start, swapped));
    } else if (run.bytes > 0) {
      FieldInfo bytes{
          "bytes_of_" + field.name, ElementType::kUint8, {static_cast<int64_t>(run.bytes)}};
      bytes.terms.tolerance.emplace();  // None suits a type that is not known.
      file.Add(VariableAt(bytes, path, run.start));
    }
  }
  return file;
}

std::string ReadWithoutMarkers(const std::string& path) {
  const File file = File::OpenForReading(path);
  std::string bytes = file.ReadAll();
  for (const bool is_big_endian : {false, true}) {
    const RecordChain chain = FollowMarkers(file, is_big_endian, 4);
    if (chain.end != bytes.size()) continue;
    std::string records;
    for (const ByteRun& record : chain.records) records.append(bytes, record.start, record.bytes);
    return records;
  }
  return bytes;
}

}  // namespace stagescope
