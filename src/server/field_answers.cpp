#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "compare/cell_views.hpp"
#include "report/field_table.hpp"
#include "report/wording.hpp"
#include "server/scene.hpp"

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

Subject SubjectOf(const Scene& scene, CaptureId capture) {
  if (const uint32_t result = scene.ResultOf(capture); result != kNone) {
    const DiffResult& diff = *scene.diff();
    const FieldPair pair = diff.PairOf(result);
    const Ruling& ruling = diff.results[result].ruling;
    if (pair.HasValues() && pair.ShapesAgree()) {
      Subject subject{{ArrayPair::Of(pair)}, true};
      if (IsBad(ruling.standing)) subject.criterion = diff.CriterionOf(result);
      return subject;
    }
  }
  return {{ArrayPair::Of({&scene.run(), &scene.run(), capture, capture})}};
}

Json SideJson(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  const CallId call = trace.CallOf(capture);
  Json json = {{"type", TypeText(field)},
               {"order", field.order == Order::kRowMajor ? "row-major" : "column-major"},
               {"meta", DescribeMeta(trace.InheritedMeta(call))},
               {"source", SiteText(trace, call)}};
  if (field.fill) json["fill"] = ValueText(*field.fill);
  if (!trace.captures()[capture].has_summary) return json;
  const Summary& summary = trace.DetailsOf(capture).summary;
  if (summary.OrdinaryCells(field) > 0) {
    json["range"] =
        ValueText(summary.Min(field.type), 6) + " to " + ValueText(summary.Max(field.type), 6);
  }
  const auto& special = summary.special;
  if (special[0].count + special[1].count + special[2].count > 0) {
    json["NaN, Inf"] =
        Grouped(special[0].count) + ", " + Grouped(special[1].count + special[2].count);
  }
  return json;
}

Index Shifted(Index index, const Index& by, int64_t sign) {
  for (size_t axis = 0; axis < std::min(index.size(), by.size()); ++axis)
    index[axis] += sign * by[axis];
  return index;
}

// Within the compared window. Where the query names none, the worst cell or the first NaN.
Index IndexOf(const Scene& scene, CaptureId capture, const Subject& subject, const Query& query) {
  const ArrayPair& arrays = subject.arrays;
  Index index = Transformed(query.Integers("index"), [](auto at) { return at.value_or(0); });
  const BadCells* located =
      subject.is_paired ? LocatedCells(*scene.diff(), scene.ResultOf(capture)) : nullptr;
  if (index.empty() && located != nullptr && located->count > 0)
    index = located->worst.front().index;
  if (index.empty() && subject.criterion) {
    for (const Index& worst : SurveyCells(subject, {.most = 1}).listed)
      index = Shifted(worst, arrays.origin, 1);
  }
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

// Down and across; by default the two longest.
std::vector<size_t> AxesOf(const Shape& shape, const Query& query) {
  std::vector<size_t> axes;
  for (const auto& axis : query.Integers("axes"))
    axes.push_back(static_cast<size_t>(axis.value_or(0)));
  if (axes.size() == 2 && axes[0] != axes[1] && std::max(axes[0], axes[1]) < shape.size())
    return axes;
  axes.resize(shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) { return shape[axis]; });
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

  [[nodiscard]] Json Range() const { return low_ > high_ ? Json() : Json{low_, high_}; }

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
Json PlaneJson(const std::vector<ViewedCell>& cells, size_t rows, bool is_transposed,
               const Query& query) {
  ColourScale values(query.Text("values") == "log");
  ColourScale errors(query.Text("errors") != "linear");
  for (const ViewedCell& cell : cells) {
    values.Cover(cell.reference, cell.reference_is_fill);
    values.Cover(cell.run, cell.run_is_fill);
    errors.Cover(cell.error, false);
  }
  std::array<std::string, 4> layers;
  const size_t columns = cells.size() / rows;
  for (size_t pixel = 0; pixel < cells.size(); ++pixel) {
    const ViewedCell& cell =
        cells[is_transposed ? (pixel % columns * rows) + (pixel / columns) : pixel];
    const std::array<unsigned, 4> codes = {
        values.CodeOf(cell.reference, cell.reference_is_fill),
        values.CodeOf(cell.run, cell.run_is_fill),
        cell.error == 0 ? uint8_t{kNothingPixel}
                        : errors.CodeOf(std::isinf(cell.error) ? std::nan("") : cell.error, false),
        (cell.is_bad ? 1U : 0U) | (cell.is_halo ? 2U : 0U)};
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      constexpr std::string_view kDigits = "0123456789abcdef";
      layers[layer] += kDigits[codes[layer] >> 4U];
      layers[layer] += kDigits[codes[layer] & 15U];
    }
  }
  return {{"rows", rows},
          {"columns", columns},
          {"reference", layers[0]},
          {"run", layers[1]},
          {"error", layers[2]},
          {"flags", layers[3]},
          {"value_range", values.Range()},
          {"error_range", errors.Range()}};
}

