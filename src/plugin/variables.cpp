#include "plugin/variables.hpp"

#include "plugin/control.hpp"

namespace stagescope::plugin {
namespace {

// Of a variable in a register that the user named, or that holds an array of theirs; else null.
tree NamedVariable(tree operand) {
  tree decl =
      operand != NULL_TREE && TREE_CODE(operand) == SSA_NAME ? SSA_NAME_VAR(operand) : NULL_TREE;
  return decl != NULL_TREE && !SourceName(decl).empty() ? decl : NULL_TREE;
}

bool IsFrame(tree decl) { return SourceName(decl) == "FRAME" || SourceName(decl) == "CHAIN"; }

// gfortran lists the intents in a string: two letters for the result, and two for each argument.
bool IsGivenNumber(tree decl) {
  tree type = TREE_TYPE(decl);
  tree intents = lookup_attribute("fn spec", TYPE_ATTRIBUTES(TREE_TYPE(cfun->decl)));
  if (intents == NULL_TREE || TREE_CODE(decl) != PARM_DECL || TREE_CODE(type) != REFERENCE_TYPE ||
      !FLOAT_TYPE_P(TREE_TYPE(type)))
    return false;
  tree text = TREE_VALUE(TREE_VALUE(intents));
  const int at = 2 * (1 + list_length(DECL_ARGUMENTS(cfun->decl)) - list_length(decl));
  return at < TREE_STRING_LENGTH(text) && TREE_STRING_POINTER(text)[at] == 'r';
}

// The members of these are variables in their own right.
std::string PrefixOf(tree decl) {
  const bool is_common_block = lang_GNU_Fortran() && VAR_P(decl) && DECL_COMMON(decl);
  return IsFrame(decl) || is_common_block || NameOf(decl) == "this" ? "" : SourceName(decl);
}

}  // namespace

tree RootOf(tree operand) {
  while (operand != NULL_TREE && !DECL_P(operand)) {
    if (TREE_CODE(operand) == COMPONENT_REF && !IsDescriptor(TREE_TYPE(TREE_OPERAND(operand, 0))))
      return TREE_OPERAND(operand, 1);
    if (handled_component_p(operand) || TREE_CODE(operand) == MEM_REF ||
        TREE_CODE(operand) == ADDR_EXPR) {
      operand = TREE_OPERAND(operand, 0);
      continue;
    }
    tree decl = NamedVariable(operand);
    const bool is_computed =
        TREE_CODE(operand) == SSA_NAME && is_gimple_assign(SSA_NAME_DEF_STMT(operand));
    if (!is_computed || (decl != NULL_TREE && !DECL_ARTIFICIAL(decl))) return decl;
    operand = gimple_assign_rhs1(SSA_NAME_DEF_STMT(operand));
  }
  return operand;
}

Variables::Variables(const Routine& routine, const std::vector<gimple*>& statements, Editor& editor)
    : editor_(editor),
      is_frame_(routine.kind == Routine::Kind::kStage || routine.kind == Routine::Kind::kMain),
      is_main_(routine.kind == Routine::Kind::kMain) {
  for (gimple* statement : statements) {
    if (gimple_store_p(statement) && !gimple_clobber_p(statement))
      written_.insert(RootOf(gimple_get_lhs(statement)));
  }
  const auto add_argument = [&](tree decl, const std::string& name) {
    const bool is_direct = is_gimple_reg(decl);
    tree type = TREE_TYPE(decl);
    if (NameOf(decl) == "this" || IsFrame(decl)) type = build_reference_type(TREE_TYPE(type));
    if ((!is_direct || int_size_in_bytes(type) <= 8) &&
        description_.Add(decl, type, name, IsGivenNumber(decl) ? 'i' : 'a', is_direct,
                         written_.count(decl) > 0))
      at_entry_.push_back(decl);
  };
  tree result = DECL_RESULT(cfun->decl);
  if (routine.kind == Routine::Kind::kStage) {
    for (tree decl = DECL_ARGUMENTS(cfun->decl); decl != NULL_TREE; decl = DECL_CHAIN(decl)) {
      // Fortran passes the length of a text too.
      if (lang_GNU_Fortran() && DECL_ARTIFICIAL(decl) && INTEGRAL_TYPE_P(TREE_TYPE(decl))) continue;
      add_argument(decl, StartsWith(NameOf(decl), "__result") ? "result" : PrefixOf(decl));
    }
    if (cfun->static_chain_decl != NULL_TREE) add_argument(cfun->static_chain_decl, "");
    if (DECL_BY_REFERENCE(result)) {
      add_argument(result, "result");
    } else if (tree type = TREE_TYPE(result);
               !is_gimple_reg_type(type) || int_size_in_bytes(type) <= 16) {
      description_.Add(result, type, "result", 'r', is_gimple_reg_type(type), true);
    }
  }
  for (gimple* statement : statements) AddUsedBy(statement);
  // A complex result takes two slots, and is the last that is written.
  slots_ = create_tmp_var(build_array_type_nelts(
      long_integer_type_node, static_cast<unsigned>(description_.slot_count() + 2)));
  TREE_ADDRESSABLE(slots_) = 1;
  text_ = Text(Heading(routine) + description_.Text() + "end " +
               std::to_string(description_.slot_count()));
}

void Variables::AddInMemory(tree decl, char role) {
  if (description_.Add(decl, TREE_TYPE(decl), PrefixOf(decl), role, false,
                       written_.count(decl) > 0))
    at_entry_.push_back(decl);
}

void Variables::AddUsedBy(gimple* statement) {
  if (gimple_clobber_p(statement)) return;
  for (unsigned i = 0; i < gimple_num_ops(statement); ++i) {
    tree operand = gimple_op(statement, i);
    if (operand != NULL_TREE && TREE_CODE(operand) == ADDR_EXPR) operand = TREE_OPERAND(operand, 0);
    tree decl = operand == NULL_TREE ? NULL_TREE : get_base_address(operand);
    if (decl == NULL_TREE || !VAR_P(decl) || DECL_HARD_REGISTER(decl) ||
        (DECL_ARTIFICIAL(decl) && !IsFrame(decl) && !is_global_var(decl)) ||
        SourceName(decl).empty())
      continue;
    if (!is_global_var(decl)) {
      // What a main program shares with the routines that it contains serves as their globals.
      if (is_frame_ && !is_gimple_reg(decl))
        AddInMemory(decl, is_main_ && IsFrame(decl) ? 'g' : 'l');
    } else if (!DECL_IN_SYSTEM_HEADER(decl) && !DECL_ARTIFICIAL(decl) &&
               (!IsConstant(decl) || POINTER_TYPE_P(TREE_TYPE(decl)))) {
      AddInMemory(decl, 'g');
    }
  }
  tree pointer = NamedVariable(gimple_get_lhs(statement));
  if (!is_frame_ || pointer == NULL_TREE || !VAR_P(pointer) || !POINTER_TYPE_P(TREE_TYPE(pointer)))
    return;
  const bool holds_array = gimple_alloca_call_p(statement);
  if ((holds_array || !DECL_ARTIFICIAL(pointer)) &&
      description_.Add(pointer, TREE_TYPE(pointer), SourceName(pointer), 'l', true, false))
    pointers_.insert(pointer);
}

tree Variables::Slot(tree decl, tree type) const {
  const bool is_result = TREE_CODE(decl) == RESULT_DECL && is_gimple_reg_type(TREE_TYPE(decl)) &&
                         !DECL_BY_REFERENCE(decl);
  const int slot = is_result ? description_.slot_count() : description_.SlotOf(decl);
  return build2(MEM_REF, type, build_fold_addr_expr(slots_),
                build_int_cst(build_pointer_type(char_type_node), slot * 8L));
}

void Variables::Follow(gimple* statement) {
  if (auto* exit = dyn_cast<greturn*>(statement)) {
    tree result = DECL_RESULT(cfun->decl);
    tree value = gimple_return_retval(exit);
    if (value == NULL_TREE || DECL_BY_REFERENCE(result) || description_.SlotOf(result) < 0) return;
    if (!is_gimple_reg_type(TREE_TYPE(value))) {
      mark_addressable(value);
      value = build_fold_addr_expr(value);
    }
    editor_.Assign(Slot(result, TREE_TYPE(value)), value);
    editor_.PutBefore(statement);
    if (is_gimple_reg_type(TREE_TYPE(result))) returns_.push_back(exit);
    return;
  }
  tree value = gimple_get_lhs(statement);
  if (value == NULL_TREE || TREE_CODE(value) != SSA_NAME || SSA_NAME_VAR(value) == NULL_TREE)
    return;
  tree decl = SSA_NAME_VAR(value);
  tree type = long_integer_type_node;
  if (pointers_.count(decl) > 0) {
    editor_.Assign(Slot(decl, ptr_type_node), value);
  } else if (description_.IsBound(decl)) {
    // Odd, so that 0 stands for one that is not known yet.
    tree doubled = fold_build2(MULT_EXPR, type, fold_convert(type, value), Number(2));
    editor_.Assign(Slot(decl, type), fold_build2(PLUS_EXPR, type, doubled, Number(1)));
  }
  editor_.PutAfter(statement);
}

void Variables::Enter() {
  if (!is_frame_ && at_entry_.empty()) return;
  // Isolation may have replaced the result.
  for (greturn* exit : returns_) {
    tree type = TREE_TYPE(gimple_return_retval(exit));
    gimple_return_set_retval(exit, editor_.Value(Slot(DECL_RESULT(cfun->decl), type)));
    editor_.PutBefore(exit);
    update_stmt(exit);
  }
  tree start = build_fold_addr_expr(slots_);
  for (tree decl : at_entry_) {
    if (is_gimple_reg(decl)) {
      editor_.Assign(Slot(decl, TREE_TYPE(decl)), get_or_create_ssa_default_def(cfun, decl));
    } else {
      TREE_ADDRESSABLE(decl) = 1;
      editor_.Assign(Slot(decl, ptr_type_node), build_fold_addr_expr(decl));
    }
  }
  editor_.Call(is_frame_ ? contract::kEnter : contract::kUse, {text_, start});
  editor_.PutAtEntry();
  if (!is_frame_) return;
  auto first = gsi_start_bb(split_edge(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun))));
  gsi_insert_after(&first,
                   gimple_build_assign(slots_, build_constructor(TREE_TYPE(slots_), nullptr)),
                   GSI_NEW_STMT);
}

}  // namespace stagescope::plugin
