#pragma once

// GCC's headers forbid names that the standard ones use, and depend on their order.
// clang-format off
#include <fnmatch.h>
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <gcc-plugin.h>
#include <tree.h>
#include <stringpool.h>
#include <attribs.h>
#include <basic-block.h>
#include <function.h>
#include <gimple.h>
#include <gimple-iterator.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <ssa.h>
#include <calls.h>
#include <cgraph.h>
#include <cfghooks.h>
#include <cfgloop.h>
#include <context.h>
#include <diagnostic-core.h>
#include <fold-const.h>
#include <langhooks.h>
#include <opts.h>
#include <stor-layout.h>
#include <toplev.h>
#include <tree-cfg.h>
#include <tree-dfa.h>
#include <tree-eh.h>
#include <tree-inline.h>
#include <tree-into-ssa.h>
#include <tree-pass.h>
// clang-format on

namespace stagescope::plugin {

inline std::string NameOf(tree decl) {
  return DECL_NAME(decl) == NULL_TREE ? "" : IDENTIFIER_POINTER(DECL_NAME(decl));
}

inline bool StartsWith(const std::string& text, const char* start) {
  return text.rfind(start, 0) == 0;
}

inline tree Text(const std::string& text) {
  return build_string_literal(static_cast<unsigned>(text.size() + 1), text.c_str());
}

inline tree Number(long value) { return build_int_cst(long_integer_type_node, value); }

// A list that stays as it is while statements are added.
inline std::vector<gimple*> StatementsOf(function* body) {
  std::vector<gimple*> statements;
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, body) {
    for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
      if (!is_gimple_debug(gsi_stmt(at))) statements.push_back(gsi_stmt(at));
    }
  }
  return statements;
}

// Empty for a call through a pointer, and for any other statement.
inline std::string CalleeName(const gimple* statement) {
  tree callee = is_gimple_call(statement) ? gimple_call_fndecl(statement) : NULL_TREE;
  const std::string name = callee == NULL_TREE ? "" : NameOf(callee);
  return StartsWith(name, "__builtin_") ? name.substr(sizeof "__builtin_" - 1) : name;
}

// The same as the linker knows it, since a method or a module's routine may be called `time` too.
inline std::string CalleeSymbol(const gimple* statement) {
  tree callee = is_gimple_call(statement) ? gimple_call_fndecl(statement) : NULL_TREE;
  if (callee == NULL_TREE || fndecl_built_in_p(callee)) return CalleeName(statement);
  return IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(callee));
}

// The function of this file that a declaration stands for, or null.
inline cgraph_node* DefinitionOf(tree decl) {
  cgraph_node* node = decl == NULL_TREE ? nullptr : cgraph_node::get(decl);
  if (node != nullptr) node = node->ultimate_alias_target();
  return node != nullptr && node->has_gimple_body_p() ? node : nullptr;
}

}  // namespace stagescope::plugin
