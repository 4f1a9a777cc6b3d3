#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "locate/guilty_statement.hpp"
#include "trace/statements.hpp"

namespace stagescope {

// The floating-point assignments of one call or of a whole run, and which ones each was computed
// from.
class History {
 public:
  static constexpr uint32_t kNothing = ~uint32_t{0};

  struct Statement {
    ElementType type = ElementType::kFloat64;
    std::string name;
    // Of a variable in a register; "r" for a result, "a" for an argument, "p" for a library's.
    std::string identity;
    uint32_t line = 0;  // 0 in the code of a library.
    std::string file;
    std::string routine;
    std::string directory;              // The compiler's, if the file is relative.
    std::vector<std::string> operands;  // Those of the conditions around it start with '?'.

    [[nodiscard]] bool is_argument() const { return identity == "a" || identity == "p"; }
  };
  struct Assignment {
    double value = 0;
    double noise = 0;
    uint64_t address = 0;
    int64_t cell = 0;
    uint32_t statement = 0;
    uint32_t name = 0;  // An index of `names`.
    uint32_t first_source = 0;
    uint32_t tested = 0;  // So many of its sources only decided that it is made. They come first.
  };

  // Gives the name that a variable has in the port.
  using Rename = std::function<std::string(const std::string&)>;

  enum class Reach : uint8_t { kCall, kRun };

  History(const StatementLog& log, const Rename& rename, Reach reach);
  // From a run of the same program that rounds another way.
  void LearnNoise(const History& twin);

  [[nodiscard]] std::span<const uint32_t> SourcesOf(uint32_t assignment) const;
  [[nodiscard]] const Statement& StatementOf(uint32_t assignment) const {
    return statements[assignments[assignment].statement];
  }
  [[nodiscard]] const std::string& NameOf(uint32_t assignment) const {
    return names[assignments[assignment].name];
  }
  [[nodiscard]] GuiltyStatement::Place PlaceOf(uint32_t assignment, bool has_value) const;

  std::vector<Statement> statements;
  std::vector<std::string> names;  // In lower case, without what they are members of.
  std::vector<Assignment> assignments;
  uint32_t first_recent = 0;  // Those before it are of earlier calls.
  uint32_t first_own = 0;     // Those before it are the caller's.

 private:
  class Builder;

  std::vector<uint32_t> sources_;
};

// As History has it.
std::string PlainName(const std::string& name);

}  // namespace stagescope
