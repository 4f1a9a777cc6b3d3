#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "trace/field.hpp"

// CUDA and OpenCL behind one interface. Their libraries are found at run time.
namespace stagescope {

// The numbers are those of the C ABI.
enum class Api : uint8_t { kNoApi, kCuda, kOpenCl };

// A CUDA stream or an OpenCL queue.
struct Stream {
  Api api = Api::kNoApi;
  void* handle = nullptr;
  int device = -1;  // Of a default stream of CUDA, unless it is the current one.

  explicit operator bool() const { return api != Api::kNoApi; }
  bool operator==(const Stream&) const = default;
};

class DeviceError : public Error {
 public:
  DeviceError(const std::string& message, int code, bool by_work)
      : Error(message), status(code), is_fault(by_work) {}

  int status;
  bool is_fault;  // Work on the device has failed, and the call that threw has only noticed.
};

struct LaunchLimits {
  std::string device;
  std::array<uint64_t, 3> grid{};  // 0 for no limit.
  std::array<uint64_t, 3> block{};
  uint64_t threads = 0;
  uint64_t shared_bytes = 0;  // The most that a kernel can be given.
};

struct DeviceListing {
  struct Property {
    const char* key;
    std::vector<uint64_t> numbers;
    std::string text;  // If there are no numbers.
  };
  struct Device {
    LaunchLimits limits;
    std::vector<Property> properties;
  };

  std::vector<Device> devices;
  std::string why_none;
};

// The clock that times the streams of one context. Thread-safe, and never destroyed.
class DeviceClock {
 public:
  virtual ~DeviceClock() = default;
  // Enqueues a marker, and does not wait for it.
  virtual void* Mark(Stream stream) = 0;
  // When the stream passed the marker; none if it has not yet. Once this has returned a time or
  // thrown, the marker is gone.
  virtual std::optional<int64_t> Read(void* marker) = 0;
};

struct Track {
  DeviceClock* clock = nullptr;  // Null if the stream cannot be timed.
  uint64_t id = 0;               // Tells the clock's streams apart.
  std::string why_untimed;       // Empty if there is nothing that the user could do.
};

// Where the cell with all indices 0 lies.
struct DeviceArray {
  Api api = Api::kNoApi;
  void* owner = nullptr;  // A CUDA context or an OpenCL buffer.
  uint64_t position = 0;  // A CUDA address, or an offset in the buffer.
  uint64_t address = 0;   // For lineage: unique among the arrays of host and devices.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;  // Both are what its allocation has room for.
  bool is_on_host = false;   // Pinned memory, to which a device may still be writing.
};

// Rows of bytes, which lie equally far apart in a device array and in its copy on the host.
struct Rows {
  int64_t offset = 0;  // From the array's position.
  uint64_t width = 0;
  uint64_t count = 1;
  uint64_t pitch = 0;
};

enum class Direction : uint8_t { kToHost, kToDevice };

// Thread-safe. Members throw DeviceError. None but IsCapturing may be given a capturing stream.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual DeviceListing List() = 0;
  [[nodiscard]] virtual LaunchLimits LimitsOf(Stream stream) = 0;
  // "the default stream", or its address.
  [[nodiscard]] virtual std::string NameOf(Stream stream) const = 0;

  [[nodiscard]] virtual bool IsCapturing(Stream /*stream*/) { return false; }
  // Whether waiting for the whole device would break a capture, as far as the API tells.
  [[nodiscard]] virtual bool HasCapture() { return false; }
  // Throws the error that has ruined the calling thread's context, if one has. It does not wait.
  virtual void RequireSound() {}
  virtual void Wait(Stream stream) = 0;
  // For all the work of the stream's context, if the API can; else as Wait.
  virtual void WaitForAll(Stream stream) { Wait(stream); }
  // For the work of `stream`, and for all work if `stream` is none or cannot have made the array.
  virtual void WaitFor(const DeviceArray& /*array*/, Stream stream) { Wait(stream); }

  [[nodiscard]] virtual Track TrackOf(Stream stream) = 0;

  // Returns when the copy is done. `host` is the copy of the first row.
  virtual void Copy(const DeviceArray& array, Stream stream, const Rows& rows, std::byte* host,
                    Direction direction) = 0;
  // None if the device cannot compute it.
  virtual std::optional<Summary> Summarize(const DeviceArray& /*array*/,
                                           const FieldInfo& /*field*/) {
    return std::nullopt;
  }
};

// Beside the recorder, if the build had nvcc.
inline constexpr const char* kSummaryKernels = "stagescope_summary.fatbin";

// Null if the API's library cannot be loaded.
Backend* BackendFor(Api api);
// It says why there are none, and throws nothing.
DeviceListing ListDevicesOf(Api api);
Backend* CudaBackend();
Backend* OpenClBackend();

// None for plain host memory. It neither loads nor starts CUDA. Both throw DeviceError.
std::optional<DeviceArray> LocateCudaPointer(const void* pointer);
DeviceArray LocateOpenClBuffer(void* buffer, uint64_t offset);

std::string AddressText(const void* address);

}  // namespace stagescope
