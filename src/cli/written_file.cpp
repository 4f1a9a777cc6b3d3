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

IoDifference Differing(std::string where, std::optional<std::array<OddNumber, 2>> odd = {}) {
  return {{.kind = Gap::Kind::kWritesOther, .detail = std::move(where)}, odd};
}

IoDifference Unlike(const char* why) { return {{.kind = Gap::Kind::kWritesUnlike, .detail = why}}; }

constexpr const char* kOtherOrder =
    "the port's has the same numbers, but in another order or among others";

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

bool HasLoneReals(const Trace& trace, const Trace& other) {
  const std::vector<std::string> names = other.FieldNames();
  return std::ranges::any_of(trace.fields(), [&](const FieldInfo& field) {
    return IsFloating(field.type) && std::ranges::count(names, field.name) == 0;
  });
}

std::optional<IoDifference> DifferenceOfArrays(const Trace& reference, const Trace& port,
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
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    const FieldResult& field = diff.results[id];
    const auto place = place_of(diff, field);
    const FieldInfo& info = diff.reference->FieldOf(field.reference);
    const double allowed =
        (kPortExcuse * spreads[place]) + (kManyRoundings * allowance.epsilon * field.ruling.scale);
    // The error says nothing of unequal shapes, or of a NaN on one side.
    const bool is_plain_fact =
        field.ruling.reason > Reason::kPlain && field.ruling.reason < Reason::kIntegers;
    if (!IsFloating(info.type) || field.ruling.standing <= Standing::kEquivalent ||
        !(is_plain_fact || field.error > allowed))
      continue;
    IoDifference difference =
        Differing(place.first.empty() ? "in their array" : "in " + Quoted(place.first));
    const auto finding = std::ranges::find(diff.findings, id, &Finding::result);
    if (finding != diff.findings.end() && !finding->cells.worst.empty()) {
      const auto stored = [](const Value& value) {
        return OddNumber{value.Real(), Traits(value.type).epsilon * std::abs(value.Real())};
      };
      difference.odd = {stored(finding->cells.worst[0].reference),
                        stored(finding->cells.worst[0].run)};
    }
    return difference;
  }
  if (HasLoneReals(*diff.reference, *diff.run) && HasLoneReals(*diff.run, *diff.reference))
    return Unlike("each has a variable of real numbers whose name the other lacks");
  return std::nullopt;
}

std::optional<IoDifference> DifferenceOfTexts(const Versions& held, const Allowance& allowance) {
  const TextComparison texts = CompareTexts(held, allowance, true);
  if (texts.is_rearranged && HasTable(held.reference)) return Unlike(kOtherOrder);
  if (texts.compared == 0 && HasTable(held.reference))
    return Unlike("their bytes differ, and their numbers have too few steady digits to judge");
  if (!texts.reference) return std::nullopt;
  return Differing(
      texts.is_paired
          ? fmt::format("at the port's line {}: {} and {}", texts.port->line,
                        Quoted(texts.reference->shown), Quoted(texts.port->shown))
          : fmt::format("at the reference's line {}: a number of {} is nowhere in the port's",
                        texts.reference->line, Quoted(texts.reference->shown)),
      OddNumbersOf(texts));
}

// The reals of raw data, if all are of the program's type. A heading of integers comes first.
class RawReals {
 public:
  RawReals(std::string_view bytes, const Allowance& allowance)
      : bytes_(bytes), width_(allowance.has_doubles ? sizeof(double) : sizeof(float)) {}

  [[nodiscard]] double Around(size_t byte) const {
    const size_t at = byte - std::min(byte, (byte + width_ - (bytes_.size() % width_)) % width_);
    return width_ == sizeof(double) ? NumberAt<double>(bytes_, at) : NumberAt<float>(bytes_, at);
  }
  [[nodiscard]] std::string AsTable() const {
    const double least = width_ == sizeof(double) ? 0x1p-1000 : 0x1p-120;  // Below are integers.
    std::string text;
    for (size_t at = bytes_.size() % width_; at < bytes_.size(); at += width_)
      text += fmt::format("{:.16e}\n", std::abs(Around(at)) < least ? 0 : Around(at));
    return text;
  }

 private:
  std::string_view bytes_;
  size_t width_;
};

std::optional<IoDifference> DifferenceOfData(const Versions& held, const Allowance& allowance) {
  const RawReals theirs(held.reference, allowance);
  const RawReals own(held.port, allowance);
  const bool has_one_size = held.reference.size() == held.port.size();
  const std::optional<size_t> byte = has_one_size ? FirstOtherWord(held, allowance) : std::nullopt;
  if (has_one_size && !byte) return std::nullopt;
  // As a table, they take ten times the memory.
  if (std::max(held.reference.size(), held.port.size()) <= kMostHeldBytes / 8 &&
      !allowance.is_coarser) {
    Versions tables{theirs.AsTable(), own.AsTable()};
    for (const std::string& twin : held.twins)
      tables.twins.push_back(RawReals(twin, allowance).AsTable());
    const TextComparison texts = CompareTexts(tables, allowance, true);
    if (texts.is_rearranged) return Unlike(kOtherOrder);
    if (!has_one_size && texts.reference) {
      return Differing(
          fmt::format("if both hold {}: the port lacks {}",
                      allowance.has_doubles ? "float64" : "float32", texts.reference->value),
          OddNumbersOf(texts));
    }
    if (!has_one_size && texts.compared > 0) return std::nullopt;
  }
  if (!byte) return Unlike("they differ in length");
  return Differing(fmt::format("after {} bytes of data", *byte),
                   {{{{theirs.Around(*byte)}, {own.Around(*byte)}}}});
}

}  // namespace

std::optional<IoDifference> DifferenceOfFiles(const Versions& paths, const Allowance& allowance) {
  if (HaveSameBytes(paths.reference, paths.port)) return std::nullopt;
  const std::optional<Trace> theirs = AsArrays(paths.reference);
  const std::optional<Trace> own = AsArrays(paths.port);
  try {
    if (theirs && own) return DifferenceOfArrays(*theirs, *own, paths, allowance);
  } catch (const Error&) {
    return Unlike("they have no array in common that can be read");
  }
  const bool has_log = IsLog(paths.reference) || IsLog(paths.port);
  const auto is_large = [](const std::string& path) {
    return File::OpenForReading(path).Size() > kMostHeldBytes;
  };
  const auto unless_log = [&](const char* why) {
    return has_log ? std::nullopt : std::optional(Unlike(why));
  };
  if (theirs || own) return unless_log("they differ in format");
  if (is_large(paths.reference) || is_large(paths.port))
    return unless_log("they differ, and are over 64 MiB");

  Versions held{ReadWithoutMarkers(paths.reference), ReadWithoutMarkers(paths.port)};
  for (const std::string& path : paths.twins) {
    if (!is_large(path)) held.twins.push_back(ReadWithoutMarkers(path));
  }
  if (IsText(held.reference) != IsText(held.port)) return unless_log("only one of them is text");
  return IsText(held.port) ? DifferenceOfTexts(held, allowance) : DifferenceOfData(held, allowance);
}

std::optional<std::array<OddNumber, 2>> OddNumbersOf(const TextComparison& texts) {
  if (!texts.port) return std::nullopt;
  return {{{{texts.reference->value, texts.reference->last_digit},
            {texts.port->value, texts.port->last_digit}}}};
}

bool IsLog(const std::string& path) {
  const std::string start = BytesAt(File::OpenForReading(path), 0, size_t{1} << 20);
  return IsText(start) && !HasTable(start);
}

}  // namespace stagescope
