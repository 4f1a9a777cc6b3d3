// An NVTX tool: the ranges of a program that loads it become stages.
#include <bit>
#include <mutex>
#include <set>

#include "base/utf8.hpp"
#include "record/nvtx_abi.hpp"
#include "tools/ranges.hpp"

namespace stagescope {
namespace {

thread_local RangeStack pushed;

// Domains and registered strings are both handed out as their text, which lasts for good.
const std::string* Keep(const char* text) {
  static auto& mutex = *new std::mutex;
  static auto& kept = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return &*kept.emplace(text == nullptr ? "" : text).first;
}

std::string Utf8(const wchar_t* wide) {
  std::string text;
  for (; wide != nullptr && *wide != 0; ++wide) {
    AppendUtf8(std::bit_cast<uint32_t>(*wide), text);
  }
  return text;
}

std::string NameOf(const std::string* domain, const nvtx::Attributes* range) {
  std::string name = domain == nullptr ? "" : *domain + ":";
  if (range == nullptr || range->size < sizeof *range || range->text == nullptr) return name;
  switch (range->text_type) {
    case nvtx::Attributes::kNarrow:
      return name + static_cast<const char*>(range->text);
    case nvtx::Attributes::kWide:
      return name + Utf8(static_cast<const wchar_t*>(range->text));
    case nvtx::Attributes::kRegistered:
      return name + *static_cast<const std::string*>(range->text);
    default:
      return name;
  }
}

// Such a range may overlap others, and end on another thread.
uint64_t Start(const char* name) { return BeginRange(name, STAGESCOPE_DETACHED); }

// A function that puts a lambda at a position of the module's table.
auto SetterFor(const nvtx::Callbacks& callbacks, nvtx::Module module) {
  nvtx::Function** slots = nullptr;
  unsigned count = 0;
  if (callbacks.get_functions(module, &slots, &count) == 0) count = 0;
  return [=](unsigned position, auto function) {
    if (position < count && slots[position] != nullptr) {
      *slots[position] = reinterpret_cast<nvtx::Function>(+function);
    }
  };
}

void Install(const nvtx::Callbacks& callbacks) {
  using Range = const nvtx::Attributes*;
  using Domain = const std::string*;
  const auto set_core = SetterFor(callbacks, nvtx::kCore);
  set_core(nvtx::kPushA, [](const char* name) { return pushed.Push(name); });
  set_core(nvtx::kPushW, [](const wchar_t* name) { return pushed.Push(Utf8(name).c_str()); });
  set_core(nvtx::kPushEx, [](Range range) { return pushed.Push(NameOf(nullptr, range).c_str()); });
  set_core(nvtx::kPop, [] { return pushed.Pop(); });
  set_core(nvtx::kStartA, [](const char* name) { return Start(name); });
  set_core(nvtx::kStartW, [](const wchar_t* name) { return Start(Utf8(name).c_str()); });
  set_core(nvtx::kStartEx, [](Range range) { return Start(NameOf(nullptr, range).c_str()); });
  set_core(nvtx::kEnd, [](uint64_t call) { stagescope_end(call); });

  const auto set_domain = SetterFor(callbacks, nvtx::kDomains);
  set_domain(nvtx::kDomainPushEx, [](Domain domain, Range range) {
    return pushed.Push(NameOf(domain, range).c_str(), domain);
  });
  set_domain(nvtx::kDomainPop, [](Domain domain) { return pushed.Pop(domain); });
  set_domain(nvtx::kDomainStartEx,
             [](Domain domain, Range range) { return Start(NameOf(domain, range).c_str()); });
  set_domain(nvtx::kDomainEnd, [](Domain, uint64_t call) { stagescope_end(call); });
  set_domain(nvtx::kRegisterStringA, [](Domain, const char* text) { return Keep(text); });
  set_domain(nvtx::kRegisterStringW,
             [](Domain, const wchar_t* text) { return Keep(Utf8(text).c_str()); });
  // Python's package makes its default domain from no name.
  set_domain(nvtx::kDomainCreateA,
             [](const char* name) { return name == nullptr ? nullptr : Keep(name); });
  set_domain(nvtx::kDomainCreateW, [](const wchar_t* name) { return Keep(Utf8(name).c_str()); });
}

}  // namespace
}  // namespace stagescope

// Each library of the program that has its own copy of NVTX calls it once.
extern "C" STAGESCOPE_EXPORT_ int InitializeInjectionNvtx2(stagescope::nvtx::GetExportTable get) {
  const auto* callbacks =
      static_cast<const stagescope::nvtx::Callbacks*>(get(stagescope::nvtx::kCallbacks));
  if (callbacks == nullptr) return 0;
  stagescope::Install(*callbacks);
  return 1;
}
