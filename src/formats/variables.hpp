#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trace/view.hpp"

// What the readers of array files return, and how that becomes a trace.
namespace stagescope {

struct Variable {
  FieldInfo field;
  std::function<std::shared_ptr<const ArrayReader>()> open;  // Throws Error.
  bool has_records = false;                                  // Its first axis counts them.
  std::function<void()> check_sum;  // If the format has one that reading does not check.
};

struct VariableFile {
  std::string format;
  std::vector<Variable> variables;
  std::vector<Skipped> skipped;
  std::vector<MetaItem> attributes;
  std::vector<std::string> parts;  // The names of the files beside it that it has read too.
  bool is_one_array = false;
  bool is_directory = false;
  bool pads_shapes = false;

  // Lists the variable as skipped if no field can describe it.
  void Add(Variable variable);
  // An array that is in memory.
  template <class Cells>
  void AddHeld(FieldInfo field, Cells cells) {
    auto reader = ReaderOf([cells = std::move(cells)](uint64_t offset, size_t, Buffer&) {
      return reinterpret_cast<const std::byte*>(cells.data()) + offset;
    });
    Add({std::move(field), [reader] { return reader; }});
  }
  // Each line loses the blanks and zeros that pad it.
  void AddText(const std::string& name, const std::vector<std::string>& lines);
};

// The bytes from `start` on.
std::shared_ptr<const ArrayReader> ReaderFrom(std::shared_ptr<const ArrayReader> whole,
                                              uint64_t start);

inline constexpr uint64_t kMostTextBytes = uint64_t{64} << 20U;
inline constexpr const char* kTooMuchText = "it is over the limit of 64 MiB for text";

// The variables are the outputs of one call, and each record those of a further one. Variables
// that all have names from CaptureKey become the calls that those name.
Trace TraceOfVariables(const std::string& path, VariableFile file);

// "diffusion/flux#7@step=7/output/flx"
std::string CaptureKey(const Trace& trace, CaptureId capture);

}  // namespace stagescope
