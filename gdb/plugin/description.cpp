#include "plugin/description.hpp"

#include <stagescope/stagescope.h>

namespace stagescope::plugin {
namespace {

// The start of array_descr_info, whose header includes one that GCC does not install.
struct ArrayInfo {
  int ndimensions;
  int ordering;
  tree element_type;
  tree rest[128];  // NOLINT(modernize-avoid-c-arrays)
};

tree MemberNamed(tree type, const char* name) {
  for (tree field = TYPE_FIELDS(type); field != NULL_TREE; field = DECL_CHAIN(field)) {
    if (TREE_CODE(field) == FIELD_DECL && NameOf(field) == name) return field;
  }
  return NULL_TREE;
}

// The ranges of an array's axes, the fastest first. gfortran flattens an array, and keeps its axes
// in a type for the debugger.
std::vector<tree> AxesOf(tree array) {
  tree name = TYPE_NAME(array);
  const bool has_axes = lang_GNU_Fortran() && name != NULL_TREE && TREE_CODE(name) == TYPE_DECL &&
                        DECL_ORIGINAL_TYPE(name) != NULL_TREE;
  std::vector<tree> axes;
  for (tree axis = has_axes ? DECL_ORIGINAL_TYPE(name) : void_type_node;
       TREE_CODE(axis) == ARRAY_TYPE; axis = TREE_TYPE(axis))
    axes.push_back(TYPE_DOMAIN(axis));
  return axes.empty() ? std::vector{TYPE_DOMAIN(array)} : axes;
}

std::string SizeText(tree type) { return std::to_string(std::max(0L, int_size_in_bytes(type))); }

}  // namespace

int CodeOf(tree type) {
  if (!COMPLETE_TYPE_P(type) || AGGREGATE_TYPE_P(type)) return 0;
  const long size = int_size_in_bytes(type);
  if (SCALAR_FLOAT_TYPE_P(type)) {
    if (size == 2) return TYPE_MODE(type) == E_HFmode ? STAGESCOPE_FLOAT16 : STAGESCOPE_BFLOAT16;
    if (size == 4) return STAGESCOPE_FLOAT32;
    return size == 8 ? STAGESCOPE_FLOAT64 : 0;
  }
  if (COMPLEX_FLOAT_TYPE_P(type)) {
    if (size == 8) return STAGESCOPE_COMPLEX64;
    return size == 16 ? STAGESCOPE_COMPLEX128 : 0;
  }
  if (!INTEGRAL_TYPE_P(type) || size > 8) return 0;
  if (TREE_CODE(type) == BOOLEAN_TYPE)
    return size == 1 ? STAGESCOPE_BOOL : STAGESCOPE_INT8 + exact_log2(size);
  const bool is_text = lang_GNU_Fortran() ? TYPE_UNSIGNED(type) && size == 1
                                          : TYPE_MAIN_VARIANT(type) == char_type_node;
  if (is_text) return 0;
  return (TYPE_UNSIGNED(type) ? STAGESCOPE_UINT8 : STAGESCOPE_INT8) + exact_log2(size);
}

bool IsDescriptor(tree type) {
  return lang_GNU_Fortran() && TREE_CODE(type) == RECORD_TYPE &&
         MemberNamed(type, "dtype") != NULL_TREE && MemberNamed(type, "span") != NULL_TREE;
}

std::string SourceName(tree decl) {
  const std::string name = NameOf(decl);
  return name.substr(0, name.find('.'));
}

int Description::SlotOf(tree decl) const {
  const auto found = slots_.find(DECL_ORIGIN(decl));
  return found == slots_.end() ? -1 : found->second;
}

int Description::NewSlot(tree decl) {
  return slots_.emplace(DECL_ORIGIN(decl), slot_count()).first->second;
}

std::string Description::Bound(tree bound) {
  if (bound != NULL_TREE && tree_fits_shwi_p(bound)) return std::to_string(tree_to_shwi(bound));
  if (bound == NULL_TREE || !VAR_P(bound)) return "?";
  bounds_.insert(DECL_ORIGIN(bound));
  return "@" + std::to_string(NewSlot(bound));
}

std::string Description::RecordLine(tree type, const std::string& size) {
  if (IsDescriptor(type)) {
    ArrayInfo array{};
    const bool is_known =
        lang_hooks.types.get_array_descr_info(type, reinterpret_cast<array_descr_info*>(&array)) &&
        array.ndimensions > 0;
    const int element = is_known ? TypeNumber(array.element_type) : -1;
    if (element < 0) return "";
    return "d " + size + " " + std::to_string(element) + " " + std::to_string(array.ndimensions);
  }
  if (tree end = MemberNamed(type, "_M_end_of_storage"); end != NULL_TREE) {
    const bool is_plain = POINTER_TYPE_P(TREE_TYPE(MemberNamed(type, "_M_start")));
    const int element = is_plain ? TypeNumber(TREE_TYPE(TREE_TYPE(end))) : -1;
    return element < 0 ? "" : "v " + size + " " + std::to_string(element);
  }
  std::string members;
  for (tree field = TYPE_FIELDS(type); field != NULL_TREE; field = DECL_CHAIN(field)) {
    if (TREE_CODE(field) != FIELD_DECL || DECL_BIT_FIELD(field) ||
        DECL_FIELD_OFFSET(field) == NULL_TREE || !tree_fits_shwi_p(byte_position(field)))
      continue;
    std::string name = SourceName(field);
    // The inner workings of the language and its library are not the user's names, or numbers.
    const bool is_inner =
        StartsWith(name, "_M_") || StartsWith(name, "__") || (lang_GNU_Fortran() && name[0] == '_');
    if (name == "_vptr" || (is_inner && INTEGRAL_TYPE_P(TREE_TYPE(field)))) continue;
    const bool is_parent =
        lang_GNU_Fortran() && TYPE_IDENTIFIER(TREE_TYPE(field)) == DECL_NAME(field);
    const int member = TypeNumber(TREE_TYPE(field));
    if (member < 0) continue;
    members += " " + (is_inner || is_parent || name.empty() ? "-" : name) + " " +
               std::to_string(int_byte_position(field)) + " " + std::to_string(member);
  }
  return members.empty() ? "" : "s " + size + members;
}

std::string Description::ArrayLine(tree type, const std::string& size) {
  int element = TypeNumber(TREE_TYPE(type));
  if (element < 0) return "";
  std::string rest;
  for (tree axis : AxesOf(type)) {
    if (!rest.empty()) {
      element = static_cast<int>(types_.size());
      types_.push_back("a 0 " + rest);
    }
    rest = std::to_string(element) + " " + (axis == NULL_TREE ? "0" : Bound(TYPE_MIN_VALUE(axis)));
    rest += " " + Bound(axis == NULL_TREE ? NULL_TREE : TYPE_MAX_VALUE(axis));
  }
  return "a " + size + " " + rest;
}

std::string Description::LineOf(tree type) {
  const std::string size = SizeText(type);
  if (const int code = CodeOf(type); code != 0) return "n " + size + " " + std::to_string(code);
  if (POINTER_TYPE_P(type)) {
    const int target = TypeNumber(TREE_TYPE(type));
    const bool is_single = TREE_CODE(type) == REFERENCE_TYPE || lang_GNU_Fortran();
    return target < 0 ? "" : (is_single ? "r " : "p ") + size + " " + std::to_string(target);
  }
  if (TREE_CODE(type) == ARRAY_TYPE) return ArrayLine(type, size);
  const bool is_file = TYPE_IDENTIFIER(type) == get_identifier("_IO_FILE");
  return TREE_CODE(type) == RECORD_TYPE && COMPLETE_TYPE_P(type) && !is_file
             ? RecordLine(type, size)
             : "";
}

int Description::TypeNumber(tree type) {
  // gfortran's variants of an array differ in their axes.
  if (TREE_CODE(type) != ARRAY_TYPE && !POINTER_TYPE_P(type)) type = TYPE_MAIN_VARIANT(type);
  const auto number = static_cast<int>(types_.size());
  if (const auto [known, is_new] = type_numbers_.emplace(type, number); !is_new)
    return known->second;
  // A type may point to itself, so it has its number before its line.
  types_.emplace_back("x 0");
  std::string line = LineOf(type);
  if (line.empty()) return type_numbers_[type] = -1;
  types_[static_cast<size_t>(number)] = std::move(line);
  return number;
}

bool Description::Add(tree decl, tree type, const std::string& name, char role, bool is_direct,
                      bool is_written) {
  if (SlotOf(decl) >= 0) return false;
  const int number = TypeNumber(type);
  if (number < 0) return false;
  variables_ += std::string("= ") + role + (is_direct ? " 1 " : " 0 ") +
                (is_written ? "1 " : "0 ") + std::to_string(NewSlot(decl)) + " " +
                std::to_string(number) + " " + (name.empty() ? "-" : name) + "\n";
  return true;
}

std::string Description::Text() const {
  std::string text;
  for (const std::string& line : types_) text += line + "\n";
  return text + variables_;
}

}  // namespace stagescope::plugin
