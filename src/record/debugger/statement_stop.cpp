#include "record/debugger/statement_stop.hpp"

#include <cmath>
#include <cstring>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

StatementStop::StatementStop(const std::string& text) {
  const size_t colon = text.rfind(':');
  const size_t equals = text.find('=', colon);
  if (colon == std::string::npos) throw Error("--statement " + Quoted(text) + " has no line");
  file_ = text.substr(0, colon);
  line_ = "\t" + text.substr(colon + 1, equals - colon - 1) + "\t";
  if (equals != std::string::npos) value_ = ParseNumber<double>(text.substr(equals + 1));
}

bool StatementStop::Matches(const char* statement, double value) const {
  if (std::strstr(statement, line_.c_str()) == nullptr) return false;
  const auto parts = SplitUnescaped(statement, '\t');
  if (parts[3] != line_.substr(1, line_.size() - 2) ||
      (parts[4] != file_ && !parts[4].ends_with("/" + file_)))
    return false;
  // `check` saw the value on the reference's inputs, and this run has its own.
  const double slack = std::sqrt(Traits(static_cast<ElementType>(statement[0] - 'A')).epsilon);
  return !value_ || value == *value_ || (std::isnan(value) && std::isnan(*value_)) ||
         std::abs(value - *value_) <= slack * std::abs(*value_);
}

}  // namespace stagescope
