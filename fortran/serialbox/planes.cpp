// What utils_ppser_kbuff.f90 calls: it gathers a field plane by plane.
#include <algorithm>
#include <list>

#include "bridge.hpp"

namespace stagescope::serialbox {
namespace {

struct Stack {
  Handle archive;
  Savepoint savepoint;
  std::string name;
  Array whole;
  Buffer cells;
  std::vector<bool> has_plane;
};

struct Stacks {
  std::mutex mutex;
  std::list<Stack> waiting;
};

Stacks& TheStacks() {
  static auto& stacks = *new Stacks;  // An error exits with the mutex held.
  return stacks;
}

Stack& StackFor(const Handle& archive, const Savepoint& savepoint, const std::string& name,
                const Array& plane, size_t k, int k_size) {
  const Shape shape = {plane.shape[0], plane.shape[1], k_size};
  // A savepoint is created anew for each plane, perhaps with a new ID, so only its name can tell.
  for (Stack& stack : TheStacks().waiting) {
    if (stack.archive != archive || stack.name != name || stack.savepoint.name != savepoint.name)
      continue;
    if (stack.whole.shape != shape || stack.whole.type != plane.type) {
      throw Error("the planes of " + Quoted(name) + " differ in type or size");
    }
    if (!stack.has_plane[k]) return stack;
  }
  Stack& stack = TheStacks().waiting.emplace_back(Stack{archive, savepoint, name});
  const size_t size = SizeOf(plane.type);
  stack.whole = {stack.cells.Reserve(CellCount(shape) * size), plane.type, shape,
                 DenseStrides(shape, Order::kColumnMajor, static_cast<int64_t>(size))};
  stack.has_plane.resize(static_cast<size_t>(k_size));
  return stack;
}

}  // namespace

BRIDGE void ss_write_plane(const Handle* archive, Savepoint* savepoint, const char* name,
                           const FortranArray* given, int k, int k_size, const int* halo) {
  if (!IsEnabled()) return;
  OrStop([&] {
    Opened(archive);
    const Array plane = ArrayOf(name, *given);
    if (plane.shape.size() != 2 || k < 1 || k > k_size) {
      throw Error("fs_write_kbuff takes a plane of " + Quoted(name) +
                  " with two axes, and k from 1 to k_size");
    }
    const std::scoped_lock lock(TheStacks().mutex);
    Stack& stack =
        StackFor(*archive, Created(savepoint), name, plane, static_cast<size_t>(k - 1), k_size);
    CopyStrided({plane.data, plane.shape, plane.strides, SizeOf(plane.type)},
                stack.whole.data + ((k - 1) * stack.whole.strides[2]),
                {stack.whole.strides[0], stack.whole.strides[1]});
    stack.has_plane[static_cast<size_t>(k - 1)] = true;
    if (std::ranges::count(stack.has_plane, false) > 0) return;
    Write(**archive, name, *savepoint, stack.whole, halo);
    TheStacks().waiting.remove_if([&](const Stack& other) { return &other == &stack; });
  });
}

BRIDGE void ss_require_no_planes() {
  OrStop([] {
    const std::scoped_lock lock(TheStacks().mutex);
    if (TheStacks().waiting.empty()) return;
    const Stack& stack = TheStacks().waiting.front();
    throw Error(
        "field " + Quoted(stack.name) + " at savepoint " + Quoted(stack.savepoint.name) +
        " was never written: it lacks the plane k=" +
        std::to_string(std::ranges::find(stack.has_plane, false) - stack.has_plane.begin() + 1));
  });
}

}  // namespace stagescope::serialbox
