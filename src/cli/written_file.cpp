#include "cli/written_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "diff/diff.hpp"
#include "formats/array_files.hpp"
#include "formats/open.hpp"
#include "verdict/stored_numbers.hpp"

namespace stagescope {
namespace {

// Text and raw files are compared in memory.
constexpr uint64_t kMostHeldBytes = uint64_t{64} << 20;

bool IsText(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char byte) {
    return byte >= ' ' || (byte >= '\t' && byte <= '\r') || byte == '\x1b';
  });
}

std::optional<Trace> AsArrays(const std::string& path) try {
  if (!ReadArrayFile(path, {.may_be_text = false})) return std::nullopt;
  return OpenTrace(path);
} catch (const Error&) {
  return std::nullopt;  // It only starts as such a file does.
}

std::optional<std::string> WhereArraysDiffer(const Trace& reference, const Trace& port,
                                             const Versions& paths, const Allowance& allowance) {
  const auto compare = [&](const Trace& other) {
    Progress unused;
    return Diff(reference, other, {.tolerance = allowance.tolerance, .common_only = true}, unused);
  };
  const auto place_of = [](const DiffResult& diff, const FieldResult& field) {
    return std::pair(diff.reference->FieldOf(field.reference).name,
                     diff.reference->calls()[diff.reference->CallOf(field.reference)].number);
  };
  std::map<std::pair<std::string, uint64_t>, double> spreads;
  for (const std::string& path : paths.twins) {
    const std::optional<Trace> twin = AsArrays(path);
    if (!twin) continue;
    const DiffResult moved = compare(*twin);
    for (const FieldResult& field : moved.results) {
      double& spread = spreads[place_of(moved, field)];
      spread = std::max(spread, field.error);
    }
  }
  const DiffResult diff = compare(port);
  for (const FieldResult& field : diff.results) {
    const auto place = place_of(diff, field);
    const FieldInfo& info = diff.reference->FieldOf(field.reference);
    const double allowed =
        (kPortExcuse * spreads[place]) + (kManyRoundings * allowance.epsilon * field.ruling.scale);
    // The error says nothing of unequal shapes, or of a NaN on one side.
    const bool is_plain_fact =
        field.ruling.reason > Reason::kPlain && field.ruling.reason < Reason::kIntegers;
    if (IsFloating(info.type) && field.ruling.standing > Standing::kEquivalent &&
        (is_plain_fact || field.error > allowed))
      return place.first.empty() ? "in their array" : "in " + Quoted(place.first);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> WhereFilesDiffer(const Versions& paths, const Allowance& allowance) {
  if (HaveSameBytes(paths.reference, paths.port)) return std::nullopt;
  const std::optional<Trace> theirs = AsArrays(paths.reference);
  const std::optional<Trace> own = AsArrays(paths.port);
  try {
    if (theirs && own) return WhereArraysDiffer(*theirs, *own, paths, allowance);
  } catch (const Error&) {
    return "";  // They have no array in common, or one is damaged.
  }
  if (IsLog(paths.reference) != IsLog(paths.port)) return std::nullopt;
  const auto is_large = [](const std::string& path) {
    return File::OpenForReading(path).Size() > kMostHeldBytes;
  };
  if (theirs || own || is_large(paths.reference) || is_large(paths.port)) return "";

  Versions held{ReadWithoutMarkers(paths.reference), ReadWithoutMarkers(paths.port)};
  for (const std::string& path : paths.twins) {
    if (!is_large(path)) held.twins.push_back(ReadWithoutMarkers(path));
  }
  if (IsText(held.reference) && IsText(held.port)) {
    const TextComparison texts = CompareTexts(held, allowance);
    if (!texts.first) return texts.has_unpaired_table ? std::optional("") : std::nullopt;
    return fmt::format("at the port's line {}: {} and {}", texts.first->port_line,
                       Quoted(texts.first->reference), Quoted(texts.first->port));
  }
  if (held.reference.size() != held.port.size()) return "";
  const std::optional<size_t> byte = FirstOtherWord(held, allowance);
  return byte ? std::optional(fmt::format("after {} bytes of data", *byte)) : std::nullopt;
}

bool IsLog(const std::string& path) {
  const std::string start = BytesAt(File::OpenForReading(path), 0, size_t{1} << 20);
  return IsText(start) && !CompareTexts({start, ""}, {}).has_unpaired_table;
}

}  // namespace stagescope
