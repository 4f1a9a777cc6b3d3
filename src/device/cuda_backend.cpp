#include <map>
#include <mutex>

#include "device/cuda_context.hpp"
#include "device/cuda_summary.hpp"
#include "device/statuses.hpp"

namespace stagescope::cuda {
namespace {

enum DeviceAttribute : uint8_t {
  kThreadsPerBlock = 1,
  kBlockX = 2,
  kGridX = 5,
  kSharedPerBlock = 8,
  kWarpSize = 10,
  kRegistersPerBlock = 12,
  kClockKhz = 13,
  kMultiprocessors = 16,
  kMemoryClockKhz = 36,
  kMemoryBusBits = 37,
  kL2Bytes = 38,
  kCopyEngines = 40,
  kMajor = 75,
  kMinor = 76,
  kSharedPerBlockOnRequest = 97,
};

class Cuda final : public Backend {
 public:
  explicit Cuda(const Driver& driver) : driver_(driver) {}

  DeviceListing List() override {
    int count = 0;
    int status = driver_.init(0);
    if (status == 0) status = driver_.device_count(&count);
    if (status != 0) return {.why_none = "the driver says " + CudaDriverStatusName(status)};
    DeviceListing listing;
    for (int device = 0; device < count; ++device) listing.devices.push_back(Describe(device));
    return listing;
  }

  LaunchLimits LimitsOf(Stream stream) override {
    if (stream.device >= 0) return Limits(stream.device);
    // A launch goes to the current device, and its stream may be what is wrong with it.
    int device = 0;
    driver_.context_device(&device);
    return Limits(device);
  }

  [[nodiscard]] std::string NameOf(Stream stream) const override {
    if (!IsDefaultStream(stream.handle)) return "stream " + AddressText(stream.handle);
    const bool is_per_thread = stream.handle != nullptr && stream.handle != LegacyStream();
    return is_per_thread ? "the per-thread default stream" : "the default stream";
  }

  bool IsCapturing(Stream stream) override {
    int capture = 0;
    return driver_.is_capturing(stream.handle, &capture) == kCaptureImplicit || capture != 0;
  }

  bool HasCapture() override { return IsCapturing({Api::kCuda, LegacyStream()}); }

  void RequireSound() override {
    void* context = ContextOf(driver_, LegacyStream());
    if (context == nullptr) return;
    const Entered entered(driver_, context);
    size_t free = 0;
    size_t total = 0;
    if (const int status = driver_.memory_info(&free, &total); IsSticky(status)) {
      Require(status);
    }
  }

  void Wait(Stream stream) override {
    void* context = ContextOf(driver_, stream.handle, stream.device);
    if (context == nullptr) return;
    const Entered entered(driver_, context);
    Require(driver_.synchronize_stream(stream.handle));
  }

  void WaitForAll(Stream stream) override {
    WaitForContext(ContextOf(driver_, stream.handle, stream.device));
  }

  void WaitFor(const DeviceArray& array, Stream stream) override {
    if (stream) Wait(stream);
    if (!stream || ContextOf(driver_, stream.handle, stream.device) != array.owner)
      WaitForContext(array.owner);
  }

  Track TrackOf(Stream stream) override {
    void* context = ContextOf(driver_, stream.handle, stream.device);
    if (context == nullptr) return {};
    const Entered entered(driver_, context);
    Track track{&StateOf(context).clock, reinterpret_cast<uint64_t>(stream.handle)};
    if (driver_.stream_id) Require(driver_.stream_id(stream.handle, &track.id));
    return track;
  }

  void Copy(const DeviceArray& array, Stream /*stream*/, const Rows& rows, std::byte* host,
            Direction direction) override {
    const Entered entered(driver_, array.owner);
    void* own = OwnStream(StateOf(array.owner));
    const uint64_t device = array.position + static_cast<uint64_t>(rows.offset);
    const bool to_host = direction == Direction::kToHost;
    if (rows.count > 1) {
      Copy2d copy{{.memory_type = kDeviceMemory, .device = device, .pitch = rows.pitch},
                  {.memory_type = kHostMemory, .host = host, .pitch = rows.pitch},
                  rows.width,
                  rows.count};
      if (!to_host) std::swap(copy.from, copy.to);
      Require(driver_.copy_2d(&copy, own));
    } else {
      Require(to_host ? driver_.download(host, device, rows.width, own)
                      : driver_.upload(device, host, rows.width, own));
    }
    Require(driver_.synchronize_stream(own));
  }

  std::optional<Summary> Summarize(const DeviceArray& array, const FieldInfo& field) override {
    const Entered entered(driver_, array.owner);
    State& state = StateOf(array.owner);
    return state.summarizer.Summarize(array.position, field, OwnStream(state));
  }

