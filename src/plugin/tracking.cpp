#include "plugin/tracking.hpp"

#include "plugin/control.hpp"
#include "plugin/statement_text.hpp"
#include "plugin/variables.hpp"

namespace stagescope::plugin {
namespace {

// What such a call of MPI receives may come at any time, so it is seen only where it is read.
bool IsNonBlocking(const std::string& name) {
  return strncasecmp(name.c_str(), "mpi_i", 5) == 0 ||
         strncasecmp(name.c_str(), "mpi_recv_init", 13) == 0;
}

// The time is no result, so it counts as never set, and so does what is computed from it.
bool ReadsClock(const gimple* statement) {
  const std::string name = CalleeSymbol(statement);
  const auto starts = {"omp_get_wtime", "mpi_wtime",          "gettimeofday",
                       "clock_gettime", "_gfortran_cpu_time", "_gfortran_system_clock"};
  return name == "clock" || name == "time" ||
         std::any_of(starts.begin(), starts.end(), [&](const char* start) {
           return strncasecmp(name.c_str(), start, strlen(start)) == 0;
         });
}

// It takes the whole number that the rounding mode picks, and a twin must not pick another.
bool RoundsToWhole(const gcall* call) {
  if (!gimple_call_builtin_p(call, BUILT_IN_NORMAL)) return false;
  switch (DECL_FUNCTION_CODE(gimple_call_fndecl(call))) {
    case BUILT_IN_RINT:
    case BUILT_IN_RINTF:
    case BUILT_IN_NEARBYINT:
    case BUILT_IN_NEARBYINTF:
    case BUILT_IN_IRINT:
    case BUILT_IN_IRINTF:
    case BUILT_IN_LRINT:
    case BUILT_IN_LRINTF:
    case BUILT_IN_LLRINT:
    case BUILT_IN_LLRINTF:
      return true;
    default:
      return false;
  }
}

// Programs mostly have a short function of their own for that.
bool GivesTime(const gimple* statement) {
  const cgraph_node* callee =
      is_gimple_call(statement) ? DefinitionOf(gimple_call_fndecl(statement)) : nullptr;
  if (callee == nullptr || DECL_ARGUMENTS(callee->decl) != NULL_TREE) return ReadsClock(statement);
  const std::vector<gimple*> body = StatementsOf(DECL_STRUCT_FUNCTION(callee->decl));
  return std::any_of(body.begin(), body.end(), ReadsClock) &&
         number_of_loops(DECL_STRUCT_FUNCTION(callee->decl)) <= 1;
}

tree PointerAt(tree address) {
  return build2(MEM_REF, ptr_type_node, address,
                build_int_cst(build_pointer_type(char_type_node), 0));
}

tree AddressOf(tree reference) {
  mark_addressable(reference);
  return build_fold_addr_expr(unshare_expr(reference));
}

// Whether it goes into conditions alone, and into no variable.
bool IsOnlyTested(tree value) {
  if (TREE_CODE(value) != SSA_NAME || UsersReal(value) != NULL_TREE) return false;
  use_operand_p use = nullptr;
  imm_use_iterator at;
  FOR_EACH_IMM_USE_FAST(use, at, value) {
    gimple* user = USE_STMT(use);
    if (gimple_code(user) == GIMPLE_COND || is_gimple_debug(user)) continue;
    if (!is_gimple_assign(user) || !IsOnlyTested(gimple_assign_lhs(user))) return false;
  }
  return true;
}

// The copy is compiled without them, and they would go stale.
void DropDebugBindings() {
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, cfun) {
    for (auto at = gsi_start_bb(block); !gsi_end_p(at);) {
      const bool is_binding =
          is_gimple_debug(gsi_stmt(at)) && !gimple_debug_nonbind_marker_p(gsi_stmt(at));
      is_binding ? static_cast<void>(gsi_remove(&at, true)) : gsi_next(&at);
    }
  }
}

class Tracker {
 public:
  Tracker(const Routine& routine, const Routines& routines, tree table)
      : routine_(routine), routines_(routines), editor_(routine.tracked, table, false) {}

