#pragma once

#include <stdexcept>

namespace stagescope {

// A failure that the user can act on. The message names the file, the cause and the way out.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input is in a format that we read, but its bytes are not the ones that were written.
class DamageError : public Error {
 public:
  using Error::Error;
};

}  // namespace stagescope
