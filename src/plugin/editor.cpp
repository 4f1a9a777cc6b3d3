#include "plugin/editor.hpp"

namespace stagescope::plugin {
namespace {

edge EntryEdge() { return single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun)); }

tree ValueAtEntry(tree decl) {
  return is_gimple_reg(decl) ? get_or_create_ssa_default_def(cfun, decl) : decl;
}

}  // namespace

Editor::Editor(cgraph_node* node, tree table, bool is_original)
    : node_(node), table_(table), is_original_(is_original) {
  push_cfun(DECL_STRUCT_FUNCTION(node->decl));
}

Editor::~Editor() {
  free_dominance_info(CDI_DOMINATORS);
  loops_state_set(LOOPS_NEED_FIXUP);
  mark_virtual_operands_for_renaming(cfun);
  update_ssa(TODO_update_ssa_only_virtuals);
  cgraph_edge::rebuild_edges();
  free_dominance_info(CDI_DOMINATORS);
  pop_cfun();
}

tree Editor::Value(tree expression) {
  gimple_seq steps = nullptr;
  tree value = force_gimple_operand(unshare_expr(expression), &steps, true, NULL_TREE);
  gimple_seq_add_seq_without_update(&pending_, steps);
  return value;
}

void Editor::Assign(tree target, tree expression) {
  tree value = Value(fold_convert(TREE_TYPE(target), expression));
  gimple_seq_add_stmt_without_update(&pending_, gimple_build_assign(target, value));
}

tree Editor::Load(contract::Entry entry, tree type, gimple_seq& into) const {
  tree value = make_ssa_name(type);
  tree cell = build2(MEM_REF, type, build_fold_addr_expr(table_),
                     build_int_cst(build_pointer_type(ptr_type_node), entry * sizeof(void*)));
  gimple_seq_add_stmt_without_update(&into, gimple_build_assign(value, cell));
  return value;
}

tree Editor::Call(contract::Entry entry, const std::vector<tree>& arguments, tree result) {
  auto_vec<tree> types;
  auto_vec<tree> values;
  for (tree argument : arguments) {
    tree type = POINTER_TYPE_P(TREE_TYPE(argument)) ? ptr_type_node : long_integer_type_node;
    if (SCALAR_FLOAT_TYPE_P(TREE_TYPE(argument))) type = double_type_node;
    types.safe_push(type);
    values.safe_push(Value(fold_convert(type, argument)));
  }
  tree type = build_function_type_array(result, static_cast<int>(types.length()), types.address());
  gcall* call = gimple_build_call_vec(Load(entry, build_pointer_type(type), pending_), values);
  gimple_call_set_nothrow(call, true);
  if (result != void_type_node) gimple_call_set_lhs(call, make_ssa_name(result));
  gimple_seq_add_stmt_without_update(&pending_, call);
  return gimple_call_lhs(call);
}

gimple_seq Editor::Take(location_t place) {
  for (auto at = gsi_start(pending_); !gsi_end_p(at); gsi_next(&at))
    gimple_set_location(gsi_stmt(at), place);
  return std::exchange(pending_, nullptr);
}

basic_block Editor::Branch(edge& way, tree_code comparison, contract::Mode mode) const {
  free_dominance_info(CDI_DOMINATORS);
  basic_block test = split_edge(way);
  way = single_succ_edge(test);
  split_edge(way);
  way = single_succ_edge(test);
  gimple_seq steps = nullptr;
  tree now = Load(contract::kMode, ptr_type_node, steps);
  gimple_seq_add_stmt_without_update(
      &steps,
      gimple_build_cond(comparison, now, build_int_cst(ptr_type_node, mode), NULL_TREE, NULL_TREE));
  auto end = gsi_last_bb(test);
  gsi_insert_seq_after(&end, steps, GSI_NEW_STMT);
  basic_block taken = create_empty_bb(test);
  add_bb_to_loop(taken, test->loop_father);
  way->flags = EDGE_FALSE_VALUE;
  way->probability = profile_probability::very_likely();
  make_edge(test, taken, EDGE_TRUE_VALUE)->probability = profile_probability::very_unlikely();
  return taken;
}

