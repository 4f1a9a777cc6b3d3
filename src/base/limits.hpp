#pragma once

#include <cstddef>
#include <cstdint>

// Limits shared by the recorder and the readers. docs/reference.md lists them for users.
namespace stagescope {

inline constexpr size_t kMaxDimensions = 16;
inline constexpr size_t kMaxNameBytes = 4096;
inline constexpr size_t kMaxNesting = 256;
inline constexpr size_t kMaxMetaValues = 64;
inline constexpr size_t kMaxStateValues = 256;
inline constexpr uint64_t kMaxFieldBytes = uint64_t{1} << 40;

}  // namespace stagescope
