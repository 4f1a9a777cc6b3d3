#include "record/wrapped/variables.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <span>
#include <utility>

namespace stagescope::wrapped {
namespace {

constexpr int kMostPointers = 4;  // On the way from a variable to its numbers.
// A pointer into memory that no wrapped code allocated may reach this far.
constexpr Address kUnknownReach = Address{1} << 34U;

template <class Value>
Value LoadFrom(Address address) {
  Value value;
  std::memcpy(&value, BytesAt(address), sizeof value);
  return value;
}

// As libgfortran.h has it since GCC 8.
struct FortranArray {
  struct Axis {
    int64_t stride;
    int64_t lower;
    int64_t upper;
  };
  Address data;
  int64_t offset;
  int64_t element_bytes;
  int32_t version;
  int8_t rank;
  int64_t span;
};

// A vector that lay in memory which has been freed has anything for its two ends.
bool HoldsElements(Span span) {
  if (span.end <= span.begin) return false;
  if (const auto block = Allocations::Get().Around(span.begin)) return span.end <= block->end;
  return span.end - span.begin < kUnknownReach && IsReadable({span.begin, span.begin + 1}) &&
         IsReadable({span.end - 1, span.end});
}

class Walker {
 public:
  Walker(const Scope& scope, const OldPointers* old, std::vector<Variable>& found)
      : scope_(scope), old_(old), found_(found) {}

  void Walk(const Declaration& declaration) {
    const int64_t& slot = scope_.slots[declaration.slot];
    const auto address =
        declaration.is_direct ? reinterpret_cast<Address>(&slot) : static_cast<Address>(slot);
    if (address == 0) return;
    const Type& type = TypeOf(declaration.type);
    Visit({.name = declaration.name,
           .role = declaration.role,
           .is_by_value = declaration.is_by_value,
           .is_copy = declaration.role == Role::kArgument && !declaration.is_direct,
           .is_written = declaration.is_written,
           .is_fortran = scope_.routine->is_fortran,
           .pieces = {{address, 1, type.size}}},
          type, 0);
  }

 private:
  [[nodiscard]] const Type& TypeOf(size_t number) const { return scope_.routine->types[number]; }

  [[nodiscard]] Address PointerAt(Address address) const {
    return old_ != nullptr && old_->contains(address) ? old_->at(address)
                                                      : LoadFrom<Address>(address);
  }

  // 0 if it is not known.
  [[nodiscard]] int64_t BytesOf(const Type& type) const {
    if (type.kind != Type::Kind::kArray) return type.size;
    const auto lower = type.lower.In(scope_.slots);
    const auto upper = type.upper.In(scope_.slots);
    return lower && upper ? std::max<int64_t>(*upper - *lower + 1, 0) * BytesOf(TypeOf(type.inner))
                          : type.size;
  }

  template <class Each>
  static void ForEachObject(const Variable& objects, Each each) {
    for (const Piece& piece : objects.pieces) {
      for (int64_t i = 0; i < piece.count; ++i)
        each(piece.first + static_cast<Address>(i * piece.stride));
    }
  }

  static void Append(std::vector<Piece>& pieces, const Piece& piece) {
    if (piece.count <= 0) return;
    Piece* last = pieces.empty() ? nullptr : &pieces.back();
    if (last != nullptr && last->most == 0 && piece.most == 0 && last->stride == piece.stride &&
        last->first + static_cast<Address>(last->count * last->stride) == piece.first) {
      last->count += piece.count;
    } else {
      pieces.push_back(piece);
    }
  }

  // Adds axes. Arrays of several lengths together have no shape.
  static void Extend(Variable& objects, const Shape& extents, const Shape& lower_bounds) {
    objects.shape.insert(objects.shape.end(), extents.begin(), extents.end());
    objects.lower_bounds.insert(objects.lower_bounds.end(), lower_bounds.begin(),
                                lower_bounds.end());
    objects.has_shape =
        objects.has_shape && static_cast<int64_t>(CellCount(objects.shape)) == objects.cells();
  }

  void Visit(Variable objects, const Type& type, int pointers) {
    if (objects.pieces.empty()) return;
    switch (type.kind) {
      case Type::Kind::kNothing:
        return;
      case Type::Kind::kNumber:
        objects.type = static_cast<ElementType>(type.inner);
        // A truth value has no bits to spare for an untouched cell.
        if (objects.type == ElementType::kBool) objects.type = ElementType::kUint8;
        if (!objects.name.empty()) found_.push_back(std::move(objects));
        return;
      case Type::Kind::kRecord:
        for (const Type::Member& member : type.members) {
          Variable part = objects;
          part.name += (part.name.empty() || member.name.empty() ? "" : ".") + member.name;
          for (Piece& piece : part.pieces) piece.first += static_cast<Address>(member.offset);
          Visit(std::move(part), TypeOf(member.type), pointers);
        }
        return;
      case Type::Kind::kArray:
        VisitArray(std::move(objects), type, pointers);
        return;
      case Type::Kind::kPointer:
      case Type::Kind::kReference:
      case Type::Kind::kVector:
      case Type::Kind::kDescriptor:
        if (pointers < kMostPointers) Follow(objects, type, pointers + 1);
        return;
    }
  }

