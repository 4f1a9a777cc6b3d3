#include "plugin/control.hpp"

namespace stagescope::plugin {
namespace {

constexpr const char* kIterationMark = "stagescope_iteration_";
// A loop of more lines than this is cut at the loops inside it.
constexpr int kLongNest = 100;

// Absolute, since the program may run anywhere.
std::string SourcePath(tree decl) {
  const std::string file = DECL_SOURCE_FILE(decl);
  return file[0] == '/' ? file : get_src_pwd() + ("/" + file);
}

struct Section {
  int first_line = INT_MAX;
  int last_line = 0;
  std::vector<edge> exits;
  gimple* team = nullptr;  // The call that runs it, if it is a parallel region.
};

void Include(gimple* statement, Section& section) {
  const expanded_location place = expand_location(gimple_location(statement));
  if (place.file == nullptr || strcmp(place.file, DECL_SOURCE_FILE(cfun->decl)) != 0 ||
      gimple_clobber_p(statement) || is_gimple_debug(statement))
    return;
  section.first_line = std::min(section.first_line, place.line);
  section.last_line = std::max(section.last_line, place.line);
}

void FindSections(class loop* outer, std::vector<Section>& sections) {
  for (class loop* nest = outer->inner; nest != nullptr; nest = nest->next) {
    Section section;
    basic_block* blocks = get_loop_body(nest);
    for (unsigned i = 0; i < nest->num_nodes; ++i) {
      for (auto at = gsi_start_bb(blocks[i]); !gsi_end_p(at); gsi_next(&at))
        Include(gsi_stmt(at), section);
    }
    free(static_cast<void*>(blocks));
    if (section.last_line - section.first_line > kLongNest && nest->inner != nullptr &&
        nest->inner->next != nullptr) {
      FindSections(nest, sections);
      continue;
    }
    for (edge exit : get_loop_exit_edges(nest)) {
      if ((exit->flags & EDGE_COMPLEX) == 0) section.exits.push_back(exit);
    }
    if (section.last_line > 0) sections.push_back(std::move(section));
  }
}

void CutSections(const std::vector<gimple*>& statements, Editor& editor) {
  std::vector<Section> sections;
  loop_optimizer_init(AVOID_CFG_MODIFICATIONS);
  FindSections(current_loops->tree_root, sections);
  loop_optimizer_finalize();
  for (gimple* statement : statements) {
    if (StartsWith(CalleeName(statement), "GOMP_parallel"))
      sections.push_back({gimple_lineno(statement), 0, {}, statement});
  }
  for (const Section& section : sections) {
    const std::string text = "S\tline-" + std::to_string(section.first_line) + "\t" +
                             std::to_string(section.first_line) + "\t" + SourcePath(cfun->decl) +
                             "\n";
    for (edge exit : section.exits) {
      editor.Call(contract::kCut, {Text(text)});
      editor.PutOn(exit);
    }
    if (section.team == nullptr) continue;
    editor.Call(contract::kCut, {Text(text)});
    editor.PutAfter(section.team);
  }
}

gcall* IterationMark(size_t depth, tree index, tree start, tree step) {
  tree mark =
      build_fn_decl(kIterationMark, build_varargs_function_type_list(void_type_node, NULL_TREE));
  return gimple_build_call(mark, 4, Number(static_cast<long>(depth)), index, start, step);
}

bool HasCalls(gimple_seq body) {
  const auto find = [](gimple_stmt_iterator* at, bool* handled, walk_stmt_info* /*info*/) {
    const gimple* statement = gsi_stmt(*at);
    const bool is_call = is_gimple_call(statement) && !gimple_call_internal_p(statement) &&
                         !gimple_call_builtin_p(statement);
    *handled = is_call;
    return is_call ? integer_one_node : NULL_TREE;
  };
  walk_stmt_info info{};
  return walk_gimple_seq(body, find, nullptr, &info) != nullptr;
}

tree MarkIterations(gimple_stmt_iterator* at, bool* handled, walk_stmt_info* /*info*/) {
  *handled = gimple_code(gsi_stmt(*at)) == GIMPLE_OMP_TARGET;
  auto* nest = dyn_cast<gomp_for*>(gsi_stmt(*at));
  if (nest == nullptr || gimple_omp_for_kind(nest) != GF_OMP_FOR_KIND_FOR ||
      gimple_omp_for_combined_p(nest) || gimple_omp_for_combined_into_p(nest) ||
      !HasCalls(gimple_omp_body(nest)))
    return NULL_TREE;
  gimple_seq marks = nullptr;
  for (size_t depth = 0; depth < gimple_omp_for_collapse(nest); ++depth) {
    tree index = gimple_omp_for_index(nest, depth);
    tree start = gimple_omp_for_initial(nest, depth);
    tree step = TREE_OPERAND(gimple_omp_for_incr(nest, depth), 1);
    if (!INTEGRAL_TYPE_P(TREE_TYPE(index)) || !is_gimple_val(start) || !is_gimple_val(step))
      return NULL_TREE;
    gimple_seq_add_stmt(&marks, IterationMark(depth + 1, index, start, step));
  }
  auto first = gsi_start(*gimple_omp_body_ptr(nest));
  gsi_insert_seq_before_without_update(&first, marks, GSI_SAME_STMT);
  gsi_insert_before_without_update(at, IterationMark(0, Number(0), Number(0), Number(1)),
                                   GSI_SAME_STMT);
  return NULL_TREE;
}

class IterationPass : public gimple_opt_pass {
 public:
  IterationPass()
      : gimple_opt_pass({GIMPLE_PASS, "stagescope-omp", OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0}, g) {
  }

