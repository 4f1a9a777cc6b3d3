#pragma once

#include "plugin/gcc.hpp"

namespace stagescope::plugin {

// The user's floating-point variable that a value in a register is of; else null.
tree UsersReal(tree operand);

// "type \t name \t identity \t line \t file \t routine \t operands \t directory", for a statement
// of the current function, whose dominators must be known. With `only_from`, that value stands for
// its operands.
tree Describe(gimple* statement, tree type, const std::string& name, const std::string& identity,
              tree only_from = NULL_TREE);

}  // namespace stagescope::plugin
