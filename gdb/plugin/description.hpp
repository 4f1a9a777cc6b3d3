#pragma once

#include "plugin/gcc.hpp"

namespace stagescope::plugin {

// The stagescope_type of a number; 0 for anything else, and for characters.
int CodeOf(tree type);
// Whether it is the record in which gfortran keeps the bounds of an array.
bool IsDescriptor(tree type);
// The name that the user gave it, which the compiler may have added to. Empty if there is none.
std::string SourceName(tree decl);

// The text from which the recorder finds a routine's variables. The routine keeps each one's
// address, or its value if it lives in a register, in a slot of an array.
class Description {
 public:
  // False if it holds no numbers, and so has no slot. `role` is one of Variable::Role.
  bool Add(tree decl, tree type, const std::string& name, char role, bool is_direct,
           bool is_written);
  // -1 if it has none.
  [[nodiscard]] int SlotOf(tree decl) const;
  [[nodiscard]] bool IsBound(tree decl) const { return bounds_.count(DECL_ORIGIN(decl)) > 0; }
  [[nodiscard]] int slot_count() const { return static_cast<int>(slots_.size()); }
  [[nodiscard]] std::string Text() const;

 private:
  int NewSlot(tree decl);
  // The number of its line, or -1 if it holds no numbers.
  int TypeNumber(tree type);
  std::string LineOf(tree type);
  std::string RecordLine(tree type, const std::string& size);
  std::string ArrayLine(tree type, const std::string& size);
  std::string Bound(tree bound);

  std::map<tree, int> slots_;
  std::set<tree> bounds_;
  std::map<tree, int> type_numbers_;
  std::vector<std::string> types_;
  std::string variables_;
};

}  // namespace stagescope::plugin
