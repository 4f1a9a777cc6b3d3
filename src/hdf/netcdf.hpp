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
  return std::filesystem::absolute(path).lexically_normal();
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
  std::optional<std::pair<double, double>> scale_and_offset;
};
std::shared_ptr<const ArrayReader> Decoded(std::shared_ptr<const ArrayReader> stored,
                                           Decoding decoding, const FieldInfo& field);

}  // namespace stagescope::hdf
