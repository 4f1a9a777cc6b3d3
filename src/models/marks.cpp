#include "models/marks.hpp"

#include <atomic>

namespace stagescope::models {
namespace {

std::atomic<Pass*> listening = nullptr;

struct Marks {
  std::mutex mutex;
  Pass* pass = listening;
  std::unordered_map<uint64_t, uint32_t> layers;  // By the open calls.
  std::string failure;
};

// `work` says whether it has replaced an array.
template <class Work>
LiveReply Reply(void* handle, Work work) {
  Marks& marks = *static_cast<Marks*>(handle);
  const std::scoped_lock lock(marks.mutex);
  try {
    return {.replaced = marks.pass != nullptr && work(marks)};
  } catch (const std::exception& error) {
    marks.failure = error.what();
    return {.failure = {marks.failure.data(), marks.failure.size()}};
  }
}

// Never freed, since other threads may be in a stage when the recording closes.
LiveReply OpenMarks(void** handle, LiveBytes /*origin*/, const char* /*trace*/, bool /*judges*/) {
  *handle = new Marks();
  return {};
}

LiveReply BeginStage(void* handle, LiveBytes begin, const char* path) {
  return Reply(handle, [&](Marks& marks) {
    const std::string_view whole = path;
    const std::string name(whole.substr(whole.rfind('/') + 1));
    marks.layers[Decoded<BeginEvent>(begin).call] = marks.pass->Enter(name, kNone, false, {});
    return false;
  });
}

LiveReply TakeField(void* handle, LiveBytes capture, LiveBytes described, const void* data,
                    bool writable) {
  return Reply(handle, [&](Marks& marks) {
    const auto event = Decoded<CaptureEvent>(capture);
    const auto field = Decoded<FieldInfo>(described);
    const bool is_output = event.side == Side::kOutput;
    const uint32_t tap = marks.pass->Announce(marks.layers.at(event.call),
                                              is_output ? Role::kOutput : Role::kInput, field.name);
    if (tap == kNone) return false;
    auto* cells = static_cast<std::byte*>(const_cast<void*>(data));
    const std::optional<ArrayView> values =
        marks.pass->Take(tap, field, cells, is_output && writable);
    if (values) values->CopyTo(cells, field.strides);
    return values.has_value();
  });
}

LiveReply ExpectNothing(void* /*handle*/, uint64_t /*call*/) { return {}; }

LiveReply EndStage(void* handle, uint64_t call) {
  return Reply(handle, [&](Marks& marks) {
    if (const auto ended = marks.layers.extract(call)) marks.pass->Leave(ended.mapped());
    return false;
  });
}

LiveReply CloseMarks(void* handle, bool /*concludes*/) {
  return Reply(handle, [](Marks& marks) {
    marks.pass = nullptr;
    return false;
  });
}

}  // namespace

const LiveHook* HookForMarks(Pass& pass) {
  static constexpr LiveHook kHook = {"",       OpenMarks, BeginStage, TakeField, ExpectNothing,
                                     EndStage, CloseMarks};
  listening = &pass;
  return &kHook;
}

}  // namespace stagescope::models
