#include <map>
#include <mutex>

#include "device/backend.hpp"
#include "device/shared_library.hpp"
#include "device/statuses.hpp"

namespace stagescope {
namespace {

// OpenCL 1.2, declared here so that no header is needed to build.
struct OpenClLibrary {
  using Query = Import<void*, unsigned, size_t, void*, size_t*>;
  using Transfer = Import<void*, void*, unsigned, size_t, size_t, void*, unsigned, void*, void*>;
  using RectTransfer = Import<void*, void*, unsigned, const size_t*, const size_t*, const size_t*,
                              size_t, size_t, size_t, size_t, void*, unsigned, void*, void*>;

  void* library;
  Import<unsigned, void**, unsigned*> platforms{library, "clGetPlatformIDs"};
  Import<void*, uint64_t, unsigned, void**, unsigned*> devices{library, "clGetDeviceIDs"};
  Query platform_info{library, "clGetPlatformInfo"};
  Query device_info{library, "clGetDeviceInfo"};
  Query queue_info{library, "clGetCommandQueueInfo"};
  Query buffer_info{library, "clGetMemObjectInfo"};
  Query event_info{library, "clGetEventInfo"};
  Query event_times{library, "clGetEventProfilingInfo"};
  Import<void*, unsigned, void*, void**> mark{library, "clEnqueueMarkerWithWaitList"};
  Import<void*> release_event{library, "clReleaseEvent"};
  Import<void*> flush{library, "clFlush"};
  Import<void*> finish{library, "clFinish"};
  Transfer read{library, "clEnqueueReadBuffer"};
  Transfer write{library, "clEnqueueWriteBuffer"};
  RectTransfer read_rows{library, "clEnqueueReadBufferRect"};
  RectTransfer write_rows{library, "clEnqueueWriteBufferRect"};
};

enum Info : uint16_t {
  kPlatformName = 0x0902,
  kDeviceType = 0x1000,
  kComputeUnits = 0x1002,
  kWorkGroupSize = 0x1004,
  kWorkItemSizes = 0x1005,
  kClockMhz = 0x100C,
  kLargestBuffer = 0x1010,
  kCacheBytes = 0x101E,
  kMemoryBytes = 0x101F,
  kLocalBytes = 0x1023,
  kDeviceName = 0x102B,
  kDriverVersion = 0x102D,
  kDeviceVersion = 0x102F,
  kQueueDevice = 0x1091,
  kQueueProperties = 0x1093,
  kBufferSize = 0x1102,
  kParentBuffer = 0x1107,
  kBufferOffset = 0x1108,
  kEventStatus = 0x11D3,
  kEndTime = 0x1283,
};

constexpr uint64_t kOutOfOrder = 1;
constexpr uint64_t kProfiling = 2;

void RequireSuccess(int status, bool is_fault = false) {
  if (status != 0) throw DeviceError(OpenClStatusName(status), status, is_fault);
}

template <class Value>
Value Ask(const OpenClLibrary::Query& query, void* object, Info info) {
  Value value{};
  RequireSuccess(query(object, info, sizeof value, static_cast<void*>(&value), nullptr));
  return value;
}

std::string AskText(const OpenClLibrary::Query& query, void* object, Info info) {
  return Ask<std::array<char, 1024>>(query, object, info).data();
}

class QueueClock final : public DeviceClock {
 public:
  explicit QueueClock(const OpenClLibrary& cl) : cl_(cl) {}

  void* Mark(Stream stream) override {
    void* event = nullptr;
    RequireSuccess(cl_.mark(stream.handle, 0, nullptr, &event));
    // Otherwise it might never be sent to the device.
    cl_.flush(stream.handle);
    return event;
  }

  std::optional<int64_t> Read(void* marker) override {
    const int state = Ask<int>(cl_.event_info, marker, kEventStatus);
    if (state > 0) return std::nullopt;
    int64_t ns = 0;
    const int status = cl_.event_times(marker, kEndTime, sizeof ns, &ns, nullptr);
    cl_.release_event(marker);
    RequireSuccess(state, true);
    RequireSuccess(status);
    return ns;
  }

 private:
  const OpenClLibrary& cl_;
};

class OpenCl final : public Backend {
 public:
  explicit OpenCl(void* library) : cl_{library} {}

  DeviceListing List() override {
    std::array<void*, 64> platforms{};
    const int status = cl_.platforms(platforms.size(), platforms.data(), nullptr);
    if (status != 0) return {.why_none = "the library says " + OpenClStatusName(status)};
    DeviceListing listing;
    for (void* platform : platforms) {
      constexpr uint64_t kAllTypes = 0xFFFFFFFF;
      std::array<void*, 256> devices{};
      if (platform != nullptr)
        cl_.devices(platform, kAllTypes, devices.size(), devices.data(), nullptr);
      for (void* device : devices) {
        if (device != nullptr) listing.devices.push_back(Describe(platform, device));
      }
    }
    return listing;
  }

  LaunchLimits LimitsOf(Stream stream) override { return Limits(DeviceOf(stream)); }

  [[nodiscard]] std::string NameOf(Stream stream) const override {
    return "queue " + AddressText(stream.handle);
  }

