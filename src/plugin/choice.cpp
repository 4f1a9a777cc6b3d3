#include "plugin/choice.hpp"

#include "plugin/description.hpp"

namespace stagescope::plugin {
namespace {

// A loop over corners, species or the points of a stencil ends at a constant of at most this.
constexpr long kShortLoop = 32;

constexpr const char* kUnchanging = "stagescope unchanging";

struct Facts {
  struct Call {
    cgraph_node* callee;
    bool is_in_loop;
  };
  std::vector<Call> calls;
  bool touches = false;
  bool fills = false;
  bool calls_elsewhere = false;
  bool launches = false;  // It stands for a kernel on the host.
  bool uses_device = false;
  bool has_loop = false;
  bool has_long_loop = false;
  bool is_called_per_cell = false;
  bool is_called_by_main = false;
};

bool IsTeamBody(tree decl) { return NameOf(decl).find("._omp_fn.") != std::string::npos; }

// nvcc launches a kernel through a function of its name, which calls such a one.
bool IsStub(const std::string& name) { return name.find("__device_stub") != std::string::npos; }

bool IsMain(tree decl) {
  if (!lang_GNU_Fortran()) return MAIN_NAME_P(DECL_NAME(decl)) && TREE_PUBLIC(decl);
  return DECL_ASSEMBLER_NAME(decl) == get_identifier("MAIN__");
}

bool IsShort(class loop* nest) {
  for (edge exit : get_loop_exit_edges(nest)) {
    gimple* test = gsi_stmt(gsi_last_bb(exit->src));
    if (test == nullptr || gimple_code(test) != GIMPLE_COND) continue;
    tree limit = gimple_cond_rhs(test);
    // gfortran tests a flag, which holds the comparison.
    if (tree flag = gimple_cond_lhs(test);
        TREE_CODE(flag) == SSA_NAME && TREE_CODE(TREE_TYPE(flag)) == BOOLEAN_TYPE) {
      gimple* comparison = SSA_NAME_DEF_STMT(flag);
      if (!is_gimple_assign(comparison) || gimple_num_ops(comparison) != 3) continue;
      limit = gimple_assign_rhs2(comparison);
    }
    if (tree_fits_shwi_p(limit) && tree_to_shwi(limit) > 0 && tree_to_shwi(limit) <= kShortLoop)
      return true;
  }
  return false;
}

void LearnOfCall(gcall* call, bool is_system, Facts& facts) {
  const bool is_in_loop = loop_depth(gimple_bb(call)->loop_father) > 0;
  tree decl = gimple_call_fndecl(call);
  for (unsigned i = 0; i < gimple_call_num_args(call); ++i) {
    tree argument = gimple_call_arg(call, i);
    if (TREE_CODE(argument) != ADDR_EXPR || TREE_CODE(TREE_OPERAND(argument, 0)) != FUNCTION_DECL)
      continue;
    cgraph_node* team = DefinitionOf(TREE_OPERAND(argument, 0));
    if (team != nullptr && IsTeamBody(team->decl)) facts.calls.push_back({team, is_in_loop});
  }
  facts.touches = facts.touches || AtomicallyWritten(call) > 0;
  facts.launches = facts.launches || IsStub(CalleeName(call));
  facts.uses_device = facts.uses_device || StartsDeviceWork(CalleeName(call));
  facts.touches = facts.touches || facts.uses_device;
  if (cgraph_node* callee = DefinitionOf(decl)) {
    facts.touches =
        facts.touches || lookup_attribute("artificial", DECL_ATTRIBUTES(decl)) != NULL_TREE;
    facts.calls.push_back({callee, is_in_loop});
  } else if (decl != NULL_TREE && !IsLibraryFunction(decl)) {
    facts.touches = true;
    facts.calls_elsewhere = facts.calls_elsewhere || VOID_TYPE_P(gimple_call_return_type(call));
  } else if (!gimple_call_internal_p(call)) {
    facts.fills = facts.fills || StartsWith(CalleeName(call), "mem");
    // Fortran's array intrinsics are loops.
    const std::string name = CalleeName(call);
    const bool is_intrinsic = StartsWith(name, "_gfortran_") && gimple_call_num_args(call) > 1 &&
                              name.find("transfer") == std::string::npos &&
                              POINTER_TYPE_P(TREE_TYPE(gimple_call_arg(call, 0))) &&
                              IsDescriptor(TREE_TYPE(TREE_TYPE(gimple_call_arg(call, 0))));
    facts.has_loop = facts.has_loop || is_intrinsic;
    // It may allocate, or fill what it is given.
    facts.touches = facts.touches || !is_system || decl == NULL_TREE ||
                    CalleeName(call) == "posix_memalign" || DECL_IS_OPERATOR_NEW_P(decl) ||
                    DECL_IS_OPERATOR_DELETE_P(decl) || StartsWith(CalleeName(call), "mem") ||
                    DECL_IS_MALLOC(decl) || CalleeName(call) == "free";
  }
}

Facts FactsOf(cgraph_node* node) {
  function* body = DECL_STRUCT_FUNCTION(node->decl);
  const bool is_system = IsInLibrary(DECL_SOURCE_LOCATION(node->decl));
  Facts facts;
  push_cfun(body);
  loop_optimizer_init(AVOID_CFG_MODIFICATIONS);
  for (class loop* nest : loops_list(body, 0)) {
    facts.has_loop = true;
    facts.has_long_loop = facts.has_long_loop || !IsShort(nest);
  }
  for (gimple* statement : StatementsOf(body)) {
    if (auto* call = dyn_cast<gcall*>(statement)) LearnOfCall(call, is_system, facts);
    if (!is_gimple_assign(statement) || gimple_clobber_p(statement)) continue;
    tree target = gimple_assign_lhs(statement);
    for (tree operand : {target, gimple_assign_rhs1(statement)}) {
      const bool is_real = FLOAT_TYPE_P(TREE_TYPE(operand));
      // The library's own counters are not worth a copy of its code.
      const bool is_inner = is_system && !is_real && TREE_CODE(operand) != MEM_REF;
      facts.touches = facts.touches || (is_real && !is_system) || (IsTracked(operand) && !is_inner);
    }
    // It may swap two arrays.
    facts.touches =
        facts.touches || (REFERENCE_CLASS_P(target) && POINTER_TYPE_P(TREE_TYPE(target)) &&
                          FLOAT_TYPE_P(TREE_TYPE(TREE_TYPE(target))));
    facts.fills =
        facts.fills || (FLOAT_TYPE_P(strip_array_types(TREE_TYPE(target))) && IsTracked(target));
  }
  loop_optimizer_finalize();
  free_dominance_info(CDI_DOMINATORS);
  pop_cfun();
  return facts;
}

// The last pattern that matches decides. With only negated ones, the rest are as by default.
bool Matches(const std::vector<std::string>& patterns, const std::string& name, bool by_default) {
  bool matches = by_default && std::all_of(patterns.begin(), patterns.end(),
                                           [](const auto& text) { return text[0] == '!'; });
  for (const std::string& pattern : patterns) {
    const bool negates = pattern[0] == '!';
    if (fnmatch(&pattern[negates ? 1 : 0], name.c_str(), FNM_CASEFOLD) == 0) matches = !negates;
  }
  return matches;
}

const char* ObstacleOf(cgraph_node* node) {
  const function* body = DECL_STRUCT_FUNCTION(node->decl);
  if (node->offloadable) return "it may run on a device";
  if (body->stdarg || stdarg_p(TREE_TYPE(node->decl))) return "it takes any number of arguments";
  if (body->calls_setjmp || body->has_nonlocal_label) return "it is the target of a long jump";
  return tree_versionable_function_p(node->decl) ? nullptr : "the compiler cannot copy it";
}

// To take the address of such a variable would keep the compiler from using its value.
void MarkUnchangingVariables() {
  varpool_node* variable = nullptr;
  FOR_EACH_DEFINED_VARIABLE(variable) {
    tree decl = variable->decl;
    bool is_only_read =
        !TREE_PUBLIC(decl) && !TREE_THIS_VOLATILE(decl) && !POINTER_TYPE_P(TREE_TYPE(decl));
    ipa_ref* use = nullptr;
    for (unsigned i = 0; variable->iterate_referring(i, use) != nullptr; ++i)
      is_only_read = is_only_read && use->use == IPA_REF_LOAD;
    if (is_only_read) {
      DECL_ATTRIBUTES(decl) =
          tree_cons(get_identifier(kUnchanging), NULL_TREE, DECL_ATTRIBUTES(decl));
    }
  }
}

bool TakesOnlyNumbers(tree decl) {
  for (tree argument = DECL_ARGUMENTS(decl); argument != NULL_TREE;
       argument = DECL_CHAIN(argument)) {
    tree type = TREE_TYPE(argument);
    if (CodeOf(TREE_CODE(type) == REFERENCE_TYPE ? TREE_TYPE(type) : type) == 0) return false;
  }
  return DECL_ARGUMENTS(decl) != NULL_TREE;
}

class Chooser {
 public:
  explicit Chooser(const Settings& settings) : settings_(settings) {
    cgraph_node* node = nullptr;
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY(node) {
      // Such a one stands for an instruction, and may need its arguments to be constants.
      const bool is_intrinsic = lookup_attribute("artificial", DECL_ATTRIBUTES(node->decl));
      const bool is_launcher =
          lang_GNU_Fortran() && MAIN_NAME_P(DECL_NAME(node->decl)) && !IsMain(node->decl);
      if (!is_intrinsic && !is_launcher && gimple_in_ssa_p(DECL_STRUCT_FUNCTION(node->decl)))
        facts_[node] = FactsOf(node);
    }
  }