  void Run() {
    DropDebugBindings();
    std::vector<gimple*> statements;
    for (gimple* statement : StatementsOf(cfun)) {
      if (!ReplaceIteration(statement, routine_.calls_stages ? &editor_ : nullptr))
        statements.push_back(statement);
    }
    for (gimple* statement : statements) {
      if (tree value = gimple_get_lhs(statement); value != NULL_TREE && IsReturned(value))
        returned_.insert(value);
    }
    Variables variables(routine_, statements, editor_);
    for (gimple* statement : statements) variables.Follow(statement);
    MarkControl(routine_, routines_, statements, variables.text(), editor_);
    calculate_dominance_info(CDI_DOMINATORS);
    // A load is reported before any store that asks whether it was set.
    for (gimple* statement : statements) TrackLoad(statement);
    for (gimple* statement : statements) {
      if (auto* call = dyn_cast<gcall*>(statement)) TrackCall(call);
      TrackAssignment(statement);
    }
    variables.Enter();
  }

 private:
  const Routine* RoutineOf(tree decl) const {
    const cgraph_node* node = DefinitionOf(decl);
    const auto found = node == nullptr ? routines_.end() : routines_.find(node->order);
    return found == routines_.end() ? nullptr : &found->second;
  }

  void TrackLoad(gimple* statement) {
    if (!gimple_assign_single_p(statement) || gimple_store_p(statement)) return;
    tree source = gimple_assign_rhs1(statement);
    if (!IsTracked(source)) return;
    unset_[statement] = editor_.Call(
        IsOnlyTested(gimple_assign_lhs(statement)) ? contract::kTest : contract::kRead,
        {AddressOf(source), Number(int_size_in_bytes(TREE_TYPE(source)))}, long_integer_type_node);
    editor_.PutBefore(statement);
  }

  // Whether a value comes from memory that was never set, as far as straight code shows.
  tree IsUnset(tree value, std::set<gimple*>& seen) {
    tree any = Number(0);
    if (TREE_CODE(value) != SSA_NAME) return any;
    gimple* source = SSA_NAME_DEF_STMT(value);
    if (!seen.insert(source).second) return any;
    if (GivesTime(source)) return Number(1);
    if (const auto load = unset_.find(source); load != unset_.end()) return load->second;
    if (!is_gimple_assign(source) || gimple_assign_load_p(source)) return any;
    for (unsigned i = 1; i < gimple_num_ops(source); ++i) {
      any = fold_build2(BIT_IOR_EXPR, long_integer_type_node, any,
                        IsUnset(gimple_op(source, i), seen));
    }
    return any;
  }

  void ReportValue(gimple* statement, tree value, const std::string& name,
                   const std::string& identity, tree only_from = NULL_TREE) {
    if (!SCALAR_FLOAT_TYPE_P(TREE_TYPE(value)) || CodeOf(TREE_TYPE(value)) == 0) return;
    editor_.Call(contract::kValue,
                 {Describe(statement, TREE_TYPE(value), name, identity, only_from), value});
  }

