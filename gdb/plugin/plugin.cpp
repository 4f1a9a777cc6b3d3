// GCC's side of `stagescope wrap`. Each routine keeps its code, and gets a copy that tells the
// recorder what it touches. The copies run only while values are recorded.
#include "plugin/control.hpp"
#include "plugin/tracking.hpp"

#include <dlfcn.h>
#include <plugin-version.h>

// NOLINTNEXTLINE(misc-use-internal-linkage): GCC loads no plugin without it.
__attribute__((visibility("default"))) int plugin_is_GPL_compatible;

namespace stagescope::plugin {
namespace {

// Before the program's own constructors, which may call its routines.
constexpr int kAttachPriority = 101;

constexpr const char* kCopySuffix = ".tracked";

Settings settings;
// The symbol table keeps both alive.
tree entries = NULL_TREE;
tree copies = NULL_TREE;

tree NewTable(size_t size, vec<constructor_elt, va_gc>* contents) {
  tree type = build_array_type_nelts(ptr_type_node, size);
  tree table = build_decl(UNKNOWN_LOCATION, VAR_DECL, create_tmp_var_name("stagescope"), type);
  TREE_STATIC(table) = DECL_ARTIFICIAL(table) = DECL_IGNORED_P(table) = TREE_ADDRESSABLE(table) = 1;
  SET_DECL_ASSEMBLER_NAME(table, DECL_NAME(table));
  if (contents != nullptr) DECL_INITIAL(table) = build_constructor(type, contents);
  DECL_PRESERVE_P(table) = 1;
  varpool_node::finalize_decl(table);
  return table;
}

// The copy is full of calls, so little is gained by the optimisations that take the most time.
// The flags that decide how it rounds stay.
void OptimiseLess(tree decl) {
  cl_optimization saved;
  cl_optimization_save(&saved, &global_options, &global_options_set);
  if (tree own = DECL_FUNCTION_SPECIFIC_OPTIMIZATION(decl))
    cl_optimization_restore(&global_options, &global_options_set, TREE_OPTIMIZATION(own));
  optimize = std::min(optimize, 1);
  for (int* flag : {&flag_tree_pre,
                    &flag_code_hoisting,
                    &flag_tree_vrp,
                    &flag_gcse,
                    &flag_tree_loop_vectorize,
                    &flag_tree_slp_vectorize,
                    &flag_schedule_insns_after_reload,
                    &flag_tree_loop_optimize,
                    &flag_tree_pta,
                    &flag_tree_dom,
                    &flag_thread_jumps,
                    &flag_tree_dse,
                    &flag_dse,
                    &flag_rerun_cse_after_loop,
                    &flag_cse_follow_jumps,
                    &flag_move_loop_invariants,
                    &flag_var_tracking_assignments,
                    &flag_var_tracking,
                    &flag_inline_functions,
                    &flag_ipa_cp,
                    &flag_ipa_sra,
                    &flag_ipa_icf_functions,
                    &flag_partial_inlining,
                    &flag_peephole2,
                    &flag_tree_tail_merge,
                    &flag_crossjumping,
                    &flag_tree_ch,
                    &flag_unroll_loops,
                    &flag_caller_saves,
                    &flag_tree_fre,
                    &flag_tree_sink,
                    &flag_forward_propagate,
                    &flag_optimize_sibling_calls,
                    &flag_lra_remat,
                    &flag_cprop_registers})
    *flag = 0;
  flag_ira_region = IRA_REGION_ONE;
  DECL_FUNCTION_SPECIFIC_OPTIMIZATION(decl) =
      build_optimization_node(&global_options, &global_options_set);
  cl_optimization_restore(&global_options, &global_options_set, &saved);
}

cgraph_node* Copy(const Routine& routine) {
  cgraph_node* copy = routine.node->create_version_clone_with_body(vNULL, nullptr, nullptr, nullptr,
                                                                   nullptr, kCopySuffix + 1);
  tree decl = copy->decl;
  TREE_READONLY(decl) = DECL_PURE_P(decl) = DECL_LOOPING_CONST_OR_PURE_P(decl) = 0;
  DECL_DISREGARD_INLINE_LIMITS(decl) = 0;
  DECL_ATTRIBUTES(decl) = remove_attribute("always_inline", copy_list(DECL_ATTRIBUTES(decl)));
  DECL_UNINLINABLE(decl) = 1;
  copy->local = false;
  OptimiseLess(decl);
  return copy;
}

bool IsCalledFromElsewhere(const Routine& routine) {
  tree decl = routine.node->decl;
  return routine.kind != Routine::Kind::kTeam && !DECL_EXTERNAL(decl) && !DECL_STATIC_CHAIN(decl) &&
         ((TREE_PUBLIC(decl) && !DECL_COMDAT(decl)) || routine.node->address_taken);
}

void EditOriginal(const Routine& routine, const Routines& routines, tree table) {
  const bool is_helper = routine.kind == Routine::Kind::kHelper;
  const bool is_team = routine.kind == Routine::Kind::kTeam;
  Editor editor(routine.node, table, true);
  tree text = Text(Heading(routine));
  MarkControl(routine, routines, StatementsOf(cfun), text, editor);
  if (!is_helper && !is_team) {
    editor.Call(contract::kBegin, {text});
    editor.PutAtEntry();
  }
  // A helper is spared the test, unless code that is not tracked may call it through a pointer.
  if (!is_team && (!is_helper || routine.node->address_taken)) editor.Divert(routine.tracked);
}

// The recorder is looked up when the program starts, so a link needs nothing added.
void Attach(tree table, tree pairs) {
  const auto call = [](const char* name, tree first, tree second) {
    tree decl = build_fn_decl(
        name, build_function_type_list(ptr_type_node, ptr_type_node, TREE_TYPE(second), NULL_TREE));
    SET_DECL_ASSEMBLER_NAME(decl, DECL_NAME(decl));
    return save_expr(build_call_expr(decl, 2, fold_convert(ptr_type_node, first), second));
  };
  const auto unless_null = [](tree pointer, tree then) {
    return build3(COND_EXPR, void_type_node,
                  build2(NE_EXPR, boolean_type_node, pointer, null_pointer_node), then, NULL_TREE);
  };
  tree library = call("dlopen", Text(settings.library), build_int_cst(integer_type_node, RTLD_NOW));
  tree attach = call("dlsym", library, Text(contract::kAttach));
  tree type = build_function_type_list(void_type_node, ptr_type_node, ptr_type_node, NULL_TREE);
  tree work = build_call_nary(void_type_node, fold_convert(build_pointer_type(type), attach), 2,
                              build_fold_addr_expr(table), build_fold_addr_expr(pairs));
  cgraph_build_static_cdtor('I', unless_null(library, unless_null(attach, work)), kAttachPriority);
}

void RemoveIterations() {
  cgraph_node* node = nullptr;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY(node) {
    push_cfun(DECL_STRUCT_FUNCTION(node->decl));
    bool changed = false;
    for (gimple* statement : StatementsOf(cfun))
      changed = ReplaceIteration(statement, nullptr) || changed;
    if (changed) cgraph_edge::rebuild_edges();
    pop_cfun();
  }
}

void WrapFile() {
  Routines routines = ChooseRoutines(settings);
  if (routines.empty()) return;
  tree table = NewTable(contract::kEntries, nullptr);
  vec<constructor_elt, va_gc>* pairs = nullptr;
  for (auto& [order, routine] : routines) {
    tree decl = routine.node->decl;
    if (routine.obstacle == nullptr) {
      routine.tracked = Copy(routine);
    } else if (routine.kind != Routine::Kind::kHelper) {
      inform(DECL_SOURCE_LOCATION(decl), "stagescope leaves %qs as it is: %s", NameOf(decl).c_str(),
             routine.obstacle);
    }
    if (routine.tracked == nullptr || !IsCalledFromElsewhere(routine)) continue;
    for (tree function : {decl, routine.tracked->decl})
      CONSTRUCTOR_APPEND_ELT(pairs, NULL_TREE, build_fold_addr_expr(function));
  }
  CONSTRUCTOR_APPEND_ELT(pairs, NULL_TREE, null_pointer_node);
  for (const auto& [order, routine] : routines) {
    if (routine.tracked == nullptr) continue;
    Track(routine, routines, table);
    EditOriginal(routine, routines, table);
  }
  entries = table;
  copies = NewTable(pairs->length(), pairs);
}

class FilePass : public simple_ipa_opt_pass {
 public:
  FilePass(const char* title, void (*work)())
      : simple_ipa_opt_pass({SIMPLE_IPA_PASS, title, OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0}, g),
        work_(work) {}