  Routines Run() {
    Spread([](cgraph_node* caller, Facts& own, const Facts::Call& call, Facts& other) {
      const bool is_team = IsTeamBody(call.callee->decl);
      const bool is_main = IsMain(caller->decl);
      other.is_called_by_main = other.is_called_by_main || is_main;
      // A team's body has the loops of the routine that it was cut out of.
      return Raise(own.touches, other.touches) || Raise(own.has_loop, is_team && other.has_loop) ||
             Raise(own.has_long_loop, is_team && other.has_long_loop) ||
             Raise(other.is_called_per_cell,
                   !is_team && ((call.is_in_loop && !is_main) ||
                                (own.is_called_per_cell && !own.has_long_loop)));
    });
    for (auto& [node, facts] : facts_) {
      if (facts.touches) routines_[node->order] = {node, KindOf(node, facts)};
    }
    Spread([&](cgraph_node* caller, Facts& own, const Facts::Call& call, Facts& /*other*/) {
      const auto callee = routines_.find(call.callee->order);
      if (!own.touches || callee == routines_.end()) return false;
      Routine& routine = routines_[caller->order];
      if (!Raise(routine.calls_stages,
                 callee->second.kind == Routine::Kind::kStage || callee->second.calls_stages))
        return false;
      routine.kind = KindOf(caller, own, true);
      return true;
    });
    for (auto& [order, routine] : routines_) {
      routine.calls_stages = routine.calls_stages || facts_[routine.node].calls_elsewhere;
      routine.is_left_out =
          routine.kind == Routine::Kind::kMain && !Matches(settings_.routines, "main", true);
      routine.obstacle = ObstacleOf(routine.node);
      routine.has_sections = routine.kind != Routine::Kind::kHelper &&
                             routine.kind != Routine::Kind::kTeam &&
                             Matches(settings_.sections, NameOf(routine.node->decl), false);
    }
    return std::move(routines_);
  }