  void TrackAssignment(gimple* statement) {
    tree target = gimple_get_lhs(statement);
    if (target == NULL_TREE || gimple_clobber_p(statement)) return;
    if (tree decl = UsersReal(target)) {
      ReportValue(statement, target, SourceName(decl), std::to_string(DECL_UID(decl)));
    } else if (IsTracked(target)) {
      tree root = RootOf(target);
      tree type = TREE_TYPE(target);
      const bool is_named =
          root != NULL_TREE && (!DECL_ARTIFICIAL(root) || POINTER_TYPE_P(TREE_TYPE(root)));
      tree text = Describe(statement, type, is_named ? SourceName(root) : "", "");
      tree source = gimple_assign_single_p(statement) ? gimple_assign_rhs1(statement) : NULL_TREE;
      std::set<gimple*> seen;
      if (CodeOf(type) != 0) {
        tree is_unset = source == NULL_TREE ? Number(GivesTime(statement)) : IsUnset(source, seen);
        editor_.Call(contract::kWrite, {AddressOf(target), text, is_unset});
      } else if (source != NULL_TREE || !TREE_ADDRESSABLE(type)) {
        const bool is_copy = source != NULL_TREE && IsTracked(source);
        editor_.Call(contract::kCopy,
                     {AddressOf(target), is_copy ? AddressOf(source) : null_pointer_node,
                      Number(int_size_in_bytes(type)), text});
      }
    } else if ((POINTER_TYPE_P(TREE_TYPE(target)) || IsDescriptor(TREE_TYPE(target))) &&
               REFERENCE_CLASS_P(target)) {
      editor_.Call(contract::kPoint, {AddressOf(target)});
      editor_.PutBefore(statement);
    } else if (returned_.count(target) > 0) {
      // Fortran copies its result at the end of the function.
      tree source =
          gimple_assign_ssa_name_copy_p(statement) ? gimple_assign_rhs1(statement) : target;
      gimple* maker = SSA_NAME_DEF_STMT(source);
      ReportValue(is_gimple_assign(maker) ? maker : statement, target,
                  SourceName(routine_.node->decl), "r");
    }
    editor_.PutAfter(statement);
  }

  static bool IsReturned(tree value) {
    use_operand_p use = nullptr;
    gimple* user = nullptr;
    if (TREE_CODE(value) != SSA_NAME || !single_imm_use(value, &use, &user)) return false;
    return gimple_code(user) == GIMPLE_RETURN ||
           (gimple_code(user) == GIMPLE_PHI && IsReturned(gimple_phi_result(user)));
  }

  // False if it is none of the functions that allocate, free or copy.
  bool TrackMemory(gcall* call) {
    const std::string name = CalleeSymbol(call);
    tree decl = gimple_call_fndecl(call);
    tree block = gimple_call_lhs(call);
    const auto argument = [&](unsigned i) { return gimple_call_arg(call, i); };
    const bool is_new = DECL_IS_REPLACEABLE_OPERATOR_NEW_P(decl);
    const auto allocated = [&](tree size, bool is_set) {
      if (block != NULL_TREE) editor_.Call(contract::kAllocated, {block, size, Number(is_set)});
    };
    if (name == "free" || name == "fftw_free" || name == "fftwf_free" || name == "MKL_free" ||
        name == "realloc" ||
        (DECL_IS_OPERATOR_DELETE_P(decl) && DECL_IS_REPLACEABLE_OPERATOR(decl))) {
      editor_.Call(contract::kFreed, {argument(0)});
      editor_.PutBefore(call);
      if (name == "realloc") allocated(argument(1), true);
    } else if (name == "malloc" || name == "fftw_malloc" || name == "fftwf_malloc" ||
               name == "MKL_malloc" || is_new || gimple_alloca_call_p(call)) {
      allocated(argument(0), false);
    } else if (name == "aligned_alloc" || name == "memalign") {
      allocated(argument(1), false);
    } else if (name == "posix_memalign") {
      editor_.Call(contract::kPoint, {argument(0)});
      editor_.PutBefore(call);
      editor_.Call(contract::kAllocated, {PointerAt(argument(0)), argument(2), Number(1)});
    } else if (name == "calloc") {
      allocated(fold_build2(MULT_EXPR, TREE_TYPE(argument(0)), argument(0), argument(1)), true);
    } else if (name == "memcpy" || name == "memmove" || name == "memset") {
      tree root = RootOf(argument(0));
      editor_.Call(contract::kCopy,
                   {argument(0), name == "memset" ? null_pointer_node : argument(1), argument(2),
                    Describe(call, void_type_node, root == NULL_TREE ? "" : SourceName(root), "")});
      // Before, since a move may overwrite what it reads.
      editor_.PutBefore(call);
    } else {
      return false;
    }
    editor_.PutAfter(call);
    return true;
  }

