#include "base/selector.hpp"

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace stagescope {

CallSelector CallSelector::Parse(std::string_view text) {
  const auto refuse = [text](const std::string& cause) {
    return Error(Quoted(text) + " does not name a call: " + cause +
                 ". Write it as 'path#7' or 'path@step=7,block=2'");
  };
  const auto halves = SplitUnescaped(text, '@');
  const auto head = SplitUnescaped(halves[0], '#');
  if (halves.size() > 2 || head.size() > 2) {
    throw refuse("a '#' or '@' inside a name needs a backslash before it");
  }
  CallSelector selector;
  selector.path = Unescaped(head[0]);
  if (selector.path.empty()) throw refuse("it has no stage path");
  if (head.size() == 2) {
    selector.number = ParseNumber<uint64_t>(head[1]);
    if (!selector.number) throw refuse(Quoted(head[1]) + " is not a call number");
  }
  if (halves.size() == 1) return selector;
  for (const std::string_view condition : SplitUnescaped(halves[1], ',')) {
    const auto sides = SplitUnescaped(condition, '=');
    if (sides.size() != 2 || Trimmed(sides[0]).empty()) {
      throw refuse(Quoted(condition) + " is not key=value");
    }
    selector.conditions.push_back({Unescaped(Trimmed(sides[0])), Unescaped(sides[1])});
  }
  if (selector.conditions.size() > kMaxMetaValues) throw refuse("it has too many meta values");
  return selector;
}

std::string CallSelector::Text() const {
  std::string text = Escaped(path, "#@");
  if (number) text += "#" + std::to_string(*number);
  char separator = '@';
  for (const Condition& condition : conditions) {
    text += separator + Escaped(condition.key, "@,=") + "=" + Escaped(condition.value, "@,=");
    separator = ',';
  }
  return text;
}

}  // namespace stagescope
