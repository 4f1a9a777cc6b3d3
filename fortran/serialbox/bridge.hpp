#pragma once

#include <cstdio>
#include <cstdlib>

#include "../descriptor.h"
#include "base/error.hpp"
#include "base/text.hpp"
#include "serialbox/archive.hpp"

#define BRIDGE extern "C" __attribute__((visibility("default")))

// What the functions that Fortran calls have in common.
namespace stagescope::serialbox {

using Handle = std::shared_ptr<Archive>;

// Serialbox's procedures have no status, so a failure ends the program.
template <class Work>
auto OrStop(Work work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "stagescope: %s\n", error.what());
  }
  std::exit(1);
}

// These throw Error.
Archive& Opened(const Handle* archive);
Savepoint& Created(Savepoint* savepoint);
Array ArrayOf(const std::string& name, const FortranArray& given);
// `halo` has the two widths of each of four axes.
void Write(Archive& archive, const std::string& name, const Savepoint& savepoint,
           const Array& array, const int* halo);

}  // namespace stagescope::serialbox
