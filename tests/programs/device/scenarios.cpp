// Uses of a device, right and wrong, that are the same for each back end: `scenarios NAME
// [NUMBER]`.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>

#ifdef ON_OPENCL
#include "on_opencl.hpp"
#else
#include "on_cuda.hpp"
#endif

// NOLINTBEGIN: as the libraries' headers declare them.
typedef enum cufftResult_t { CUFFT_SUCCESS, CUFFT_INVALID_PLAN } cufftResult;
typedef enum { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE = 7 } cublasStatus_t;
// NOLINTEND

namespace {

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(float);
constexpr Array kNowhere{nullptr, kCount};

struct Scenario {
  explicit Scenario(float given) : number(given) { Upload(queue, x, host); }

  float number;
  Queue queue = NewQueue();
  Array x = NewArray(kCount);
  std::vector<float> host = std::vector<float>(kCount);
};

void EndsAtOnce(Scenario& s) {
  Stage stage(s.queue, "slow");
  stage.inout("x", s.x.From(), {kCount});
  LAUNCH(add_slowly, 64, s.queue, s.x, 100);
}

void Transfers(Scenario& s) {
  for (int step = 0; step < 3; ++step) {
    const Stage frame(s.queue, "frame", {{"step", step}});
    {
      Stage stage(s.queue, "upload");
      stage.declare(STAGESCOPE_UPLOAD, kBytes);
      Upload(s.queue, s.x, s.host);
    }
    {
      const Stage stage(s.queue, "kernel");
      LAUNCH(add_slowly, 64, s.queue, s.x, s.number);
    }
    Stage stage(s.queue, "download");
    stage.declare(STAGESCOPE_DOWNLOAD, kBytes);
    Download(s.queue, s.host, s.x);
  }
}

// It never ends if a stage waits for the device.
void Gated(Scenario& s) {
  Gate gate(s.queue);
  for (int step = 0; step < 20; ++step) {
    const Stage stage(s.queue, "add");
    LAUNCH(add, 64, s.queue, s.x, 1);
  }
  gate.Open();
  Download(s.queue, s.host, s.x);
}

// The program ends while both queues are at work.
void TwoQueues(Scenario& s) {
  Queue other = NewQueue();
  const Array y = NewArray(kCount);
  for (int step = 0; step < 2; ++step) {
    {
      const Stage stage(s.queue, "left");
      LAUNCH(add_slowly, 64, s.queue, s.x, 100);
    }
    const Stage stage(other, "right");
    LAUNCH(add_slowly, 64, other, y, 100);
  }
}

void TimedOnHost(Scenario& s) {
  const stagescope::Stage stage("kernel");
  LAUNCH(add, 64, s.queue, s.x, 1);
}

// The first stage adds `number`. A cell that is then 5 becomes a NaN in the second.
void Chain(Scenario& s) {
  std::iota(s.host.begin(), s.host.end(), 0.5F);
  Upload(s.queue, s.x, s.host);
  const auto step = [&](const char* name, const auto& launch) {
    Stage stage(s.queue, name);
    stage.inout("x", s.x.From(), {16, 16});
    stage.output("corner", s.x.From(34), {3, 5}, stagescope::Layout().strides({32, 2}));
    launch();
  };
  step("first", [&] { LAUNCH(add, 64, s.queue, s.x, s.number); });
  step("second", [&] { LAUNCH(divide, 64, s.queue, s.x, 5); });
  step("third", [&] { LAUNCH(add, 64, s.queue, s.x, 2); });
  Download(s.queue, s.host, s.x);
}

void TooLarge(Scenario& s) {
  Stage stage(s.queue, "large");
  stage.input("x", s.x.From(), {kCount});
  stage.output("x", s.x.From(1), {kCount * 1024 * 64});
}

void FailingCall(Scenario& /*s*/) {
  const stagescope::Stage outer("solve", {{"step", 3}});
  const stagescope::Stage inner("clean_up");
  std::printf("passed %d\n", static_cast<int>(FAILING_CALL));  // failing call
}

void TooManyThreads(Scenario& s) {
  Stage stage(s.queue, "blur");
  const bool is_padded = true;
  STAGESCOPE_STATE(stage, is_padded);
  stage.state("radius", 4);
  LAUNCH(divide, 64, s.queue, s.x, 0.5F);
  LAUNCH(add, 16384, s.queue, s.x, 1.5F);  // too many threads
}

void Fault(Scenario& s) {
  const Stage stage(s.queue, "faulty");
  LAUNCH(divide, 64, s.queue, s.x, 1);
  LAUNCH(add, 64, s.queue, kNowhere, 1);  // fault
  LAUNCH(divide, 64, s.queue, s.x, 1);
  Finish(s.queue);
}

void UncheckedFault(Scenario& s) {
  LAUNCH(add, 64, s.queue, s.x, 1);  // last sound launch
  AddUnchecked(s.queue, kNowhere, 64);
  LAUNCH(divide, 64, s.queue, s.x, 1);  // after the unchecked fault
  Finish(s.queue);
}

void Throws(Scenario& s) {
  stagescope::set_on_failure(stagescope::OnFailure::kThrow);
  try {
    TooManyThreads(s);
  } catch (const stagescope::Failure& failure) {
    std::printf("caught %s\n", failure.what());
  }
  EndsAtOnce(s);
}

void OnDemand(Scenario& s) {
  Stage stage(s.queue, "blur");
  stage.state("radius", 4);
  LAUNCH(add, 64, s.queue, s.x, 1.5F);
  stagescope::print_state();
}

#ifdef ON_OPENCL
void Mistakes(Scenario& s) {
  stagescope::set_on_failure(stagescope::OnFailure::kContinue);
  cl_kernel add = Gpu().Kernel("add");
  STAGESCOPE_OPENCL_LAUNCH(add, {64}, {}, s.queue, s.x.memory, kCount);
  STAGESCOPE_OPENCL_LAUNCH(add, {64}, {}, s.queue, s.x.memory, kCount, 1.0F, 1.0F);
  STAGESCOPE_OPENCL_LAUNCH(add, {8, 8}, {0, 0}, s.queue, s.x.memory, kCount, 1.0F);
  STAGESCOPE_OPENCL_LAUNCH(add, {8, 8}, {8}, s.queue, s.x.memory, kCount, 1.0F);
  STAGESCOPE_OPENCL(CL_BUILD_PROGRAM_FAILURE);
}
#else
void UncheckedConfiguration(Scenario& s) {
  AddUnchecked(s.queue, s.x, 16384);
  LAUNCH(divide, 64, s.queue, s.x, 1);  // after the unchecked configuration
}

void TooMuchSharedMemory(Scenario& s) {
  const dim3 block(8, 4, 2);
  Stage stage(s.queue, "blur");
  STAGESCOPE_STATE(stage, block);
  STAGESCOPE_CUDA_LAUNCH(add, 4, block, 1 << 20, s.queue, s.x.memory, kCount, 1);
}

void Captured(Scenario& s) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  STAGESCOPE_CUDA(cudaStreamBeginCapture(s.queue, cudaStreamCaptureModeGlobal));
  {
    Stage stage(s.queue, "captured");
    stage.inout("x", s.x.From(), {kCount});
    LAUNCH(add, 64, s.queue, s.x, 1);
  }
  STAGESCOPE_CUDA(cudaStreamEndCapture(s.queue, &graph));
  STAGESCOPE_CUDA(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
  for (int step = 0; step < 3; ++step) {
    Stage stage(s.queue, "replay");
    stage.output("x", s.x.From(), {kCount});
    STAGESCOPE_CUDA(cudaGraphLaunch(runnable, s.queue));
  }
  Download(s.queue, s.host, s.x);
}

void Freed(Scenario& s) {
  Stage stage(s.queue, "frees");
  stage.output("x", s.x.From(), {kCount});
  STAGESCOPE_CUDA(cudaFree(s.x.memory));
}

void Reset(Scenario& s) {
  EndsAtOnce(s);
  Finish(s.queue);
  STAGESCOPE_CUDA(cudaDeviceReset());
  Scenario again(0);
  EndsAtOnce(again);
  Finish(again.queue);
  STAGESCOPE_CUDA(cudaDeviceReset());
}

void LibraryStatuses(Scenario& /*s*/) {
  const cufftResult transform = CUFFT_INVALID_PLAN;
  const cublasStatus_t product = CUBLAS_STATUS_INVALID_VALUE;
  STAGESCOPE_CUDA(transform);
  STAGESCOPE_CUDA(product);
}
#endif

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(Scenario&)> scenarios = {
      {"ends-at-once", EndsAtOnce},
      {"transfers", Transfers},
      {"gated", Gated},
      {"two-queues", TwoQueues},
      {"timed-on-host", TimedOnHost},
      {"chain", Chain},
      {"too-large", TooLarge},
      {"failing-call", FailingCall},
      {"too-many-threads", TooManyThreads},
      {"fault", Fault},
      {"unchecked-fault", UncheckedFault},
      {"throws", Throws},
      {"on-demand", OnDemand},
#ifdef ON_OPENCL
      {"mistakes", Mistakes},
#else
      {"unchecked-configuration", UncheckedConfiguration},
      {"too-much-shared-memory", TooMuchSharedMemory},
      {"captured", Captured},
      {"freed", Freed},
      {"reset", Reset},
      {"library-statuses", LibraryStatuses},
#endif
  };
  Scenario scenario(argc > 2 ? std::strtof(argv[2], nullptr) : 1);
  scenarios.at(argv[1])(scenario);
  std::printf("ended with %g\n", static_cast<double>(scenario.host.back()));
}