 private:
  struct State {
    State(const Driver& driver, void* context, uint64_t id)
        : clock(driver, context, id), summarizer(driver) {}

    ContextClock clock;
    Summarizer summarizer;
    void* stream = nullptr;
  };

  State& StateOf(void* context) {
    const uint64_t id = ContextId(driver_, context);
    const std::scoped_lock lock(mutex_);
    return states_.try_emplace(id, driver_, context, id).first->second;
  }

  // Our copies follow a wait for the producer, and must not wait for any other stream.
  void* OwnStream(State& state) {
    constexpr unsigned kNonBlocking = 1;
    const std::scoped_lock lock(mutex_);
    if (state.stream == nullptr) Require(driver_.create_stream(&state.stream, kNonBlocking));
    return state.stream;
  }

  void WaitForContext(void* context) {
    if (context == nullptr) return;
    const Entered entered(driver_, context);
    Require(driver_.synchronize_context());
  }

  [[nodiscard]] uint64_t Attribute(int attribute, int device) const {
    int value = 0;
    Require(driver_.device_attribute(&value, attribute, device));
    return static_cast<uint64_t>(value);
  }

  [[nodiscard]] LaunchLimits Limits(int device) const {
    std::array<char, 256> name{};
    Require(driver_.device_name(name.data(), name.size() - 1, device));
    const auto three = [&](int x) {
      return std::array{Attribute(x, device), Attribute(x + 1, device), Attribute(x + 2, device)};
    };
    return {name.data(), three(kGridX), three(kBlockX), Attribute(kThreadsPerBlock, device),
            Attribute(kSharedPerBlockOnRequest, device)};
  }

  [[nodiscard]] DeviceListing::Device Describe(int device) const {
    const auto get = [&](int attribute) { return Attribute(attribute, device); };
    const auto version = [](uint64_t major, uint64_t minor) {
      return std::to_string(major) + "." + std::to_string(minor);
    };
    size_t memory = 0;
    int driver = 0;
    Require(driver_.device_memory(&memory, device));
    Require(driver_.driver_version(&driver));
    const auto release = static_cast<uint64_t>(driver);
    return {Limits(device),
            {{"compute_capability", {}, version(get(kMajor), get(kMinor))},
             {"driver", {}, "CUDA " + version(release / 1000, release % 1000 / 10)},
             {"multiprocessors", {get(kMultiprocessors)}},
             {"clock_mhz", {get(kClockKhz) / 1000}},
             {"memory_bytes", {memory}},
             {"memory_bytes_per_s", {get(kMemoryClockKhz) * 2000 * get(kMemoryBusBits) / 8}},
             {"cache_bytes", {get(kL2Bytes)}},
             {"default_shared_bytes", {get(kSharedPerBlock)}},
             {"registers_per_block", {get(kRegistersPerBlock)}},
             {"warp_size", {get(kWarpSize)}},
             {"copy_engines", {get(kCopyEngines)}}}};
  }

  const Driver& driver_;
  std::mutex mutex_;
  std::map<uint64_t, State> states_;
};

}  // namespace
}  // namespace stagescope::cuda

namespace stagescope {

Backend* CudaBackend() {
  static Backend* const backend = []() -> Backend* {
    const cuda::Driver* driver = cuda::Driver::Load();
    return driver == nullptr ? nullptr : new cuda::Cuda(*driver);
  }();
  return backend;
}

std::optional<DeviceArray> LocateCudaPointer(const void* pointer) {
  const cuda::Driver* driver = cuda::Driver::IfLoaded();
  if (driver == nullptr) return std::nullopt;
  const auto address = reinterpret_cast<uint64_t>(pointer);
  void* context = nullptr;
  unsigned memory_type = 0;
  int device = 0;
  uint64_t start = 0;
  size_t size = 0;
  constexpr std::array kAttributes = {1, 2, 9, 11, 12};
  std::array<void*, kAttributes.size()> results = {static_cast<void*>(&context), &memory_type,
                                                   &device, &start, &size};
  const int status =
      driver->pointer_attributes(kAttributes.size(), kAttributes.data(), results.data(), address);
  if (status == cuda::kNotInitialized || status == cuda::kDeinitialized || MeansNoGpu(status)) {
    return std::nullopt;
  }
  cuda::Require(status);
  if (memory_type == 0) return std::nullopt;
  // Memory from a pool, or mapped by hand, belongs to a device and to no context.
  if (context == nullptr) context = cuda::PrimaryContext(*driver, std::max(device, 0));
  if (context == nullptr) context = cuda::ContextOf(*driver, cuda::LegacyStream());
  return DeviceArray{Api::kCuda,
                     context,
                     address,
                     address,
                     address - start,
                     start + size - address,
                     memory_type == cuda::kHostMemory};
}

}  // namespace stagescope