 private:
  static bool Raise(bool& flag, bool to) { return to && !flag && (flag = true); }

  // Visits every call, until that changes nothing.
  template <class Visit>
  void Spread(Visit visit) {
    for (bool changed = true; changed;) {
      changed = false;
      for (auto& [node, own] : facts_) {
        for (const Facts::Call& call : own.calls) {
          const auto other = facts_.find(call.callee);
          changed = (other != facts_.end() && visit(node, own, call, other->second)) || changed;
        }
      }
    }
  }

  Routine::Kind KindOf(cgraph_node* node, const Facts& facts, bool calls_stages = false) const {
    tree decl = node->decl;
    const std::string name = NameOf(decl);
    if (IsTeamBody(decl)) return Routine::Kind::kTeam;
    if (IsMain(decl)) return Routine::Kind::kMain;
    if (IsInLibrary(DECL_SOURCE_LOCATION(decl)) || DECL_ARTIFICIAL(decl) ||
        StartsWith(name, "master.") || StartsWith(name, "operator") ||
        StartsWith(name, "_GLOBAL_") || StartsWith(name, "__static_init") || IsStub(name) ||
        StartsWith(name, "__sti_") || StartsWith(name, "__nv") || StartsWith(name, "__cuda") ||
        StartsWith(name, "cuda") || DECL_CXX_DESTRUCTOR_P(decl))
      return Routine::Kind::kHelper;
    const bool is_inline = DECL_COMDAT(decl) && DECL_DECLARED_INLINE_P(decl);
    const bool is_whole_step =
        facts.has_loop || (facts.uses_device && !is_inline) ||
        (facts.calls_elsewhere && !TakesOnlyNumbers(decl) && !is_inline) ||
        (facts.is_called_by_main && !is_inline && (facts.fills || !facts.calls.empty()));
    const bool works_on_arrays = facts.has_long_loop || facts.launches || calls_stages ||
                                 (is_whole_step && !facts.is_called_per_cell);
    const bool is_cut = std::any_of(
        settings_.sections.begin(), settings_.sections.end(),
        [&](const std::string& pattern) { return strcasecmp(pattern.c_str(), name.c_str()) == 0; });
    return is_cut || Matches(settings_.routines, name, works_on_arrays) ? Routine::Kind::kStage
                                                                        : Routine::Kind::kHelper;
  }