Json LineJson(const std::vector<ViewedCell>& cells) {
  Json line = Json::array();
  for (const ViewedCell& cell : cells) {
    line.push_back({cell.reference_is_fill ? Json() : Number(cell.reference),
                    cell.run_is_fill ? Json() : Number(cell.run), cell.is_bad});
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
  return json;
}

Subject WithCells(const Scene& scene, CaptureId capture) {
  Subject subject = SubjectOf(scene, capture);
  if (subject.arrays.run.cells() == 0) throw Error("this field has no cells");
  return subject;
}

}  // namespace

Json FieldAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const CaptureId capture = scene.Find(query);
  Json json = PlaceJson(run, capture);
  json["verdict"] = scene.VerdictOf(capture);
  json["sides"]["run"] = SideJson(run, capture);
  json["debug"] = DebugCommand(run, capture, std::nullopt, false);
  const uint32_t result = scene.ResultOf(capture);
  if (result == kNone) return json;
  const DiffResult& diff = *scene.diff();
  json["sides"]["reference"] = SideJson(*diff.reference, diff.results[result].reference);
  json["shell"] = "stagescope shell " + ShellWord(scene.reference()->path) + " " +
                  ShellWord(run.path) + " " + ShellWord(json["selector"].get<std::string>()) + " " +
                  ShellWord(Escaped(run.FieldOf(capture).name, "")) +
                  (run.SideOf(capture) == Side::kInput ? " --input" : "");
  for (const Finding& finding : diff.findings) {
    if (BlamedResult(diff, finding) != result) continue;
    json["lines"] = ExplainFinding(diff, finding);
    json["debug"] = StepsAfter(diff, finding).debug;
  }
  return json;
}

Json SliceAnswer(const Scene& scene, const Query& query) {
  const CaptureId capture = scene.Find(query);
  const Subject subject = WithCells(scene, capture);
  const ArrayPair& arrays = subject.arrays;
  const Index index = IndexOf(scene, capture, subject, query);
  const std::vector<size_t> axes = AxesOf(arrays.shape(), query);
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
    json["plane"] = PlaneJson(Downsample(subject, spans),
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
  const Subject subject = WithCells(scene, scene.Find(query));
  const std::string sort = query.Text("sort");
  const auto key = FromWord<CellQuery::Key>(sort.substr(sort.starts_with('+') ? 1 : 0));
  CellQuery wanted{.key = key.value_or(CellQuery::Key::kError),
                   .descending = !sort.starts_with('+'),
                   .pattern = query.Integers("find"),
                   .most = kCellsListed};
  const Index& origin = subject.arrays.origin;
  for (size_t axis = 0; axis < std::min(origin.size(), wanted.pattern.size()); ++axis) {
    if (wanted.pattern[axis]) *wanted.pattern[axis] -= origin[axis];
  }
  const CellSurvey survey = subject.is_paired ? SurveyCells(subject, wanted) : CellSurvey{};
  const auto cells = Transformed(survey.listed, [&](auto& at) { return CellJson(subject, at); });
  return {{"bad", survey.bad},
          {"matching", survey.matching},
          {"cells", cells},
          {"decades", survey.decades},
          {"layers", survey.layers}};
}

}  // namespace stagescope