void Editor::PutOn(edge way) {
  if (pending_ == nullptr) return;
  gimple* last = gsi_stmt(gsi_last_bb(way->src));
  gimple_seq steps =
      Take(last == nullptr ? DECL_SOURCE_LOCATION(node_->decl) : gimple_location(last));
  if (!is_original_) {
    gsi_insert_seq_on_edge_immediate(way, steps);
    return;
  }
  basic_block taken = Branch(way, NE_EXPR, contract::kOff);
  make_single_succ_edge(taken, way->dest, EDGE_FALLTHRU);
  auto end = gsi_last_bb(taken);
  gsi_insert_seq_after(&end, steps, GSI_NEW_STMT);
}

void Editor::PutAtEntry() { PutOn(single_succ_edge(split_edge(EntryEdge()))); }

void Editor::PutBefore(gimple* statement) {
  if (pending_ == nullptr) return;
  auto at = gsi_for_stmt(statement);
  if (!is_original_) {
    gsi_insert_seq_before(&at, Take(gimple_location(statement)), GSI_SAME_STMT);
    return;
  }
  gsi_prev(&at);
  basic_block block = gimple_bb(statement);
  PutOn(gsi_end_p(at) ? split_block_after_labels(block) : split_block(block, gsi_stmt(at)));
}

void Editor::PutAfter(gimple* statement) {
  if (pending_ == nullptr) return;
  if (stmt_ends_bb_p(statement)) {
    edge onward = find_fallthru_edge(gimple_bb(statement)->succs);
    if (onward != nullptr) PutOn(onward);
    pending_ = nullptr;
  } else if (is_original_) {
    PutOn(split_block(gimple_bb(statement), statement));
  } else {
    auto at = gsi_for_stmt(statement);
    gsi_insert_seq_after(&at, Take(gimple_location(statement)), GSI_SAME_STMT);
  }
}

void Editor::Divert(cgraph_node* tracked) {
  edge way = EntryEdge();
  basic_block taken = Branch(way, EQ_EXPR, contract::kTracking);
  make_single_succ_edge(taken, EXIT_BLOCK_PTR_FOR_FN(cfun), 0);
  auto_vec<tree> arguments;
  for (tree decl = DECL_ARGUMENTS(node_->decl); decl != NULL_TREE; decl = DECL_CHAIN(decl)) {
    const bool is_in_memory = is_gimple_reg_type(TREE_TYPE(decl)) && !is_gimple_reg(decl);
    arguments.safe_push(is_in_memory ? Value(decl) : ValueAtEntry(decl));
  }
  gcall* call = gimple_build_call_vec(tracked->decl, arguments);
  if (cfun->static_chain_decl != NULL_TREE)
    gimple_call_set_chain(call, ValueAtEntry(cfun->static_chain_decl));
  tree result = DECL_RESULT(node_->decl);
  tree returned = NULL_TREE;
  if (DECL_BY_REFERENCE(result)) {
    returned = ValueAtEntry(result);
    gimple_call_set_lhs(call, build_simple_mem_ref(returned));
    gimple_call_set_return_slot_opt(call, true);
  } else if (tree type = TREE_TYPE(result); !VOID_TYPE_P(type)) {
    returned = aggregate_value_p(result, node_->decl) ? result : create_tmp_var(type);
    if (is_gimple_reg_type(type)) returned = make_ssa_name(type);
    gimple_call_set_lhs(call, returned);
  }
  gimple_seq_add_stmt_without_update(&pending_, call);
  gimple_seq_add_stmt_without_update(&pending_, gimple_build_return(returned));
  auto end = gsi_last_bb(taken);
  gsi_insert_seq_after(&end, Take(DECL_SOURCE_LOCATION(node_->decl)), GSI_NEW_STMT);
}

}  // namespace stagescope::plugin
