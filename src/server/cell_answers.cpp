// The cells of one field: as a picture, a line, a list or one by one.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/field_table.hpp"
#include "report/origins_report.hpp"
#include "report/values_text.hpp"
#include "report/wording.hpp"
#include "server/answers.hpp"
#include "server/cell_views.hpp"

namespace stagescope {
namespace {

constexpr int64_t kMostPixels = 384;
constexpr size_t kCellsListed = 100;

// What a pixel is, past the levels of its colour map.
enum PixelCode : uint8_t {
  kTopLevel = 249,
  kNothingPixel,
  kNanPixel,
  kPlusInfPixel,
  kMinusInfPixel,
  kFillPixel
};

struct Subject : ViewedField {
  bool is_paired = false;
};

// Whether it is blamed for the cells of its halo.
bool IsStaleHalo(const Scene& scene, CaptureId capture) {
  const Finding* finding = scene.FindingAt(capture);
  return finding != nullptr && finding->result != scene.ResultOf(capture);
}

Subject SubjectOf(const Scene& scene, CaptureId capture) {
  const uint32_t result = scene.ResultOf(capture);
  const FieldPair alone{&scene.run(), &scene.run(), capture, capture};
  if (result == kNone) return {{ArrayPair::Of(alone)}};
  const DiffResult& diff = *scene.diff();
  const FieldPair pair = diff.PairOf(result);
  // `check` keeps only the port's values that it had to look at.
  if (!pair.run_capture().has_values && pair.reference_capture().has_values) {
    if (pair.SameHash()) {
      return {{ArrayPair::Of({diff.reference, diff.reference, pair.reference, pair.reference})},
              true};
    }
    if (scene.run().RecordedWith("isolate")) {
      throw Error(
          "the port's values of this field were judged as it ran, and not kept. `check --all` "
          "keeps them");
    }
  }
  if (!pair.HasValues() || !pair.ShapesAgree()) return {{ArrayPair::Of(alone)}};
  Subject subject{{ArrayPair::Of(pair)}, true};
  if (IsBad(*scene.StandingOf(capture))) subject.criterion = diff.CriterionOf(result);
  if (IsStaleHalo(scene, capture)) subject.region = Region::kHalo;
  const Precision precision = diff.PrecisionOf(pair);
  if (std::optional<Noise> noise = scene.noise().NoiseOf(pair, precision)) {
    subject.noise = std::move(noise->maps);
    subject.growth = noise->growth;
    subject.epsilon = precision.epsilon;
    subject.scale = diff.results[result].ruling.scale;
  }
  return subject;
}

void UseHeldArrays(const Scene& scene, CaptureId capture, Subject& subject) {
  if (scene.setting().is_report) return;
  std::vector<ArrayView> views = {subject.arrays.run};
  if (subject.is_paired) views.push_back(subject.arrays.reference);
  views.insert(views.end(), subject.noise.begin(), subject.noise.end());
  views = scene.held_field().Hold(capture, std::move(views));
  subject.arrays.run = views[0];
  subject.arrays.reference = views[subject.is_paired ? 1 : 0];
  std::ranges::copy(std::span(views).last(subject.noise.size()), subject.noise.begin());
}

Index Shifted(Index index, const Index& by, int64_t sign) {
  for (size_t axis = 0; axis < std::min(index.size(), by.size()); ++axis)
    index[axis] += sign * by[axis];
  return index;
}

// Within the compared window. Where the query names none, the worst cell, a new NaN or the first.
Index IndexOf(const Scene& scene, CaptureId capture, const Subject& subject, const Query& query) {
  const ArrayPair& arrays = subject.arrays;
  Index index = Transformed(query.Integers("index"), [](auto at) { return at.value_or(0); });
  const BadCells* located =
      subject.is_paired ? LocatedCells(*scene.diff(), scene.ResultOf(capture)) : nullptr;
  if (IsStaleHalo(scene, capture)) located = &scene.FindingAt(capture)->halo_cells;
  if (index.empty() && located != nullptr && located->count > 0)
    index = located->worst.front().index;
  if (index.empty() && subject.criterion) {
    for (const Index& worst : SurveyCells(subject, {.most = 1}).listed)
      index = Shifted(worst, arrays.origin, 1);
  }
  if (const SpecialOrigin* origin = index.empty() ? scene.OriginAt(query) : nullptr)
    index = FirstCell(scene.recorded_run(), origin->birth).value_or(Index());
  const Summary& summary = scene.run().DetailsOf(capture).summary;
  for (size_t kind = 0; index.empty() && kind < kSpecialKinds; ++kind) {
    if (summary.special[kind].count > 0) {
      index = Unravel(summary.special[kind].first, scene.run().FieldOf(capture).shape,
                      Order::kRowMajor);
    }
  }
  index.resize(arrays.shape().size());
  index = Shifted(std::move(index), arrays.origin, -1);
  for (size_t axis = 0; axis < index.size(); ++axis)
    index[axis] = std::clamp<int64_t>(index[axis], 0, arrays.shape()[axis] - 1);
  return index;
}

// Down and across; by default the two longest, and among equals those that are quickest to read.
std::vector<size_t> AxesOf(const ArrayView& view, const Query& query) {
  const Shape& shape = view.shape;
  std::vector<size_t> axes;
  for (const auto& axis : query.Integers("axes"))
    axes.push_back(static_cast<size_t>(axis.value_or(0)));
  if (axes.size() == 2 && axes[0] != axes[1] && std::max(axes[0], axes[1]) < shape.size())
    return axes;
  axes.resize(shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) {
    return std::pair(shape[axis], -std::abs(view.strides[axis]));
  });
  axes.resize(std::min<size_t>(axes.size(), 2));
  std::ranges::sort(axes);
  return axes;
}

class ColourScale {
 public:
  explicit ColourScale(bool is_log) : is_log_(is_log) {}