  // Code that is not tracked may write wherever it is given the address of numbers.
  void HandOver(gcall* call, tree function) {
    const std::string name = CalleeName(call);
    if ((gimple_call_flags(call) & (ECF_CONST | ECF_PURE)) != 0 || StartsWith(name, "GOMP_") ||
        IsNonBlocking(name) || StartsWith(name, "stack_") || StartsWith(name, "__cxa_") ||
        name == "prefetch" ||
        (StartsWith(name, "_gfortran_") &&
         (name.find("_write") != std::string::npos || name == "_gfortran_internal_pack")))
      return;
    tree declared = TYPE_ARG_TYPES(gimple_call_fntype(call));
    for (unsigned i = 0; i < gimple_call_num_args(call); ++i) {
      tree address = gimple_call_arg(call, i);
      tree wanted = declared == NULL_TREE ? NULL_TREE : TREE_VALUE(declared);
      if (declared != NULL_TREE) declared = TREE_CHAIN(declared);
      if (!POINTER_TYPE_P(TREE_TYPE(address)) || CONSTANT_CLASS_P(address) ||
          (wanted != NULL_TREE && POINTER_TYPE_P(wanted) && TYPE_READONLY(TREE_TYPE(wanted))))
        continue;
      tree type = TREE_TYPE(TREE_TYPE(address));
      tree object = TREE_CODE(address) == ADDR_EXPR ? TREE_OPERAND(address, 0) : NULL_TREE;
      long size = FLOAT_TYPE_P(strip_array_types(type)) ? contract::kSomeReals : 0;
      if (IsDescriptor(type)) {
        tree descriptor = address;
        address = editor_.Value(PointerAt(descriptor));
        descriptors_.emplace_back(descriptor, address);
      } else if (CodeOf(strip_array_types(type)) == 0 && !VOID_TYPE_P(type)) {
        continue;
      } else if (object != NULL_TREE && TREE_CODE(object) != ARRAY_REF &&
                 TREE_CODE(object) != MEM_REF) {
        if (TREE_CODE(object) == CONST_DECL || TREE_READONLY(object)) continue;
        size = std::max(size, int_size_in_bytes(TREE_TYPE(object)));
      }
      editor_.Call(contract::kHand, {function, address, Number(size)});
    }
  }

  void Redirect(gcall* call) {
    tree decl = gimple_call_fndecl(call);
    const Routine* callee = RoutineOf(decl);
    if (callee != nullptr && callee->tracked != nullptr) {
      gimple_call_set_fndecl(call, callee->tracked->decl);
    } else if (callee != nullptr || (decl != NULL_TREE && IsLibraryFunction(decl))) {
      if (DefinitionOf(decl) != nullptr && callee == nullptr &&
          lookup_attribute("artificial", DECL_ATTRIBUTES(decl)) == NULL_TREE)
        return;
      HandOver(call, null_pointer_node);
      if (callee != nullptr && callee->kind != Routine::Kind::kHelper) {
        editor_.Call(contract::kLost,
                     {Text("what " + NameOf(decl) +
                           " reads and writes is not followed: " + callee->obstacle)});
      }
    } else if (DefinitionOf(decl) == nullptr && (gimple_call_flags(call) & ECF_NORETURN) == 0) {
      tree function = gimple_call_fn(call);
      if (TREE_CODE(function) == OBJ_TYPE_REF) function = OBJ_TYPE_REF_EXPR(function);
      HandOver(call, function);
      gimple_call_set_fn(call, editor_.Call(contract::kResolve, {function}, TREE_TYPE(function)));
    }
  }