  void VisitArray(Variable objects, const Type& type, int pointers) {
    const Type& element = TypeOf(type.inner);
    const int64_t size = BytesOf(element);
    const int64_t bytes = BytesOf(type);
    std::vector<Piece> pieces;
    if (size == 0 || bytes == 0) {
      const Type* cell = &element;
      while (cell->kind == Type::Kind::kArray) cell = &TypeOf(cell->inner);
      ForEachObject(objects, [&](Address first) { Append(pieces, Unbounded(first, *cell)); });
      objects.pieces = std::move(pieces);
      objects.has_shape = false;
      Visit(std::move(objects), *cell, pointers);
      return;
    }
    ForEachObject(objects, [&](Address first) { Append(pieces, {first, bytes / size, size}); });
    objects.pieces = std::move(pieces);
    Extend(objects, {bytes / size}, {type.lower.In(scope_.slots).value_or(0)});
    Visit(std::move(objects), element, pointers);
  }

  // What a pointer without an extent may reach.
  static Piece Unbounded(Address first, const Type& type) {
    if (type.size == 0) return {.count = 0};
    const auto size = static_cast<Address>(type.size);
    const auto block = Allocations::Get().Around(first);
    if (type.kind == Type::Kind::kNumber) {
      const Address end =
          block ? block->end : std::min(first + kUnknownReach, Allocations::Get().NextAfter(first));
      const auto count = static_cast<int64_t>((end - first) / size);
      return {first, count, type.size, count};
    }
    const bool is_whole = block && block->begin == first && (block->end - first) % size == 0;
    return {first, is_whole ? static_cast<int64_t>((block->end - first) / size) : 1, type.size};
  }

  void AddFortranArray(Address descriptor, const Type& type, Variable& targets, Shape& extents,
                       Shape& lower_bounds) const {
    auto array = LoadFrom<FortranArray>(descriptor);
    array.data = PointerAt(descriptor);
    const int64_t size = TypeOf(type.inner).size;
    // The span is set only in a pointer that needs one.
    const int64_t step = array.span > size && array.span < (1 << 20) ? array.span : size;
    std::vector<Piece> rows = {{array.data, 1, step}};
    extents.clear();
    lower_bounds.clear();
    for (size_t axis = type.rank; axis-- > 0;) {
      const auto [stride, lower, upper] = LoadFrom<FortranArray::Axis>(
          descriptor + sizeof array + (axis * sizeof(FortranArray::Axis)));
      const int64_t bytes = (axis == 0 && stride == 0 ? 1 : stride) * step;
      // A descriptor that was never set describes no memory.
      const Address last =
          array.data + (static_cast<Address>(upper - lower) * static_cast<Address>(bytes));
      if (upper < lower || upper - lower > INT32_MAX || !IsReadable({last, last + 1})) return;
      extents.push_back(upper - lower + 1);
      lower_bounds.push_back(lower);
      const Variable above{.pieces = std::exchange(rows, {})};
      ForEachObject(above, [&](Address first) { Append(rows, {first, extents.back(), bytes}); });
    }
    for (const Piece& row : rows) Append(targets.pieces, row);
  }

  void Follow(const Variable& objects, const Type& type, int pointers) {
    const Type& target = TypeOf(type.inner);
    Variable targets = objects;
    targets.pieces.clear();
    targets.is_copy = false;
    Shape extents;
    Shape lower_bounds;
    ForEachObject(objects, [&](Address address) {
      const Address first = PointerAt(address);
      if (first < kPageBytes || !followed_.emplace(address, &target).second) return;
      // A slot lies on the stack, and is set without a word.
      if (address - reinterpret_cast<Address>(scope_.slots) >
              scope_.routine->slot_count * sizeof first &&
          Allocations::Get().IsLeftOver({address, address + sizeof first}))
        return;
      if (type.kind == Type::Kind::kVector) {
        const Address end = PointerAt(address + sizeof first);
        extents = {HoldsElements({first, end})
                       ? static_cast<int64_t>(end - first) / std::max<int64_t>(target.size, 1)
                       : 0};
        lower_bounds = {0};
        Append(targets.pieces, {first, extents[0], target.size});
      } else if (type.kind == Type::Kind::kDescriptor) {
        AddFortranArray(address, type, targets, extents, lower_bounds);
      } else if (type.kind == Type::Kind::kReference) {
        Append(targets.pieces, {first, 1, BytesOf(target)});
      } else {
        targets.pieces.push_back({first, 1, 0});
      }
    });
    if (type.kind == Type::Kind::kPointer) {
      // Its target is the first of an array that has no bound.
      VisitPointed(std::move(targets), type, pointers);
      return;
    }
    DropUnreadable(targets, target);
    Extend(targets, extents, lower_bounds);
    Visit(std::move(targets), target, pointers);
  }

