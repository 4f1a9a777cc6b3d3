#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/element_type.hpp"

// What the compiler has said of a routine.
namespace stagescope::wrapped {

struct Type {
  enum class Kind : char {
    kNothing = 'x',
    kNumber = 'n',
    kPointer = 'p',    // To any number of them.
    kReference = 'r',  // To one.
    kArray = 'a',
    kRecord = 's',
    kVector = 'v',      // std::vector
    kDescriptor = 'd',  // gfortran's, of an array
  };
  struct Bound {
    std::optional<int64_t> constant;
    std::optional<size_t> slot;

    [[nodiscard]] std::optional<int64_t> In(const int64_t* slots) const;
  };
  struct Member {
    std::string name;  // Empty if it is to stay out of a field's name.
    int64_t offset = 0;
    size_t type = 0;
  };

  Kind kind = Kind::kNothing;
  int64_t size = 0;  // 0 if it is not a constant.
  size_t inner = 0;  // An index of the routine's types; or of a number, its ElementType.
  size_t rank = 0;
  Bound lower;
  Bound upper;
  std::vector<Member> members;
};

// kGiven is how the compiler tells of an argument that is one number with intent(in).
enum class Role : char {
  kArgument = 'a',
  kGiven = 'i',
  kResult = 'r',
  kGlobal = 'g',
  kLocal = 'l'
};

struct Declaration {
  Role role = Role::kArgument;
  bool is_direct = false;  // Its slot holds its value, and not its address.
  bool is_written = false;
  size_t slot = 0;
  size_t type = 0;
  std::string name;
  bool is_by_value = false;  // One number, which the routine was given or returns.
};

struct Routine {
  bool is_main = false;
  bool is_fortran = false;
  std::string name;
  int64_t line = 0;
  std::string file;
  std::vector<Type> types;
  std::vector<Declaration> declarations;
  size_t slot_count = 0;
  bool is_left_out = false;  // Of the main program: its own code is no stage.

  // The text is a constant of the program, and is parsed once. Thread-safe.
  static const Routine& Of(const char* text);
};

}  // namespace stagescope::wrapped
