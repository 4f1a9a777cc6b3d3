#include "record/wrapped/routine.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/text.hpp"

namespace stagescope::wrapped {
namespace {

int64_t NumberIn(std::string_view word) { return ParseNumber<int64_t>(word).value_or(0); }
size_t IndexIn(std::string_view word) { return static_cast<size_t>(NumberIn(word)); }
std::string NameIn(std::string_view word) { return word == "-" ? "" : std::string(word); }

Type::Bound BoundIn(std::string_view word) {
  if (word.starts_with('@')) return {.slot = IndexIn(word.substr(1))};
  return {.constant = ParseNumber<int64_t>(word)};
}

Type TypeIn(const auto& words) {
  Type type{static_cast<Type::Kind>(words[0][0]), NumberIn(words[1])};
  if (type.kind == Type::Kind::kRecord) {
    for (size_t i = 2; i < words.size(); i += 3)
      type.members.push_back({NameIn(words[i]), NumberIn(words[i + 1]), IndexIn(words[i + 2])});
  } else if (type.kind != Type::Kind::kNothing) {
    type.inner = IndexIn(words[2]);
  }
  if (type.kind == Type::Kind::kDescriptor) type.rank = IndexIn(words[3]);
  if (type.kind == Type::Kind::kArray) {
    type.lower = BoundIn(words[3]);
    type.upper = BoundIn(words[4]);
  }
  return type;
}

Routine RoutineIn(const char* text) {
  const auto lines = SplitUnescaped(text, '\n');
  const auto heading = SplitUnescaped(lines[0], '\t');
  Routine routine{heading[0].starts_with('M'), heading[0].ends_with('F'), std::string(heading[1]),
                  NumberIn(heading[2]), std::string(heading[3])};
  routine.is_left_out = heading[0].starts_with("M-");
  for (size_t i = 1; i < lines.size() && !lines[i].empty(); ++i) {
    const auto words = SplitUnescaped(lines[i], ' ');
    if (words[0] == "end") {
      routine.slot_count = IndexIn(words[1]);
    } else if (words[0] == "=") {
      routine.declarations.push_back({static_cast<Role>(words[1][0]), words[2] == "1",
                                      words[3] == "1", IndexIn(words[4]), IndexIn(words[5]),
                                      NameIn(words[6])});
    } else {
      routine.types.push_back(TypeIn(words));
    }
  }
  // A complex result needs two slots, so a result has those after all others.
  for (Declaration& declaration : routine.declarations) {
    const bool is_number = routine.types[declaration.type].kind == Type::Kind::kNumber;
    declaration.is_by_value =
        declaration.role == Role::kGiven || (declaration.is_direct && is_number);
    if (declaration.role == Role::kGiven) declaration.role = Role::kArgument;
    if (declaration.role == Role::kResult && declaration.is_direct)
      declaration.slot = routine.slot_count;
  }
  return routine;
}

}  // namespace

std::optional<int64_t> Type::Bound::In(const int64_t* slots) const {
  if (!slot) return constant;
  return slots[*slot] % 2 == 0 ? std::nullopt : std::optional((slots[*slot] - 1) / 2);
}

const Routine& Routine::Of(const char* text) {
  using Parsed = std::pair<const char* const, Routine>;
  constexpr size_t kRecent = 251;
  static std::array<std::atomic<const Parsed*>, kRecent> recent{};
  std::atomic<const Parsed*>& slot = recent[reinterpret_cast<uintptr_t>(text) % kRecent];
  if (const Parsed* known = slot; known != nullptr && known->first == text) return known->second;
  static std::mutex mutex;
  static auto* const all = new std::unordered_map<const char*, Routine>;
  const std::scoped_lock lock(mutex);
  auto found = all->find(text);
  if (found == all->end()) found = all->emplace(text, RoutineIn(text)).first;
  slot = &*found;
  return found->second;
}

}  // namespace stagescope::wrapped