  void Cover(double value, bool is_fill) {
    if (is_fill || !std::isfinite(value) || (is_log_ && value == 0)) return;
    low_ = std::min(low_, is_log_ ? std::abs(value) : value);
    high_ = std::max(high_, is_log_ ? std::abs(value) : value);
  }

  [[nodiscard]] uint8_t CodeOf(double value, bool is_fill) const {
    if (std::isnan(value)) return kNanPixel;
    if (std::isinf(value)) return value > 0 ? kPlusInfPixel : kMinusInfPixel;
    if (is_fill) return kFillPixel;
    if (is_log_ && value == 0) return kNothingPixel;
    const double range = Position(high_) - Position(low_);
    return static_cast<uint8_t>(double{kTopLevel} *
                                (range > 0 ? (Position(value) - Position(low_)) / range : 1));
  }

  // Its two ends, with enough digits to tell them well apart.
  [[nodiscard]] Words Ends() const {
    if (low_ > high_) return {};
    const double share = (high_ - low_) / std::max(std::abs(low_), std::abs(high_));
    const int digits = share > 0 ? 3 + static_cast<int>(std::max(-std::log10(share), 0.0)) : 6;
    return {fmt::format("{:.{}g}", low_, std::min(digits, 17)),
            fmt::format("{:.{}g}", high_, std::min(digits, 17))};
  }

 private:
  // Halved, so that the widest range does not overflow.
  [[nodiscard]] double Position(double value) const {
    return is_log_ ? std::log(std::abs(value)) : value / 2;
  }