  // clFinish need not tell of a command that has failed; a marker behind it does.
  void Wait(Stream stream) override {
    void* marker = nullptr;
    constexpr int kNotAQueue = -36;
    const int marked = cl_.mark(stream.handle, 0, nullptr, &marker);
    RequireSuccess(marked, marked != kNotAQueue);
    // After a fault, NVIDIA's driver fails the query too.
    const int finished = cl_.finish(stream.handle);
    int state = 0;
    const int asked = cl_.event_info(marker, kEventStatus, sizeof state, &state, nullptr);
    cl_.release_event(marker);
    for (const int status : {finished, asked, std::min(state, 0)}) RequireSuccess(status, true);
  }

  Track TrackOf(Stream stream) override {
    const auto properties = Ask<uint64_t>(cl_.queue_info, stream.handle, kQueueProperties);
    if ((properties & kProfiling) == 0) {
      return {.why_untimed = "its queue was made without CL_QUEUE_PROFILING_ENABLE"};
    }
    if ((properties & kOutOfOrder) != 0) return {.why_untimed = "its queue runs out of order"};
    void* device = DeviceOf(stream);
    const std::scoped_lock lock(mutex_);
    return {&clocks_.try_emplace(device, cl_).first->second,
            reinterpret_cast<uint64_t>(stream.handle)};
  }

  void Copy(const DeviceArray& array, Stream stream, const Rows& rows, std::byte* host,
            Direction direction) override {
    const size_t offset = array.position + static_cast<uint64_t>(rows.offset);
    const bool to_host = direction == Direction::kToHost;
    if (rows.count == 1) {
      RequireSuccess((to_host ? cl_.read : cl_.write)(stream.handle, array.owner, 1, offset,
                                                      rows.width, host, 0, nullptr, nullptr));
      return;
    }
    const std::array<size_t, 3> in_buffer = {offset, 0, 0};
    const std::array<size_t, 3> in_host{};
    const std::array<size_t, 3> region = {rows.width, rows.count, 1};
    RequireSuccess((to_host ? cl_.read_rows : cl_.write_rows)(
        stream.handle, array.owner, 1, in_buffer.data(), in_host.data(), region.data(), rows.pitch,
        0, rows.pitch, 0, host, 0, nullptr, nullptr));
  }

  // A buffer has no address, so each is given a range of its own above those of any process.
  DeviceArray Locate(void* buffer, uint64_t offset) {
    const auto size = Ask<size_t>(cl_.buffer_info, buffer, kBufferSize);
    void* parent = Ask<void*>(cl_.buffer_info, buffer, kParentBuffer);
    const uint64_t in_parent = offset + Ask<size_t>(cl_.buffer_info, buffer, kBufferOffset);
    const std::scoped_lock lock(mutex_);
    const uint64_t range =
        ranges_.try_emplace(parent != nullptr ? parent : buffer, ranges_.size()).first->second;
    return {Api::kOpenCl, buffer,
            offset,       (uint64_t{1} << 61U) + (range << 40U) + in_parent,
            offset,       size - std::min(size, offset)};
  }

 private:
  [[nodiscard]] void* DeviceOf(Stream stream) const {
    return Ask<void*>(cl_.queue_info, stream.handle, kQueueDevice);
  }

  [[nodiscard]] LaunchLimits Limits(void* device) const {
    const auto items = Ask<std::array<size_t, 16>>(cl_.device_info, device, kWorkItemSizes);
    return {.device = AskText(cl_.device_info, device, kDeviceName),
            .block = {items[0], items[1], items[2]},
            .threads = Ask<size_t>(cl_.device_info, device, kWorkGroupSize),
            .shared_bytes = Ask<uint64_t>(cl_.device_info, device, kLocalBytes)};
  }

  [[nodiscard]] DeviceListing::Device Describe(void* platform, void* device) const {
    const auto number = [&](Info info) { return Ask<uint64_t>(cl_.device_info, device, info); };
    const auto text = [&](Info info) { return AskText(cl_.device_info, device, info); };
    const char* other_type = (number(kDeviceType) & 2U) != 0 ? "CPU" : "accelerator";
    return {Limits(device),
            {{"type", {}, (number(kDeviceType) & 4U) != 0 ? "GPU" : other_type},
             {"platform", {}, AskText(cl_.platform_info, platform, kPlatformName)},
             {"version", {}, text(kDeviceVersion)},
             {"driver", {}, text(kDriverVersion)},
             {"multiprocessors", {number(kComputeUnits)}},
             {"clock_mhz", {number(kClockMhz)}},
             {"memory_bytes", {number(kMemoryBytes)}},
             {"max_buffer_bytes", {number(kLargestBuffer)}},
             {"cache_bytes", {number(kCacheBytes)}}}};
  }

  OpenClLibrary cl_;
  std::mutex mutex_;
  std::map<void*, QueueClock> clocks_;
  std::map<void*, uint64_t> ranges_;
};

OpenCl* Instance() {
  static OpenCl* const backend = []() -> OpenCl* {
    void* library = dlopen("libOpenCL.so.1", RTLD_LAZY);
    return library == nullptr ? nullptr : new OpenCl(library);
  }();
  return backend;
}

}  // namespace

Backend* OpenClBackend() { return Instance(); }

DeviceArray LocateOpenClBuffer(void* buffer, uint64_t offset) {
  if (Instance() == nullptr) throw DeviceError("libOpenCL.so.1 cannot be loaded", 0, false);
  return Instance()->Locate(buffer, offset);
}

}  // namespace stagescope
