#include "hdf/members.hpp"

#include <algorithm>
#include <bit>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace stagescope::hdf {
namespace {

std::optional<ElementType> RealType(hid_t type) {
  size_t sign = 0;
  size_t exponent = 0;
  size_t exponent_bits = 0;
  size_t mantissa = 0;
  size_t mantissa_bits = 0;
  if (H5Tget_class(type) != H5T_FLOAT || H5Tget_order(type) > H5T_ORDER_BE) return std::nullopt;
  H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits);
  for (const ElementType known : {ElementType::kFloat16, ElementType::kBfloat16,
                                  ElementType::kFloat32, ElementType::kFloat64}) {
    if (SizeOf(known) == H5Tget_size(type) &&
        std::cmp_equal(Traits(known).mantissa_bits, mantissa_bits) && mantissa == 0 &&
        exponent_bits + mantissa_bits + 1 == 8 * SizeOf(known) &&
        H5Tget_ebias(type) + 1 == size_t{1} << (exponent_bits - 1)) {
      return known;
    }
  }
  return std::nullopt;
}

ElementType IntegerOfSize(size_t size, bool is_signed) {
  const ElementType first = is_signed ? ElementType::kInt8 : ElementType::kUint8;
  return static_cast<ElementType>(static_cast<int>(first) + std::countr_zero(std::bit_ceil(size)));
}

bool IsSigned(hid_t type) {
  return H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) != H5T_SGN_NONE;
}

std::string MemberName(hid_t type, unsigned member) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, member),
                                                             H5free_memory);
  return name ? name.get() : "";
}

// Only the names tell it from any other two numbers. h5py, MATLAB, Octave and others write these.
bool IsComplexPair(hid_t type, const std::string& path) {
  if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return false;
  const std::string names = Lowercase(MemberName(type, 0) + "," + MemberName(type, 1));
  const Id real(H5Tget_member_type(type, 0), path);
  return (names == "r,i" || names == "re,im" || names == "real,imag") &&
         RealType(real) >= ElementType::kFloat32 &&
         H5Tequal(real, Id(H5Tget_member_type(type, 1), path)) > 0 &&
         H5Tget_size(type) == 2 * H5Tget_size(real) && H5Tget_member_offset(type, 0) == 0;
}

// The same number in this machine's byte order.
Id InOwnOrder(hid_t type, const std::string& path) {
  Id copy(H5Tget_class(type) == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type), path);
  H5Tset_order(copy, H5T_ORDER_LE);
  return copy;
}

std::optional<Member> AsNumbers(hid_t type, const std::string& path) {
  const size_t size = H5Tget_size(type);
  const auto member = [](ElementType cell, Id in_memory) {
    return Member{.kind = Member::Kind::kNumbers, .type = cell, .in_memory = std::move(in_memory)};
  };
  if (const auto plain = PlainTypeOf(type, path))
    return member(plain->type, InOwnOrder(type, path));
  // The library widens the others, of 12 bits or of a VAX.
  if (H5Tget_class(type) == H5T_INTEGER && size <= 8) {
    return member(IntegerOfSize(8, IsSigned(type)),
                  Id(H5Tcopy(IsSigned(type) ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64), path));
  }
  if (H5Tget_class(type) == H5T_FLOAT && size <= 8)
    return member(ElementType::kFloat64, Id(H5Tcopy(H5T_NATIVE_DOUBLE), path));
  return std::nullopt;
}

std::string WhyUnread(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_FLOAT:
      return "its type is a long double. Save it as float64";
    case H5T_INTEGER:
      return "its type is an integer of over 64 bits";
    case H5T_REFERENCE:
      return "it holds references to other objects";
    case H5T_TIME:
      return "its type is HDF5's time, which the library cannot read";
    case H5T_VLEN:
      return "it holds lists of varying length, of other things than numbers";
    default:
      return "its type is not a number or a text";
  }
}

