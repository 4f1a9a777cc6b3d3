#include "programs.hpp"

#include <cstring>
#include <numbers>
#include <random>

#include "base/enum_words.hpp"
#include "report/diff_text.hpp"
#include "report/wording.hpp"

namespace stagescope::tests {

Cells Normal(size_t count, uint64_t seed) {
  // The standard fixes the engine, and not its distributions.
  std::mt19937_64 engine(seed);
  const auto uniform = [&] { return (static_cast<double>(engine() >> 11U) + 0.5) / 0x1p53; };
  Cells cells(count);
  for (double& cell : cells) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    cell = radius * std::cos(2 * std::numbers::pi * uniform());
  }
  return cells;
}

Cells Ramp(size_t count, double start, double step) {
  Cells cells(count);
  for (size_t i = 0; i < count; ++i) cells[i] = start + (step * static_cast<double>(i));
  return cells;
}

Cells Rounded(Cells cells, ElementType type) {
  for (double& cell : cells) cell = Value::Nearest(type, cell).value().Real();
  return cells;
}

Cells Jostled(Cells cells, ElementType type, int ulps) {
  const Cells ways = Normal(cells.size(), 99) * HUGE_VAL;
  for (int step = 0; step < ulps; ++step) {
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = type == kFloat32
                     ? std::nextafter(static_cast<float>(cells[i]), static_cast<float>(ways[i]))
                     : std::nextafter(cells[i], ways[i]);
    }
  }
  return cells;
}

Cells Differences(const Cells& cells) {
  const size_t count = cells.size() - 1;
  return cells[std::slice(1, count, 1)] - cells[std::slice(0, count, 1)];
}

Cells Changed(Cells cells, double value, size_t first, size_t count, size_t step) {
  cells[std::slice(first, count, step)] = value;
  return cells;
}

void Program::Add(CallId call, Side side, const Array& array) {
  const size_t size = SizeOf(array.type);
  std::vector<std::byte>& bytes = buffers_.emplace_back(array.cells.size() * size);
  for (size_t i = 0; i < array.cells.size(); ++i) {
    std::memcpy(&bytes[i * size], Value::Nearest(array.type, array.cells[i]).value().bytes.data(),
                size);
  }
  FieldInfo field{.name = array.name, .type = array.type, .shape = array.shape};
  if (field.shape.empty()) field.shape = {std::ssize(array.cells)};
  field.strides = DenseStrides(field.shape, field.order, static_cast<int64_t>(size));
  if (array.halo > 0) field.halo = Halo(field.shape.size(), {array.halo, array.halo});
  if (array.fill) field.fill = Value::Nearest(array.type, *array.fill);
  const ArrayView view{MemoryReader(bytes.data()), field.type, field.shape,
                       DenseStrides(field.shape, field.order)};
  memory_->AddCapture({.call = call, .side = side, .has_summary = true}, field, bytes.data(),
                      {.summary = SummaryOf(view, field)});
}

Program& Program::Run(const std::string& path, const Arrays& inputs, const Arrays& outputs,
                      std::vector<MetaItem> meta) {
  const auto outer = latest_.find(path.substr(0, path.rfind('/')));
  const auto earlier = latest_.find(path);
  const Call call{
      .parent = outer == latest_.end() || outer == earlier ? kNone : outer->second,
      .number = earlier == latest_.end() ? 0 : trace().calls()[earlier->second].number + 1};
  const CallId id = latest_[path] = memory_->AddCall(path, call, std::move(meta));
  for (const Array& array : inputs) Add(id, Side::kInput, array);
  for (const Array& array : outputs) Add(id, Side::kOutput, array);
  return *this;
}

testing::AssertionResult Judgement::Says(std::string_view words) const {
  return testing::AssertionResult(report.find(words) != std::string::npos) << report;
}

Judgement Compared(const Program& reference, const Program& run, const DiffOptions& options) {
  Progress progress;
  const DiffResult diff = Diff(reference.trace(), run.trace(), options, progress);
  Judgement judgement{.verdict = WordOf(diff.verdict),
                      .report = DiffReport(diff, Detail::kBrief, Style()).Text()};
  const auto name = [](const Trace& trace, CallId call) {
    return trace.PathOf(call) + "#" + std::to_string(trace.calls()[call].number);
  };
  for (const Finding& finding : diff.findings) {
    const CaptureId id = diff.results[BlamedResult(diff, finding)].run;
    judgement.findings.push_back(name(*diff.run, diff.run->CallOf(id)) + " " +
                                 SideName(diff.run->SideOf(id)) + " " + diff.run->FieldOf(id).name);
  }
  for (const Gap& gap : diff.gaps) {
    const Trace& trace = gap.in_reference ? *diff.reference : *diff.run;
    judgement.gaps.push_back((gap.call == kNone ? "" : name(trace, gap.call)) +
                             (gap.capture == kNone ? "" : " " + trace.FieldOf(gap.capture).name));
  }
  if (diff.findings.empty()) return judgement;
  for (const Cause& cause : diff.findings.front().causes) judgement.causes.emplace_back(cause.word);
  if (const BadCells& cells = BlamedCells(diff.findings.front()); cells.count > 0)
    judgement.worst = cells.worst.front().index;
  return judgement;
}

}  // namespace stagescope::tests