  bool is_log_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

// Two hexadecimal digits for each pixel, with the rows first.
Json PlaneJson(const Subject& subject, const std::vector<ViewedCell>& cells, size_t rows,
               bool is_transposed, const Query& query) {
  ColourScale values(query.Text("values") == "log");
  ColourScale errors(query.Text("errors") != "linear");
  ColourScale excess(true);
  for (const ViewedCell& cell : cells) {
    values.Cover(cell.reference, cell.reference_is_fill);
    values.Cover(cell.run, cell.run_is_fill);
    errors.Cover(cell.error, false);
    excess.Cover(cell.excess, false);
  }
  const size_t columns = cells.size() / rows;
  const auto encode = [&](const auto& code_of) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text(2 * cells.size(), '0');
    ParallelFor(rows, [&](size_t row) {
      for (size_t column = 0, at = 2 * row * columns; column < columns; ++column) {
        const unsigned code =
            code_of(cells[is_transposed ? (column * rows) + row : (row * columns) + column]);
        text[at++] = kDigits[code >> 4U];
        text[at++] = kDigits[code & 15U];
      }
    });
    return text;
  };
  Json layers = Json::array();
  const auto add_values = [&](const char* name, auto value, auto is_fill) {
    layers.push_back({{"name", name},
                      {"is_error", false},
                      {"ends", values.Ends()},
                      {"codes", encode([&](const ViewedCell& cell) {
                         return values.CodeOf(cell.*value, cell.*is_fill);
                       })}});
  };
  const auto add_errors = [&](const char* name, const ColourScale& scale, auto value) {
    const auto code_of = [&](const ViewedCell& cell) -> uint8_t {
      // It has the colour of whichever side is no number.
      if (std::isinf(cell.error))
        return scale.CodeOf(std::isfinite(cell.run) ? cell.reference : cell.run, true);
      return cell.error == 0 ? uint8_t{kNothingPixel} : scale.CodeOf(cell.*value, false);
    };
    layers.push_back(
        {{"name", name}, {"is_error", true}, {"ends", scale.Ends()}, {"codes", encode(code_of)}});
  };
  if (subject.is_paired)
    add_values("reference", &ViewedCell::reference, &ViewedCell::reference_is_fill);
  add_values("run", &ViewedCell::run, &ViewedCell::run_is_fill);
  if (subject.is_paired) add_errors("error", errors, &ViewedCell::error);
  if (!subject.noise.empty()) add_errors("error / noise", excess, &ViewedCell::excess);
  return {{"rows", rows},
          {"columns", columns},
          {"layers", std::move(layers)},
          {"flags", encode([](const ViewedCell& cell) {
             return (cell.is_bad ? 1U : 0U) | (cell.is_halo ? 2U : 0U);
           })}};
}

Json LineJson(const std::vector<ViewedCell>& cells) {
  Json line = Json::array();
  for (const ViewedCell& cell : cells) {
    line.push_back({cell.reference_is_fill ? Json() : Number(cell.reference),
                    cell.run_is_fill ? Json() : Number(cell.run), cell.is_bad, Number(cell.error),
                    Number(cell.excess)});
  }
  return line;
}

Json CellJson(const Subject& subject, const Index& index) {
  const ArrayPair& arrays = subject.arrays;
  const std::array values = {arrays.reference.At(index), arrays.run.At(index)};
  Json json = {{"index", Shifted(index, arrays.origin, 1)}, {"run", ValueText(values[1])}};
  if (!subject.is_paired) return json;
  CellPair pair{};
  DecodeCells(arrays.format, values[0].bytes.data(), values[1].bytes.data(), {&pair, 1});
  json["reference"] = ValueText(values[0]);
  json["error"] = pair.kind >= CellKind::kNonFiniteMismatch ? "one side only" : Brief(pair.error);
  if (subject.noise.empty() || pair.kind != CellKind::kCompared) return json;
  NoiseCode code = 0;
  for (const ArrayView& map : subject.noise)
    code = std::max(code, static_cast<NoiseCode>(map.At(index).Integer()));
  json["noise"] = Brief(subject.NoiseFrom(code, pair.magnitude));
  return json;
}

Subject WithCells(const Scene& scene, CaptureId capture) {
  Subject subject = SubjectOf(scene, capture);
  if (subject.arrays.run.cells() == 0) throw Error("this field has no cells");
  return subject;
}

}  // namespace