  void TrackClock(gcall* call) {
    for (unsigned i = 0; i < gimple_call_num_args(call); ++i) {
      tree address = gimple_call_arg(call, i);
      if (!POINTER_TYPE_P(TREE_TYPE(address)) || CONSTANT_CLASS_P(address)) continue;
      editor_.Call(
          contract::kClock,
          {address, Number(std::max(0L, int_size_in_bytes(TREE_TYPE(TREE_TYPE(address)))))});
    }
    editor_.PutAfter(call);
  }

  void TrackCall(gcall* call) {
    // What it reads is left out, since that depends on the other threads.
    if (const long bytes = AtomicallyWritten(call); bytes > 0) {
      editor_.Call(contract::kCopy, {gimple_call_arg(call, 0), null_pointer_node, Number(bytes),
                                     Describe(call, void_type_node, "", "")});
      editor_.PutBefore(call);
      return;
    }
    if (gimple_call_internal_p(call) || StartsWith(CalleeName(call), "__atomic_")) return;
    if (RoundsToWhole(call)) {
      tree number = gimple_call_arg(call, 0);
      tree whole = editor_.Call(contract::kWhole, {number}, double_type_node);
      gimple_call_set_arg(call, 0, editor_.Value(fold_convert(TREE_TYPE(number), whole)));
      editor_.PutBefore(call);
      update_stmt(call);
      return;
    }
    if (ReadsClock(call)) {
      TrackClock(call);
      return;
    }
    tree decl = gimple_call_fndecl(call);
    if (decl != NULL_TREE && RoutineOf(decl) == nullptr &&
        (IsLibraryFunction(decl) || DefinitionOf(decl) == nullptr) &&
        gimple_call_num_args(call) > 0 && TrackMemory(call))
      return;
    for (unsigned i = 0; i < gimple_call_num_args(call); ++i) {
      tree argument = gimple_call_arg(call, i);
      if (TREE_CODE(argument) == ADDR_EXPR &&
          TREE_CODE(TREE_OPERAND(argument, 0)) == FUNCTION_DECL) {
        const Routine* team = RoutineOf(TREE_OPERAND(argument, 0));
        if (team != nullptr && team->kind == Routine::Kind::kTeam && team->tracked != nullptr)
          gimple_call_set_arg(call, i, build_fold_addr_expr(team->tracked->decl));
      } else if (decl != NULL_TREE && IsLibraryFunction(decl)) {
        // What gives no number back, as printf, may put it out.
        if (!FLOAT_TYPE_P(gimple_call_return_type(call)))
          ReportValue(call, argument, "argument " + std::to_string(i + 1), "p", argument);
      } else {
        // Fortran passes a constant by its address.
        const bool is_constant =
            TREE_CODE(argument) == ADDR_EXPR && TREE_CODE(TREE_OPERAND(argument, 0)) == CONST_DECL;
        tree value = is_constant ? DECL_INITIAL(TREE_OPERAND(argument, 0)) : argument;
        ReportValue(call, value, "argument " + std::to_string(i + 1), "a", value);
      }
    }
    if (StartsDeviceWork(CalleeName(call))) editor_.Call(contract::kLaunch, {});
    Redirect(call);
    editor_.PutBefore(call);
    update_stmt(call);
    // Fortran's library allocates the result of matmul, pack or reshape itself.
    for (const auto& [descriptor, data] : std::exchange(descriptors_, {}))
      editor_.Call(contract::kDescribed, {descriptor, data});
    editor_.PutAfter(call);
  }

  const Routine& routine_;
  const Routines& routines_;
  Editor editor_;
  std::vector<std::pair<tree, tree>>
      descriptors_;  // Of the current call, with their data before it.
  std::set<tree> returned_;
  std::map<gimple*, tree> unset_;  // By load.
};

}  // namespace

void Track(const Routine& routine, const Routines& routines, tree table) {
  Tracker(routine, routines, table).Run();
}

}  // namespace stagescope::plugin
