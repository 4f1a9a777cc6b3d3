#pragma once

#include "record/open_call.hpp"
#include "record/wrapped/touches.hpp"
#include "record/wrapped/variables.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {

// Which part of a routine has just run.
enum class Stretch : uint8_t {
  kEntry,  // None yet: only the numbers that it was given by value are known.
  kInner,  // One before a call or a cut, which hands on its local arrays too.
  kLast,   // The last of several.
  kWhole,
};

// Turns the touches of one stretch into fields, under the names of the variables.
class Fields {
 public:
  // `at_start` names the inputs, if the stretch has swapped arrays.
  Fields(std::vector<Variable> variables, Touches& touches, Stretch stretch,
         std::vector<Variable> at_start = {});

  // Whether it wrote an array, or a floating-point number that outlives it.
  [[nodiscard]] bool HasResult() const;
  // Isolation and jitter change the program's memory. Throws Error.
  void Capture(OpenCall& call);
  // Whether floating-point numbers that outlive the routine were written and are in no field.
  [[nodiscard]] bool HasStrays() const;
  [[nodiscard]] const std::vector<Variable>& variables() const { return variables_; }

 private:
  struct Cell {
    int64_t index;
    Address address;
    uint8_t touch;
    Page* page;
  };
  template <class Visit>
  void ForEachTouched(const Variable& variable, Visit visit) const;
  [[nodiscard]] Cell CellAt(Address address, size_t size) const;
  [[nodiscard]] bool Wants(const Variable& variable, Side side) const;
  void AdoptCellsBeforePointers();
  void CaptureLike(const ExpectedField& expected, const std::vector<ExpectedField>& all,
                   OpenCall& call);
  [[nodiscard]] bool IsSpareCopy(const ExpectedField& field,
                                 const std::vector<ExpectedField>& all) const;
  void CaptureOwn(const Variable& variable, Side side, bool is_rest, OpenCall& call);

  std::vector<Variable> variables_;
  std::vector<Variable> at_start_;
  std::vector<Page*> pages_;
  Stretch stretch_;
};

}  // namespace stagescope::wrapped
