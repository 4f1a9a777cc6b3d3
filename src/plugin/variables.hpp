#pragma once

#include "plugin/choice.hpp"
#include "plugin/description.hpp"
#include "plugin/editor.hpp"

namespace stagescope::plugin {

// The variable that a reference or a pointer starts from, as far as one statement shows; or null.
tree RootOf(tree operand);

// Makes a tracked copy keep its variables where the recorder finds them.
class Variables {
 public:
  Variables(const Routine& routine, const std::vector<gimple*>& statements, Editor& editor);

  [[nodiscard]] tree text() const { return text_; }
  // Keeps what a statement assigns or returns, if that is wanted.
  void Follow(gimple* statement);
  // Last, since it goes before all else.
  void Enter();

 private:
  void AddUsedBy(gimple* statement);
  void AddInMemory(tree decl, char role);
  tree Slot(tree decl, tree type) const;

  Editor& editor_;
  bool is_frame_;
  bool is_main_;
  Description description_;
  std::set<tree> written_;
  std::vector<tree> at_entry_;
  std::set<tree> pointers_;
  std::vector<greturn*> returns_;
  tree slots_ = NULL_TREE;
  tree text_ = NULL_TREE;
};

}  // namespace stagescope::plugin
