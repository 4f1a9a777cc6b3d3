#include "record/perturbation/live_link.hpp"

#include <dlfcn.h>

#include "base/text.hpp"
#include "device/shared_library.hpp"
#include "record/say.hpp"

namespace stagescope {
namespace {

const LiveHook* LoadHook() {
  if (const LiveHook* hook = LiveLink::listener) return hook;
  const std::string path = BesideOwnLibrary(kLiveLibrary);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto* hook =
      static_cast<const LiveHook*>(library == nullptr ? nullptr : dlsym(library, kLiveSymbol));
  if (hook == nullptr || std::string_view(hook->version) != STAGESCOPE_VERSION) {
    const char* cause = hook == nullptr ? dlerror() : "it is of another version";
    throw Error("--against needs " + Quoted(path) + ": " + cause + ". Install Stagescope again");
  }
  return hook;
}

LiveBytes Payload(const std::string& frame) {
  return {frame.data() + kFrameHeaderBytes, frame.size() - kFrameHeaderBytes};
}

}  // namespace

LiveLink::LiveLink(const Origin& origin, const std::string& trace, bool judges, TraceWriter& writer)
    : writer_(writer), hook_(LoadHook()) {
  Obey(hook_->open(&live_, Payload(Framed(origin)), trace.c_str(), judges));
}

void LiveLink::Begin(const BeginEvent& event, const std::string& path) {
  Obey(hook_->begin(live_, Payload(Framed(event)), path.c_str()));
}

bool LiveLink::Capture(const CaptureEvent& event, const FieldMark& field) {
  return Obey(hook_->capture(live_, Payload(Framed(event)), Payload(Framed(field.info)), field.data,
                             field.IsWritable()));
}

std::vector<ExpectedField> LiveLink::Expect(uint64_t call) {
  LiveReply reply = hook_->expect(live_, call);
  const std::span arrays(reply.arrays, std::exchange(reply.array_count, 0));
  Obey(reply);
  std::vector<ExpectedField> fields(arrays.size() / 3);
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto text = [&](size_t part) {
      return std::string_view(arrays[(3 * i) + part].data, arrays[(3 * i) + part].size);
    };
    fields[i].side = static_cast<Side>(text(0).front());
    DecodeEvent(text(1).substr(kFrameHeaderBytes), fields[i].info);
    fields[i].cells = text(2);
  }
  return fields;
}

void LiveLink::End(uint64_t call) { Obey(hook_->end(live_, call)); }

int LiveLink::Close(bool concludes) {
  const LiveReply reply = hook_->close(live_, concludes);
  Obey(reply);
  return reply.status;
}

bool LiveLink::Obey(const LiveReply& reply) {
  if (reply.report.size > 0) Say({reply.report.data, reply.report.size});
  for (const auto& [data, size] : std::span(reply.arrays, reply.array_count)) {
    ValuesEvent values;
    for (size_t at = 0; at < size; at += kChunkBytes) {
      const auto chunk = std::as_bytes(std::span(data + at, std::min(kChunkBytes, size - at)));
      values.chunks.push_back(writer_.Store(HashBytes(chunk.data(), chunk.size()), chunk));
    }
    writer_.Append(Framed(values));
  }
  writer_.Append({reply.events.data, reply.events.size});
  if (reply.failure.size > 0) throw Error(std::string(reply.failure.data, reply.failure.size));
  if (reply.status != 0) wants_stop_ = true;
  return reply.replaced;
}

}  // namespace stagescope
