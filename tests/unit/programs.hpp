#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <valarray>

#include "diff/diff.hpp"
#include "trace/memory_trace.hpp"

// Small programs as traces in memory, and what a comparison says of them.
namespace stagescope::tests {

using Cells = std::valarray<double>;
using enum ElementType;

// Standard normal, and the same on every machine.
Cells Normal(size_t count, uint64_t seed = 0);
// start, start + step, ...
Cells Ramp(size_t count, double start = 0, double step = 1);
Cells Rounded(Cells cells, ElementType type);
// Each cell moved up or down by that many representable numbers.
Cells Jostled(Cells cells, ElementType type = kFloat64, int ulps = 1);
// Each cell less the one before it.
Cells Differences(const Cells& cells);
// With `count` cells set, from `first` on and `step` apart.
Cells Changed(Cells cells, double value, size_t first, size_t count = 1, size_t step = 1);

struct Array {
  std::string name;
  Cells cells;
  ElementType type = kFloat64;
  Shape shape;  // By default, one axis.
  int64_t halo = 0;
  std::optional<double> fill;
};
using Arrays = std::vector<Array>;

class Program {
 public:
  Program() = default;
  Program(const Arrays& inputs, const Arrays& outputs) { Run("stage", inputs, outputs); }

  // Adds a call. It lies inside the latest call of the path before its last '/', if there is one.
  Program& Run(const std::string& path, const Arrays& inputs, const Arrays& outputs,
               std::vector<MetaItem> meta = {});
  [[nodiscard]] const Trace& trace() const { return memory_->trace(); }

 private:
  void Add(CallId call, Side side, const Array& array);

  std::unique_ptr<MemoryTrace> memory_ = std::make_unique<MemoryTrace>();
  std::deque<std::vector<std::byte>> buffers_;
  std::map<std::string, CallId> latest_;
};

struct Judgement {
  std::string verdict;
  std::vector<std::string> findings;  // As "flux#3 output f".
  std::vector<std::string> gaps;      // As "step#2", with the field's name if there is one.
  std::vector<std::string> causes;    // Of the first finding, as is the next.
  Index worst;
  std::string report;

  [[nodiscard]] bool passes() const { return verdict == "identical" || verdict == "equivalent"; }
  [[nodiscard]] testing::AssertionResult Says(std::string_view words) const;
};
using Texts = std::vector<std::string>;

Judgement Compared(const Program& reference, const Program& run, const DiffOptions& options = {});

}  // namespace stagescope::tests
