#pragma once

#include <netcdf.h>

#include <array>
#include <filesystem>

#include "hdf/library.hpp"

namespace stagescope::hdf {

inline constexpr std::array<std::pair<nc_type, ElementType>, 10> kNetcdfTypes = {
    {{NC_BYTE, ElementType::kInt8},
     {NC_SHORT, ElementType::kInt16},
     {NC_INT, ElementType::kInt32},
     {NC_INT64, ElementType::kInt64},
     {NC_UBYTE, ElementType::kUint8},
     {NC_USHORT, ElementType::kUint16},
     {NC_UINT, ElementType::kUint32},
     {NC_UINT64, ElementType::kUint64},
     {NC_FLOAT, ElementType::kFloat32},
     {NC_DOUBLE, ElementType::kFloat64}}};

// The library takes some relative paths for addresses on the network.
inline std::string LocalPath(const std::string& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

struct Closer {
  void operator()(const int* id) const {
    const std::scoped_lock lock(LibraryMutex());
    nc_close(*id);
    delete id;
  }
};

// Turns stored cells into the values that they stand for.
struct Decoding {
  ElementType stored = ElementType::kFloat64;
  std::vector<Value> missing;  // All of which become the field's fill value.
  std::optional<Value> least;  // As do those outside these two.
  std::optional<Value> most;
  bool is_packed = false;
  bool scales_in_float32 = false;
  double scale = 1;
  double offset = 0;
};
// By the CF conventions, as netCDF4-python has them. Gives the field the type and the fill value
// that its cells have once they are decoded.
Decoding DecodingOf(const std::function<std::vector<Value>(const char*)>& attribute,
                    bool is_unsigned, const Value& default_fill, FieldInfo& field);
std::shared_ptr<const ArrayReader> Decoded(std::shared_ptr<const ArrayReader> stored,
                                           Decoding decoding, const FieldInfo& field);

}  // namespace stagescope::hdf
