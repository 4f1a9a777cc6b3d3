#pragma once

#include "models/isolation.hpp"

// The noise of the reference's arrays, from twins that are isolated where the port is.
namespace stagescope::models {

using Codes = std::unordered_map<uint32_t, ArrayView>;

struct TwinNoise {
  // These two are by the reference's first tap. The type is the coarsest that either side computed
  // in.
  std::unordered_map<uint32_t, ElementType> types;
  Codes codes;
  Codes of_port;  // By the port's tap.
};

// Cell by cell. `second` is dense.
ArrayView LargerCodes(const ArrayView& first, const ArrayView& second);

// Of the judged arrays. `coarsest` is of all the layers that the port's pass did not show.
TwinNoise TypesOf(const Pass& reference, const IsolatedPass& port, ElementType coarsest);
ElementType CoarsestTypeOf(const Pass& pass);

// Runs two twins for each precision in which something differs, and raises `noise.codes` to theirs.
void AddTwins(const Model& model, const Pass& reference, const IsolatedPass& port,
              const Precision& declared, uint64_t seed, TwinNoise& noise);
// The same with the port, for some of its taps. Only it shows the rounding inside its own layers.
void AddPortTwins(const Model& model, const Pass& reference, const IsolatedPass& port,
                  const std::set<uint32_t>& taps, const Precision& declared, uint64_t seed,
                  TwinNoise& noise);

}  // namespace stagescope::models
