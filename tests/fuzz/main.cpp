// libFuzzer's entry. The variable FUZZ_TARGET names the target.
#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("FUZZ_TARGET");
  stagescope::fuzz::Run(target == nullptr ? "" : target,
                        {reinterpret_cast<const char*>(data), size});
  return 0;
}
