#include "plugin/statement_text.hpp"

#include "plugin/choice.hpp"
#include "plugin/contract.hpp"
#include "plugin/description.hpp"

namespace stagescope::plugin {
namespace {

// How many of the conditions around a statement count as its operands.
constexpr int kConditions = 3;

void AddValue(tree value, std::set<gimple*>& seen, std::set<std::string>& names);

// The user's variables in registers that a value is computed from; "r" for the latest result of a
// function, and "r:NAME" for that of this one.
void AddOperands(gimple* statement, std::set<gimple*>& seen, std::set<std::string>& names) {
  if (!seen.insert(statement).second) return;
  if (is_gimple_call(statement) && !gimple_call_builtin_p(statement)) {
    names.insert("r");
    if (tree callee = gimple_call_fndecl(statement))
      names.insert("r:" + SourceName(DECL_ORIGIN(callee)));
  }
  ssa_op_iter at;
  use_operand_p use = nullptr;
  FOR_EACH_PHI_OR_STMT_USE(use, statement, at, SSA_OP_USE)
  AddValue(USE_FROM_PTR(use), seen, names);
}

void AddValue(tree value, std::set<gimple*>& seen, std::set<std::string>& names) {
  if (TREE_CODE(value) != SSA_NAME) return;
  tree type = TREE_TYPE(value);
  if (tree decl = UsersReal(value)) {
    const bool is_given = SSA_NAME_IS_DEFAULT_DEF(value);
    names.insert(is_given ? "a" : std::to_string(DECL_UID(decl)));
  } else if ((FLOAT_TYPE_P(type) || TREE_CODE(type) == BOOLEAN_TYPE) &&
             !SSA_NAME_IS_DEFAULT_DEF(value)) {
    AddOperands(SSA_NAME_DEF_STMT(value), seen, names);
  }
}

}  // namespace

tree UsersReal(tree operand) {
  if (operand == NULL_TREE || TREE_CODE(operand) != SSA_NAME || !FLOAT_TYPE_P(TREE_TYPE(operand)))
    return NULL_TREE;
  tree decl = SSA_NAME_VAR(operand);
  return decl != NULL_TREE && !DECL_ARTIFICIAL(decl) && !SourceName(decl).empty() ? decl
                                                                                  : NULL_TREE;
}

tree Describe(gimple* statement, tree type, const std::string& name, const std::string& identity,
              tree only_from) {
  std::set<gimple*> seen;
  std::set<std::string> operands;
  only_from == NULL_TREE ? AddOperands(statement, seen, operands)
                         : AddValue(only_from, seen, operands);
  std::set<std::string> tested;
  basic_block block = gimple_bb(statement);
  for (int left = kConditions; left > 0 && block != nullptr;) {
    basic_block above = get_immediate_dominator(CDI_DOMINATORS, block);
    gimple* test =
        above != nullptr && single_pred_p(block) ? gsi_stmt(gsi_last_bb(above)) : nullptr;
    if (test != nullptr && gimple_code(test) == GIMPLE_COND) {
      AddOperands(test, seen, tested);
      --left;
    }
    block = above;
  }
  const expanded_location place = expand_location(gimple_location(statement));
  // What the library's code assigns is told at the user's next statement.
  const bool is_known = !IsInLibrary(gimple_location(statement));
  const int code = CodeOf(type);
  std::string text =
      std::string(1, code == 0 && SCALAR_FLOAT_TYPE_P(type) ? contract::kOtherReal
                                                            : static_cast<char>('A' + code)) +
      "\t" + name + "\t" + identity + "\t" + std::to_string(is_known ? place.line : 0) + "\t" +
      (is_known ? place.file : "") + "\t" + SourceName(DECL_ORIGIN(cfun->decl)) + "\t";
  for (const std::string& operand : operands) text += operand + " ";
  for (const std::string& operand : tested) text += "?" + operand + " ";
  return Text(text + "\t" + (is_known && place.file[0] != '/' ? get_src_pwd() : ""));
}

}  // namespace stagescope::plugin