  void VisitPointed(Variable targets, const Type& type, int pointers) {
    const Type* cell = &TypeOf(type.inner);
    while (cell->kind == Type::Kind::kArray) cell = &TypeOf(cell->inner);
    // A row of unknown length would shift all those after it.
    const bool are_rows = targets.pieces.size() > 1 && cell->kind == Type::Kind::kNumber;
    for (Piece& piece : targets.pieces) {
      piece = are_rows && !Allocations::Get().Around(piece.first) ? Piece{.count = 0}
                                                                  : Unbounded(piece.first, *cell);
    }
    DropUnreadable(targets, *cell);
    targets.has_shape = targets.has_shape && cell->kind != Type::Kind::kNumber &&
                        static_cast<int64_t>(CellCount(targets.shape)) == targets.cells();
    Visit(std::move(targets), *cell, pointers);
  }

  // Numbers are read only where they were touched, so they need no test.
  void DropUnreadable(Variable& objects, const Type& type) const {
    const Type* cell = &type;
    while (cell->kind == Type::Kind::kArray) cell = &TypeOf(cell->inner);
    std::erase_if(objects.pieces, [&](const Piece& piece) {
      if (piece.count <= 0) return true;
      const Address last = piece.first + static_cast<Address>((piece.count - 1) * piece.stride);
      return cell->kind != Type::Kind::kNumber &&
             !IsReadable({std::min(piece.first, last),
                          std::max(piece.first, last) + static_cast<Address>(BytesOf(type))});
    });
  }

  const Scope& scope_;
  const OldPointers* old_;
  std::vector<Variable>& found_;
  std::set<std::pair<Address, const Type*>> followed_;
};

// Arrays that share one allocation end where the next begins. A local pointer may be a cursor in
// another array, so it ends none but its like.
void BoundPointers(std::vector<Variable>& variables) {
  std::array<std::vector<Address>, 2> starts;
  for (const Variable& variable : variables) {
    for (const Piece& piece : variable.pieces) {
      starts[1].push_back(piece.first);
      if (variable.role != Role::kLocal) starts[0].push_back(piece.first);
    }
  }
  for (auto& list : starts) std::ranges::sort(list);
  for (Variable& variable : variables) {
    const std::vector<Address>& others = starts[variable.role == Role::kLocal ? 1 : 0];
    for (Piece& piece : variable.pieces) {
      const auto next =
          piece.most == 0 ? others.end() : std::ranges::upper_bound(others, piece.first);
      if (next == others.end()) continue;
      const auto room =
          static_cast<int64_t>((*next - piece.first) / static_cast<Address>(piece.stride));
      piece.count = std::clamp<int64_t>(room, 1, piece.count);
    }
  }
}

void MakeNamesUnique(std::vector<Variable>& variables) {
  std::unordered_map<std::string, std::vector<Address>> known;
  std::erase_if(variables, [&](Variable& variable) {
    std::vector<Address>& firsts = known[variable.name];
    if (std::ranges::count(firsts, variable.pieces[0].first) > 0) return true;
    firsts.push_back(variable.pieces[0].first);
    if (firsts.size() > 1) variable.name += "~" + std::to_string(firsts.size());
    return false;
  });
}

}  // namespace

Span DenseArrayOf(Address descriptor) {
  const auto array = LoadFrom<FortranArray>(descriptor);
  int64_t bytes = array.element_bytes;
  for (size_t axis = 0; array.data != 0 && std::cmp_less(axis, array.rank); ++axis) {
    const auto [stride, lower, upper] = LoadFrom<FortranArray::Axis>(
        descriptor + sizeof array + (axis * sizeof(FortranArray::Axis)));
    bytes *= std::max<int64_t>(upper - lower + 1, 0);
  }
  return array.data == 0 ? Span{} : Span{array.data, array.data + static_cast<Address>(bytes)};
}

int64_t Variable::cells() const {
  int64_t sum = 0;
  for (const Piece& piece : pieces) sum += piece.count;
  return sum;
}

std::vector<Variable> FindVariables(const std::vector<Scope>& scopes, bool only_by_value,
                                    const OldPointers* as_they_were) {
  std::vector<Variable> variables;
  for (const Role role : {Role::kResult, Role::kArgument, Role::kGlobal, Role::kLocal}) {
    for (const Scope& scope : std::span(scopes).first(role == Role::kGlobal ? scopes.size() : 1)) {
      for (const Declaration& declaration : scope.routine->declarations) {
        const bool is_by_value = declaration.is_by_value && role == Role::kArgument;
        if (declaration.role == role && is_by_value == only_by_value)
          Walker(scope, as_they_were, variables).Walk(declaration);
      }
    }
  }
  MakeNamesUnique(variables);
  BoundPointers(variables);
  return variables;
}

}  // namespace stagescope::wrapped