Member AsLeaf(hid_t type, const std::string& path) {
  const H5T_class_t kind = H5Tget_class(type);
  if (auto numbers = AsNumbers(type, path)) return std::move(*numbers);
  if (kind == H5T_OPAQUE) {
    return {.kind = Member::Kind::kNumbers,
            .shape = {static_cast<int64_t>(H5Tget_size(type))},
            .in_memory = Id(H5Tcopy(type), path)};
  }
  if (kind == H5T_STRING) {
    return {.kind = Member::Kind::kText,
            .in_memory = Id(H5Tcopy(type), path),
            .text_bytes = H5Tis_variable_str(type) > 0 ? 0 : H5Tget_size(type)};
  }
  if (kind != H5T_VLEN) return {.reason = WhyUnread(type)};
  const Id base(H5Tget_super(type), path);
  const auto item = AsNumbers(base, path);
  if (!item || !item->in_memory) return {.reason = WhyUnread(type)};
  // Some releases of the library do not swap the bytes of these, and others do.
  if (H5Tget_order(base) == H5T_ORDER_BE && H5Tget_size(base) > 1)
    return {.reason = "it holds big-endian lists of varying length"};
  return {.kind = Member::Kind::kRagged,
          .type = item->type,
          .in_memory = Id(H5Tvlen_create(*item->in_memory), path)};
}

std::vector<Member> Flatten(hid_t type, const std::string& path, size_t depth) {
  std::vector<Member> members;
  const H5T_class_t kind = H5Tget_class(type);
  if (depth > kMaxDimensions) {
    members.push_back({.reason = "its type is nested over 16 deep"});
  } else if (kind == H5T_ARRAY) {
    std::vector<hsize_t> extents(static_cast<size_t>(std::max(H5Tget_array_ndims(type), 0)));
    H5Tget_array_dims2(type, extents.data());
    members = Flatten(Id(H5Tget_super(type), path), path, depth + 1);
    for (Member& member : members) {
      member.shape.insert(member.shape.begin(), extents.begin(), extents.end());
      if (member.in_memory) {
        member.in_memory =
            Id(H5Tarray_create2(*member.in_memory, static_cast<unsigned>(extents.size()),
                                extents.data()),
               path);
      }
    }
  } else if (kind == H5T_COMPOUND && !IsComplexPair(type, path)) {
    for (unsigned i = 0; std::cmp_less(i, H5Tget_nmembers(type)); ++i) {
      const std::string name = MemberName(type, i);
      for (Member& member : Flatten(Id(H5Tget_member_type(type, i), path), path, depth + 1)) {
        member.suffix.insert(0, "." + name);
        if (member.in_memory) {
          Id alone(H5Tcreate(H5T_COMPOUND, H5Tget_size(*member.in_memory)), path);
          if (H5Tinsert(alone, name.c_str(), 0, *member.in_memory) < 0) Refuse(path);
          member.in_memory = std::move(alone);
        }
        members.push_back(std::move(member));
      }
    }
  } else {
    members.push_back(AsLeaf(type, path));
  }
  return members;
}

}  // namespace

std::optional<PlainType> PlainTypeOf(hid_t type, const std::string& path) {
  const auto with_order = [](ElementType cell, hid_t number) {
    return PlainType{cell, H5Tget_order(number) == H5T_ORDER_BE ? SizeOf(ComponentType(cell)) : 1};
  };
  const H5T_class_t kind = H5Tget_class(type);
  const size_t size = H5Tget_size(type);
  if (kind == H5T_ENUM) {
    // h5py writes bool so.
    if (size == 1 && H5Tget_nmembers(type) == 2 && MemberName(type, 1) == "TRUE")
      return PlainType{ElementType::kBool};
    return PlainTypeOf(Id(H5Tget_super(type), path), path);
  }
  if (kind == H5T_INTEGER || kind == H5T_BITFIELD) {
    if (!std::has_single_bit(size) || size > 8 || H5Tget_precision(type) != 8 * size)
      return std::nullopt;
    return with_order(IntegerOfSize(size, IsSigned(type)), type);
  }
  if (IsComplexPair(type, path)) {
    return with_order(size == 8 ? ElementType::kComplex64 : ElementType::kComplex128,
                      Id(H5Tget_member_type(type, 0), path));
  }
  const auto real = RealType(type);
  return real ? std::optional(with_order(*real, type)) : std::nullopt;
}

std::vector<Member> MembersOf(hid_t type, const std::string& path) {
  return Flatten(type, path, 0);
}

}  // namespace stagescope::hdf