  bool gate(function* /*body*/) override { return !in_lto_p && !seen_error(); }
  unsigned execute(function* /*body*/) override {
    work_();
    return 0;
  }

 private:
  void (*work_)();
};

// The original gives each warning.
void SkipWarningsOfCopies(void* runs, void* /*unused*/) {
  if (cfun == nullptr || current_pass == nullptr ||
      NameOf(cfun->decl).find(kCopySuffix) == std::string::npos)
    return;
  const std::string pass = current_pass->name;
  for (const char* part : {"warn", "uninit", "waccess", "wrestrict", "walloca", "nonnullcmp",
                           "infinite-recursion", "pure-const"}) {
    if (pass.find(part) != std::string::npos) *static_cast<bool*>(runs) = false;
  }
}

void RegisterPasses(const char* plugin) {
  register_callback(plugin, PLUGIN_OVERRIDE_GATE, SkipWarningsOfCopies, nullptr);
  const auto wrap = [] {
    WrapFile();
    if (flag_openmp != 0) RemoveIterations();
  };
  const auto attach = [] {
    if (entries != NULL_TREE) Attach(entries, copies);
  };
  // After the second, variables still have their names, and nothing has been inlined. Only after
  // the third does GCC bring a new function into the form of the others.
  for (register_pass_info pass :
       {register_pass_info{NewIterationPass(), "omplower", 1, PASS_POS_INSERT_BEFORE},
        {new FilePass("stagescope", wrap), "build_ssa_passes", 1, PASS_POS_INSERT_AFTER},
        {new FilePass("stagescope-attach", attach), "opt_local_passes", 1, PASS_POS_INSERT_AFTER}})
    register_callback(plugin, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
}

}  // namespace
}  // namespace stagescope::plugin

__attribute__((visibility("default"))) int plugin_init(plugin_name_args* info,
                                                       plugin_gcc_version* version) {
  namespace plugin = stagescope::plugin;
  if (strcmp(version->basever, gcc_version.basever) != 0) return 1;
  for (int i = 0; i < info->argc; ++i) {
    const std::string key = info->argv[i].key;
    const std::string value = info->argv[i].value;
    if (key == "routines") plugin::settings.routines.push_back(value);
    if (key == "sections") plugin::settings.sections.push_back(value);
    if (key == "library") plugin::settings.library = value;
  }
  plugin::RegisterPasses(info->base_name);
  return 0;
}
