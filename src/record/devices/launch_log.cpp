#include "record/devices/launch_log.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/text.hpp"
#include "record/devices/value_text.hpp"

namespace stagescope {
namespace {

// What each API calls them.
struct Words {
  const char* grid;
  const char* block;
  const char* threads;
  const char* shared;
};

Words WordsOf(Api api) {
  return api == Api::kCuda ? Words{"grid", "block", "threads", "shared memory"}
                           : Words{"global size", "local size", "work-items", "local memory"};
}

Api ApiOf(const stagescope_launch_& launch) { return static_cast<Api>(launch.stream.api); }

size_t Dimensions(const stagescope_launch_& launch) {
  return std::min<size_t>(launch.dimensions, 3);
}

std::string SizesText(const uint64_t* sizes, size_t count) {
  std::vector<std::string> numbers;
  for (const uint64_t size : std::span(sizes, count)) numbers.push_back(std::to_string(size));
  return "(" + Join(numbers, ", ") + ")";
}

bool HasBlock(const stagescope_launch_& launch) {
  return ApiOf(launch) == Api::kCuda || std::ranges::count(launch.block, 0) < 3;
}

std::string ShapeText(const stagescope_launch_& launch) {
  const Words words = WordsOf(ApiOf(launch));
  return std::string(words.grid) + " " + SizesText(launch.grid, Dimensions(launch)) + ", " +
         words.block + " " +
         (HasBlock(launch) ? SizesText(launch.block, Dimensions(launch)) : "left open");
}

std::string KernelName(const stagescope_launch_& launch) {
  if (launch.kernel == nullptr) return std::string(SplitArguments(launch.place.text).front());
  if (!std::string_view(launch.kernel).starts_with("_Z")) return launch.kernel;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(launch.kernel, nullptr, nullptr, nullptr), &std::free);
  if (!plain) return launch.kernel;
  std::string_view name = plain.get();
  if (name.starts_with("void ")) name.remove_prefix(std::strlen("void "));
  if (name.starts_with("(anonymous namespace)::")) name.remove_prefix(name.find("::") + 2);
  int depth = 0;
  for (size_t i = name.size(); name.ends_with(')') && i-- > 0;) {
    depth += static_cast<int>(name[i] == ')') - static_cast<int>(name[i] == '(');
    if (depth == 0) return std::string(name.substr(0, i));
  }
  return std::string(name);
}

std::string Over(const std::string& what, uint64_t limit, const char* whose = "the device's") {
  return what + " is over " + whose + " limit of " + std::to_string(limit);
}

void AddAxisFaults(const stagescope_launch_& launch, const LaunchLimits& limits, size_t axis,
                   std::vector<std::string>& faults) {
  const Words words = WordsOf(ApiOf(launch));
  const auto part = [axis](const char* name, const uint64_t* sizes) {
    return std::string(name) + " " + "xyz"[axis] + " = " + std::to_string(sizes[axis]);
  };
  const std::string grid = part(words.grid, launch.grid);
  const std::string block = part(words.block, launch.block);
  if (launch.grid[axis] == 0) faults.push_back(grid + ", and must be at least 1");
  if (limits.grid[axis] > 0 && launch.grid[axis] > limits.grid[axis])
    faults.push_back(Over(grid, limits.grid[axis]));
  if (!HasBlock(launch)) return;
  if (launch.block[axis] == 0) {
    faults.push_back(block + ", and must be at least 1");
  } else if (launch.block[axis] > limits.block[axis]) {
    faults.push_back(Over(block, limits.block[axis]));
  } else if (ApiOf(launch) == Api::kOpenCl && launch.grid[axis] % launch.block[axis] != 0) {
    faults.push_back(block + " does not divide " + grid);
  }
}

void AddLimitRows(const LaunchLimits& limits, const stagescope_launch_& launch, ReportRows& rows) {
  const Words words = WordsOf(ApiOf(launch));
  const auto bytes = [&](uint64_t count) {
    return std::to_string(count) + " bytes of " + words.shared;
  };
  rows.emplace_back("device", limits.device);
  rows.emplace_back("it allows",
                    (limits.grid[0] > 0 ? "grid " + SizesText(limits.grid.data(), 3) + ", " : "") +
                        words.block + " " + SizesText(limits.block.data(), 3) + ", " +
                        std::to_string(limits.threads) + " " + words.threads + ", " +
                        bytes(limits.shared_bytes));
  if (launch.max_threads == 0) return;
  rows.emplace_back(
      "the kernel",
      "allows " + std::to_string(launch.max_threads) + " " + words.threads + ", and has " +
          (launch.registers > 0 ? std::to_string(launch.registers) + " registers and " : "") +
          bytes(launch.static_shared_bytes) + " of its own");
}

std::vector<std::string> LimitsPassed(const stagescope_launch_& launch,
                                      const LaunchLimits& limits) {
  if (launch.fault != nullptr) return {launch.fault};
  if (launch.bad_argument > 0) {
    const stagescope_value_& argument = launch.arguments[launch.bad_argument - 1];
    return {"argument " + std::to_string(launch.bad_argument) + " was refused; it has " +
            std::to_string(argument.count * argument.item_size) + " bytes"};
  }
  const Words words = WordsOf(ApiOf(launch));
  std::vector<std::string> faults;
  uint64_t threads = 1;
  for (size_t axis = 0; axis < Dimensions(launch); ++axis) {
    AddAxisFaults(launch, limits, axis, faults);
    threads *= launch.block[axis];
  }
  const std::string block =
      std::string("a ") + words.block + " of " + std::to_string(threads) + " " + words.threads;
  if (threads > limits.threads) {
    faults.push_back(Over(block, limits.threads));
  } else if (launch.max_threads > 0 && threads > launch.max_threads) {
    faults.push_back(Over(block, launch.max_threads, "this kernel's"));
  }
  const auto shared = [&](uint64_t bytes) {
    return std::string(words.shared) + " of " + std::to_string(bytes) + " bytes";
  };
  if (launch.shared_bytes + launch.static_shared_bytes > limits.shared_bytes) {
    faults.push_back(
        Over(shared(launch.shared_bytes + launch.static_shared_bytes), limits.shared_bytes));
  } else if (launch.registers > 0 && launch.shared_bytes > launch.max_dynamic_shared_bytes) {
    faults.push_back(
        Over(shared(launch.shared_bytes), launch.max_dynamic_shared_bytes, "this kernel's") +
        ", which cudaFuncSetAttribute can raise");
  }
  return faults;
}

}  // namespace