  bool gate(function* /*body*/) override { return flag_openmp != 0; }
  unsigned execute(function* body) override {
    walk_stmt_info info{};
    gimple_seq statements = gimple_body(body->decl);
    walk_gimple_seq_mod(&statements, MarkIterations, nullptr, &info);
    gimple_set_body(body->decl, statements);
    return 0;
  }
};

}  // namespace

std::string Heading(const Routine& routine) {
  tree decl = routine.node->decl;
  const bool is_main = routine.kind == Routine::Kind::kMain;
  std::string name = is_main ? "main" : NameOf(decl);
  if (DECL_CXX_CONSTRUCTOR_P(decl)) name = NameOf(TYPE_NAME(DECL_CONTEXT(decl)));
  return std::string(is_main ? "M" : "R") + (routine.is_left_out ? "-" : "") +
         (lang_GNU_Fortran() ? "F\t" : "\t") + name + "\t" +
         std::to_string(DECL_SOURCE_LINE(decl)) + "\t" + SourcePath(decl) + "\n";
}

void MarkControl(const Routine& routine, const Routines& routines,
                 const std::vector<gimple*>& statements, tree text, Editor& editor) {
  if (routine.has_sections) CutSections(statements, editor);
  for (gimple* statement : statements) {
    const std::string callee = CalleeSymbol(statement);
    if (gimple_code(statement) == GIMPLE_RETURN) {
      if (routine.kind == Routine::Kind::kTeam) {
        editor.Call(contract::kPart, {});
      } else if (routine.kind != Routine::Kind::kHelper) {
        editor.Call(contract::kLeave, {text});
      }
    } else if (callee == "__cxa_begin_catch") {
      editor.Call(contract::kUnwind, {});
    } else if (callee == "exit" || StartsWith(callee, "_gfortran_stop_")) {
      editor.Call(contract::kExit, {});
    } else if (StartsWith(callee, "GOMP_parallel")) {
      const cgraph_node* team = DefinitionOf(TREE_OPERAND(gimple_call_arg(statement, 0), 0));
      const auto found = routines.find(team->order);
      if (found == routines.end()) continue;
      editor.Call(contract::kFork,
                  {gimple_call_arg(statement, 1), Number(found->second.calls_stages)});
    }
    editor.PutBefore(statement);
  }
  if (routine.kind != Routine::Kind::kTeam) return;
  editor.Call(contract::kJoin, {get_or_create_ssa_default_def(cfun, DECL_ARGUMENTS(cfun->decl))});
  editor.PutAtEntry();
}

opt_pass* NewIterationPass() { return new IterationPass; }

bool ReplaceIteration(gimple* statement, Editor* editor) {
  if (CalleeName(statement) != kIterationMark) return false;
  if (editor != nullptr) {
    const auto argument = [&](unsigned i) {
      return fold_convert(long_integer_type_node, gimple_call_arg(statement, i));
    };
    tree done = fold_build2(MINUS_EXPR, long_integer_type_node, argument(1), argument(2));
    tree number = fold_build2(TRUNC_DIV_EXPR, long_integer_type_node, done, argument(3));
    editor->Call(contract::kIteration, {argument(0), number});
    editor->PutBefore(statement);
  }
  auto at = gsi_for_stmt(statement);
  unlink_stmt_vdef(statement);
  gsi_remove(&at, true);
  release_defs(statement);
  return true;
}

}  // namespace stagescope::plugin