  const Settings& settings_;
  std::map<cgraph_node*, Facts> facts_;
  Routines routines_;
};

}  // namespace

bool IsInLibrary(location_t place) {
  const expanded_location where = expand_location(place);
  if (where.file == nullptr || where.sysp) return true;
  const auto marks = {"/usr/", "/opt/", "site-packages/", "_deps/", "third_party/", "external/"};
  return std::any_of(marks.begin(), marks.end(), [&](const char* mark) {
    return strstr(where.file, mark) != nullptr && strstr(main_input_filename, mark) == nullptr;
  });
}

bool IsLibraryFunction(tree decl) {
  const std::string symbol = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(decl));
  return fndecl_built_in_p(decl) || DECL_IN_SYSTEM_HEADER(decl) || DECL_IS_OPERATOR_NEW_P(decl) ||
         DECL_IS_OPERATOR_DELETE_P(decl) || StartsWith(symbol, "_gfortran_") ||
         StartsWith(symbol, "__cxa_") || StartsWith(symbol, "stagescope_") ||
         StartsWith(symbol, "omp_") || strncasecmp(symbol.c_str(), "mpi_", 4) == 0;
}

long AtomicallyWritten(const gcall* call) {
  if (gimple_call_internal_p(call, IFN_ATOMIC_COMPARE_EXCHANGE))
    return tree_to_shwi(gimple_call_arg(call, 3)) & 0xFF;
  const std::string name = CalleeName(call);
  const bool writes = (StartsWith(name, "__atomic_") || StartsWith(name, "__sync_")) &&
                      name.find("load") == std::string::npos;
  return writes ? std::strtol(&name[name.rfind('_') + 1], nullptr, 10) : 0;
}

bool StartsDeviceWork(const std::string& name) {
  const auto starts = {"cudaLaunch", "__cudaLaunch", "cudaGraphLaunch", "cudaMemcpy",
                       "cudaMemset", "cuLaunch",     "cublas",          "cufftExec",
                       "cudnn",      "cusolver",     "cusparse"};
  return std::any_of(starts.begin(), starts.end(),
                     [&](const char* start) { return StartsWith(name, start); });
}

bool IsConstant(tree variable) {
  return is_global_var(variable) &&
         (TREE_READONLY(variable) ||
          lookup_attribute(kUnchanging, DECL_ATTRIBUTES(variable)) != NULL_TREE);
}

bool IsTracked(tree reference) {
  if (!REFERENCE_CLASS_P(reference) && (!DECL_P(reference) || is_gimple_reg(reference)))
    return false;
  tree type = TREE_TYPE(reference);
  if (CodeOf(type) == 0 && !FLOAT_TYPE_P(type) && !VECTOR_TYPE_P(type) &&
      (!AGGREGATE_TYPE_P(type) || IsDescriptor(type) || int_size_in_bytes(type) <= 0))
    return false;
  for (tree part = reference; handled_component_p(part); part = TREE_OPERAND(part, 0)) {
    if (TREE_CODE(part) == BIT_FIELD_REF || IsDescriptor(TREE_TYPE(TREE_OPERAND(part, 0))) ||
        (TREE_CODE(part) == COMPONENT_REF && DECL_BIT_FIELD(TREE_OPERAND(part, 1))))
      return false;
  }
  tree base = get_base_address(reference);
  if (TREE_CODE(base) == MEM_REF) return true;
  if (!VAR_P(base)) return TREE_CODE(base) == PARM_DECL || TREE_CODE(base) == RESULT_DECL;
  const bool is_inner =
      DECL_ARTIFICIAL(base) && INTEGRAL_TYPE_P(type) && !StartsWith(NameOf(base), "FRAME");
  return !IsConstant(base) && !is_inner && !DECL_HARD_REGISTER(base);
}

Routines ChooseRoutines(const Settings& settings) {
  MarkUnchangingVariables();
  return Chooser(settings).Run();
}

}  // namespace stagescope::plugin