Json SliceAnswer(const Scene& scene, const Query& query) {
  const CaptureId capture = scene.Find(query);
  if (scene.run().FieldOf(capture).is_text) {
    Json texts = {{"run", PrintableLines(TextOf(scene.run(), capture))}};
    if (const uint32_t result = scene.ResultOf(capture); result != kNone) {
      const FieldPair pair = scene.diff()->PairOf(result);
      if (pair.reference_field().is_text)
        texts["reference"] = PrintableLines(TextOf(*pair.reference_trace, pair.reference));
    }
    return {{"texts", texts}};
  }
  Subject subject = WithCells(scene, capture);
  const ArrayPair& arrays = subject.arrays;
  const Index index = IndexOf(scene, capture, subject, query);
  UseHeldArrays(scene, capture, subject);
  const std::vector<size_t> axes = AxesOf(arrays.run, query);
  const Index origin = Shifted(Index(index.size()), arrays.origin, 1);
  const auto zoom = query.Integers("zoom");
  auto spans = Transformed(index, [](int64_t at) { return Span{.first = at}; });
  Json window = Json::array();
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = arrays.shape()[axes[i]];
    const bool is_zoomed = zoom.size() == 2 * axes.size();
    Span& span = spans[axes[i]];
    span.first = is_zoomed
                     ? std::clamp<int64_t>(zoom[2 * i].value_or(0) - origin[axes[i]], 0, extent - 1)
                     : 0;
    span.count = std::clamp<int64_t>(is_zoomed ? zoom[(2 * i) + 1].value_or(1) : extent, 1,
                                     extent - span.first);
    span.pixels = std::min(span.count, kMostPixels);
    window.push_back({span.first + origin[axes[i]], span.count});
  }
  Json json = {{"is_paired", subject.is_paired},
               {"shape", arrays.shape()},
               {"origin", origin},
               {"names", scene.run().FieldOf(capture).axes},
               {"axes", axes},
               {"window", window},
               {"cell", CellJson(subject, index)}};
  if (axes.size() == 2) {
    json["plane"] = PlaneJson(subject, Downsample(subject, spans),
                              static_cast<size_t>(spans[axes[0]].pixels), axes[0] > axes[1], query);
    spans[axes[0]] = {.first = index[axes[0]]};
  }
  if (!axes.empty()) json["line"] = LineJson(Downsample(subject, spans));
  return json;
}

Json CellAnswer(const Scene& scene, const Query& query) {
  const CaptureId capture = scene.Find(query);
  const Subject subject = WithCells(scene, capture);
  return CellJson(subject, IndexOf(scene, capture, subject, query));
}

Json CellsAnswer(const Scene& scene, const Query& query) {
  const CaptureId capture = scene.Find(query);
  const Subject subject = WithCells(scene, capture);
  const std::string sort = query.Text("sort");
  const auto key = FromWord<CellQuery::Key>(sort.substr(sort.starts_with('+') ? 1 : 0));
  CellQuery wanted{.key = key.value_or(CellQuery::Key::kError),
                   .descending = !sort.starts_with('+'),
                   .pattern = query.Integers("find"),
                   .most = query.Most(kCellsListed)};
  const Index& origin = subject.arrays.origin;
  for (size_t axis = 0; axis < std::min(origin.size(), wanted.pattern.size()); ++axis) {
    if (wanted.pattern[axis]) *wanted.pattern[axis] -= origin[axis];
  }
  const CellSurvey survey = subject.is_paired ? SurveyCells(subject, wanted) : CellSurvey{};
  const auto cells = Transformed(survey.listed, [&](auto& at) { return CellJson(subject, at); });
  std::string words = Grouped(survey.matching) + " of " + Counted(survey.bad, "bad cell");
  if (survey.bad == 0) {
    words = scene.StandingOf(capture).value_or(Standing::kUnjudged) <= Standing::kEquivalent
                ? "No cell is bad."
                : "No cell can be singled out, which is no pass.";
  }
  return {{"words", words},
          {"left_out", survey.matching - cells.size()},
          {"cells", cells},
          {"decades", survey.decades},
          {"layers", survey.layers}};
}

}  // namespace stagescope
