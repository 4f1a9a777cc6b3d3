#pragma once

#include <string>
#include <vector>

#include "analysis/diff.hpp"

// What a comparison did not cover.
namespace stagescope {

// Throws Error, saying why, if a result without findings rests on no finite value at all.
void RequireSomethingCompared(const DiffResult& result);

// Differences and omissions that do not change the verdict.
std::vector<std::string> NotesOn(const DiffResult& result, const CallPairing& pairing);

}  // namespace stagescope