std::string RowsText(const ReportRows& rows) {
  constexpr size_t kLabelWidth = 15;
  std::string text;
  for (const auto& [label, row] : rows) {
    text += "\n  " + std::string(label) + std::string(kLabelWidth - std::strlen(label), ' ') +
            Printable(row);
  }
  return text;
}

std::string PlaceText(const stagescope_place_& place) {
  return std::string(place.file) + ":" + std::to_string(place.line) + " in " + place.function;
}

std::string LaunchName(const stagescope_launch_& launch) {
  return KernelName(launch) + " at " + PlaceText(launch.place);
}

ReportRows RowsOfLaunch(const stagescope_launch_& launch, LaunchDetail detail) {
  const Stream stream = StreamOfLaunch(launch);
  Backend* backend = BackendFor(stream.api);
  ReportRows rows = {{"launch", LaunchName(launch)}};
  rows.emplace_back("with", ShapeText(launch) + ", " + std::to_string(launch.shared_bytes) +
                                " bytes of " + WordsOf(stream.api).shared +
                                (backend == nullptr ? "" : ", on " + backend->NameOf(stream)));
  if (launch.argument_count > 0) {
    rows.emplace_back("arguments", NamedValues(SplitArguments(launch.place.text),
                                               {launch.arguments, launch.argument_count}));
  }
  if (backend == nullptr || detail == LaunchDetail::kOwn) return rows;
  LaunchLimits limits;
  try {
    limits = backend->LimitsOf(stream);
  } catch (const DeviceError&) {
    return rows;
  }
  AddLimitRows(limits, launch, rows);
  if (detail != LaunchDetail::kCauses) return rows;
  auto next = rows.begin();
  for (const std::string& fault : LimitsPassed(launch, limits)) {
    next = rows.emplace(next, next == rows.begin() ? "cause" : "", fault) + 1;
  }
  return rows;
}

void LaunchLog::Add(const stagescope_launch_& launch) {
  const MutexLock lock(mutex_);
  Entry& entry = entries_[count_++ % entries_.size()];
  entry.launch = launch;
  entry.thread = __builtin_thread_pointer();
  // The library that holds the texts may be unloaded.
  std::string* kept = entry.texts.data();
  stagescope_place_& place = entry.launch.place;
  for (const char** text : {&place.text, &place.file, &place.function, &entry.launch.kernel}) {
    if (*text != nullptr) *text = kept->assign(*text).c_str();
    ++kept;
  }
  entry.arguments.assign(launch.arguments, launch.arguments + launch.argument_count);
  entry.bytes.resize(std::max(entry.bytes.size(), launch.argument_count * kShownValueBytes));
  std::byte* bytes = entry.bytes.data();
  for (stagescope_value_& value : entry.arguments) {
    if (value.data != nullptr) {
      value.data = std::memcpy(bytes, value.data,
                               std::min<size_t>(value.count * value.item_size, kShownValueBytes));
    }
    bytes += kShownValueBytes;
  }
  entry.launch.arguments = entry.arguments.data();
}

void LaunchLog::AddRows(ReportRows& rows) {
  const MutexLock lock(mutex_);
  for (uint64_t age = 0; age < std::min<uint64_t>(count_, entries_.size()); ++age) {
    const stagescope_launch_& launch = Back(age).launch;
    const std::string arguments = NamedValues({}, {launch.arguments, launch.argument_count});
    rows.emplace_back(age == 0 ? "last launches" : "",
                      std::to_string(count_ - age) + ". " + KernelName(launch) + "(" + arguments +
                          ") at " + launch.place.file + ":" + std::to_string(launch.place.line) +
                          ", " + ShapeText(launch));
  }
}

ReportRows LaunchLog::RowsOfLatest() {
  const MutexLock lock(mutex_);
  if (count_ == 0) return {};
  const stagescope_launch_& launch = Back(0).launch;
  // The program may have released the queue, through which OpenCL would be asked.
  return RowsOfLaunch(launch,
                      ApiOf(launch) == Api::kCuda ? LaunchDetail::kLimits : LaunchDetail::kOwn);
}

std::string LaunchLog::LatestOfThisThread() {
  const MutexLock lock(mutex_);
  for (uint64_t age = 0; age < std::min<uint64_t>(count_, entries_.size()); ++age) {
    if (Back(age).thread == __builtin_thread_pointer()) return LaunchName(Back(age).launch);
  }
  return {};
}

}  // namespace stagescope
