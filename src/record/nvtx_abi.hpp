#pragma once

#include <cstddef>
#include <cstdint>

// How a program marked with NVTX and a tool find each other. The tool is a library, named by a
// variable, whose entry point puts its own functions into the program's tables. Stagescope takes
// either part, and builds without the CUDA toolkit.
namespace stagescope::nvtx {

inline constexpr const char* kToolVariable = "NVTX_INJECTION64_PATH";
inline constexpr const char* kEntryPoint = "InitializeInjectionNvtx2";

using Function = void (*)();
using GetExportTable = const void* (*)(uint32_t table);
using EntryPoint = int (*)(GetExportTable);

enum Table : uint32_t { kCallbacks = 1, kVersion = 3 };
enum Module : int { kCore = 1, kDomains = 5, kLastModule = 6 };

struct Callbacks {
  size_t struct_size;
  // `count` is the largest position in the table.
  int (*get_functions)(int module, Function*** table, unsigned* count);
};

struct Version {
  size_t struct_size;
  uint32_t version;
  uint32_t reserved;
  void (*set_tool_version)(uint32_t);
};

// Positions in the table of kCore.
enum Core : unsigned {
  kStartEx = 4,
  kStartA,
  kStartW,
  kEnd,
  kPushEx,
  kPushA,
  kPushW,
  kPop,
};

// Positions in the table of kDomains.
enum Domains : unsigned {
  kDomainStartEx = 2,
  kDomainEnd = 3,
  kDomainPushEx = 4,
  kDomainPop = 5,
  kRegisterStringA = 10,
  kRegisterStringW = 11,
  kDomainCreateA = 12,
  kDomainCreateW = 13,
};

struct Attributes {
  enum Text : int32_t { kNarrow = 1, kWide, kRegistered };

  uint16_t version;
  uint16_t size;
  uint32_t category;
  int32_t colour_type;
  uint32_t colour;
  int32_t payload_type;
  int32_t reserved;
  uint64_t payload;
  int32_t text_type;
  const void* text;
};

}  // namespace stagescope::nvtx
