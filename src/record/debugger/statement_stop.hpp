#pragma once

#include <optional>
#include <string>

namespace stagescope {

// Where `debug --statement FILE:LINE=VALUE` is to stop a wrapped program.
class StatementStop {
 public:
  // Throws Error.
  explicit StatementStop(const std::string& text);

  // `statement` is the compiler's text for an assignment that has just been made.
  [[nodiscard]] bool Matches(const char* statement, double value) const;

 private:
  std::string file_;
  std::string line_;
  std::optional<double> value_;
};

}  // namespace stagescope
