#include "report/values_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/places.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

constexpr int64_t kGap = -1;  // Stands for the positions that are left out.
constexpr uint64_t kMostCells = 10'000'000;

// All of them, or the first and last few with a gap between.
std::vector<int64_t> Positions(const Slice& slice, int64_t most) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < slice.count; ++i) {
    if (slice.count > most && i == most / 2) {
      positions.push_back(kGap);
      i = slice.count - (most / 2);
    }
    positions.push_back(slice.start + (i * slice.step));
  }
  return positions;
}

// Prints the last two ranges as a table, once for each position in the ranges before them.
class GridWriter {
 public:
  GridWriter(const FieldInfo& field, ArrayView view, std::vector<Slice> slices, bool all,
             const Style& style)
      : field_(field),
        view_(std::move(view)),
        slices_(std::move(slices)),
        all_(all),
        style_(style) {
    for (size_t axis = 0; axis < slices_.size(); ++axis) {
      if (slices_[axis].is_range) ranges_.push_back(axis);
      index_.push_back(slices_[axis].start);
    }
  }

  std::string Write() {
    if (ranges_.empty()) return CellText(view_.At(index_), true) + "\n";
    const size_t outer = ranges_.size() - std::min<size_t>(ranges_.size(), 2);
    std::vector<std::vector<int64_t>> positions;
    Shape counts;
    for (size_t i = 0; i < outer; ++i) {
      positions.push_back(Shown(ranges_[i], outer == 1 ? 4 : 2));
      std::erase(positions.back(), kGap);
      counts.push_back(std::ssize(positions.back()));
    }
    std::string text;
    Index which(outer);
    do {
      std::vector<std::string> labels;
      for (size_t i = 0; i < outer; ++i) {
        index_[ranges_[i]] = positions[i][static_cast<size_t>(which[i])];
        labels.push_back(Label(ranges_[i], index_[ranges_[i]]));
      }
      if (outer > 0) text += "\n" + style_.Bold(Join(labels, ", ")) + "\n";
      text += ranges_.size() == 1 ? Column(ranges_[0]) : Grid(ranges_[outer], ranges_[outer + 1]);
    } while (Advance(which, counts, Order::kRowMajor));
    return text + (abridged_ ? "Abridged: give a slice, or --all for every value.\n" : "");
  }

 private:
  std::vector<int64_t> Shown(size_t axis, int64_t most) {
    abridged_ = abridged_ || (!all_ && slices_[axis].count > most);
    return Positions(slices_[axis], all_ ? slices_[axis].count : most);
  }

  [[nodiscard]] std::string Label(size_t axis, int64_t position) const {
    return position == kGap ? "..." : fmt::format("{}={}", AxisName(field_, axis), position);
  }

  // The values at `positions` of one axis, read in one go for each run of them.
  std::vector<std::string> Line(size_t axis, const std::vector<int64_t>& positions, bool exact) {
    std::vector<std::string> texts;
    for (auto run = positions.begin(); run != positions.end();) {
      const auto end = std::find(run, positions.end(), kGap);
      ArrayView line = view_;
      for (size_t other = 0; other < index_.size(); ++other) {
        line = other == axis ? line.Sliced(axis, *run, end - run, slices_[axis].step)
                             : line.Sliced(other, index_[other], 1);
      }
      std::byte* bytes = buffer_.Reserve(line.cells() * SizeOf(line.type));
      line.CopyTo(bytes, Order::kRowMajor);
      for (; run != end; ++run, bytes += SizeOf(line.type)) {
        const Value value = Value::Load(line.type, bytes);
        texts.push_back(CellText(value, exact || all_));
      }
      if (run == positions.end()) break;
      texts.emplace_back("...");
      ++run;
    }
    return texts;
  }

  std::string Column(size_t axis) {
    const std::vector<int64_t> positions = Shown(axis, 40);
    const std::vector<std::string> values = Line(axis, positions, true);
    Table table("lr");
    for (size_t i = 0; i < positions.size(); ++i) {
      table.Add({style_.Dim(Label(axis, positions[i])), values[i]});
    }
    return table.Text();
  }

  [[nodiscard]] std::string CellText(const Value& value, bool is_exact) const {
    if (field_.found && value == field_.fill) return style_.Dim("untouched");
    return is_exact ? ValueText(value) : ValueText(value, 6);
  }

  std::string Grid(size_t row_axis, size_t column_axis) {
    const std::vector<int64_t> columns = Shown(column_axis, 8);
    Table table("lr");
    std::vector<std::string> heading = {""};
    for (const int64_t column : columns) heading.push_back(style_.Dim(Label(column_axis, column)));
    table.Add(std::move(heading));
    for (const int64_t row : Shown(row_axis, 16)) {
      index_[row_axis] = row;
      std::vector<std::string> cells;
      if (row != kGap) cells = Line(column_axis, columns, false);
      cells.insert(cells.begin(), style_.Dim(Label(row_axis, row)));
      table.Add(std::move(cells));
    }
    return table.Text();
  }

  const FieldInfo& field_;
  ArrayView view_;
  std::vector<Slice> slices_;
  bool all_;
  const Style& style_;
  std::vector<size_t> ranges_;
  Index index_;
  Buffer buffer_;
  bool abridged_ = false;
};

}  // namespace

std::string TextOf(const Trace& trace, CaptureId capture) {
  std::string text(trace.FieldOf(capture).bytes(), '\0');
  ArrayView::Of(trace, capture).CopyTo(reinterpret_cast<std::byte*>(text.data()), Order::kRowMajor);
  return text;
}

std::string ValuesText(const Trace& trace, CallId call, std::string_view expression, bool input,
                       bool all, const Style& style) {
  const auto parts = SplitUnescaped(expression, '[');
  if (parts.size() > 2 || (parts.size() == 2 && !parts[1].ends_with(']'))) {
    throw Error(Quoted(expression) +
                " is not a field or a slice. Write 'u' or 'u[2,0:4,:]'; a '[' " +
                "inside a name needs a backslash before it");
  }
  const CaptureId capture = trace.SelectField(call, Unescaped(parts[0]), input);
  const FieldInfo& field = trace.FieldOf(capture);
  std::vector<SliceSpec> specs;
  if (parts.size() == 2) specs = ParseSlices(parts[1].substr(0, parts[1].size() - 1));
  if (specs.size() > field.shape.size()) {
    throw Error(fmt::format("{} has {} indices, and {} has the shape {}", Quoted(expression),
                            specs.size(), Quoted(field.name), IndexText(field.shape)));
  }
  specs.resize(field.shape.size());
  std::vector<Slice> slices;
  uint64_t cells = 1;
  for (size_t axis = 0; axis < specs.size(); ++axis) {
    slices.push_back(specs[axis].Within(field.shape[axis]));
    cells *= static_cast<uint64_t>(slices.back().count);
  }
  if (all && cells > kMostCells) {
    throw Error(
        fmt::format("{} has {}, and at most {} are printed. Give a slice, or read it with "
                    "stagescope.open in Python",
                    Quoted(expression), Counted(cells, "cell"), Grouped(kMostCells)));
  }
  const std::string heading = fmt::format("{}  {} {}  {}\n", style.Bold(CallText(trace, call)),
                                          SideName(trace.SideOf(capture)),
                                          style.Bold(Printable(expression)), TypeText(field));
  if (cells == 0) return heading + "There are no cells.\n";
  if (field.is_text && parts.size() == 1)
    return heading + PrintableLines(TextOf(trace, capture)) + "\n";
  return heading +
         GridWriter(field, ArrayView::Of(trace, capture), std::move(slices), all, style).Write();
}

}  // namespace stagescope
