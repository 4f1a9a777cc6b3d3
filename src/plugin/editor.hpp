#pragma once

#include "plugin/contract.hpp"
#include "plugin/gcc.hpp"

namespace stagescope::plugin {

// Adds calls of the recorder to one function, which is the current one while this lives.
class Editor {
 public:
  // `table` is the file's array of contract::Entry. With `is_original`, the function also runs
  // while nothing is recorded, so each call is made only if something is.
  Editor(cgraph_node* node, tree table, bool is_original);
  ~Editor();
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;

  // These build what the next of the four below puts in place.
  tree Value(tree expression);
  void Assign(tree target, tree expression);
  // Each argument is a pointer, a double or an integer. Returns the result, if it is given a type.
  tree Call(contract::Entry entry, const std::vector<tree>& arguments,
            tree result = void_type_node);

  void PutBefore(gimple* statement);
  // Where it goes on if it throws nothing.
  void PutAfter(gimple* statement);
  void PutOn(edge way);
  void PutAtEntry();

  // Makes an original hand its whole call to `tracked` while values are recorded.
  void Divert(cgraph_node* tracked);

 private:
  tree Load(contract::Entry entry, tree type, gimple_seq& into) const;
  gimple_seq Take(location_t place);
  // A new block, which is run from `way` if the mode compares so. It has no successor yet.
  basic_block Branch(edge& way, tree_code comparison, contract::Mode mode) const;

  cgraph_node* node_;
  tree table_;
  bool is_original_;
  gimple_seq pending_ = nullptr;
};

}  // namespace stagescope::plugin
