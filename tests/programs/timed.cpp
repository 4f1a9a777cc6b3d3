// Times stages in the way that its first argument names.
#include <atomic>
#include <cstdio>
#include <stagescope/profile.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

uint64_t now = 0;

void Work(const char* name, uint64_t ms) {
  const stagescope::Stage stage(name);
  now += ms * 1'000'000;
}

void Print(const char* what, const stagescope::Times& times) {
  std::printf("%s %s %d %g %g\n", what, times.stage, static_cast<int>(times.calls),
              1e3 * times.inclusive_s, 1e3 * times.exclusive_s);
}

void Observes() {
  stagescope_inject_clock_([] { return now; });
  Work("before", 1);
  {
    const stagescope::Observer observer([](const stagescope::Times& call) {
      Print("observed", call);
      now += 1'000'000'000;  // It must not be charged to the parent.
    });
    const stagescope::Stage stage("node");
    Work("task", 2);
    Work("task", 3);
    now += 4'000'000;
  }
  Work("after", 1);
  for (const stagescope::Times& times : stagescope::times()) Print("total", times);
}

// Enough calls to fill many batches, on threads that end each other's calls.
void Threads() {
  constexpr int kCalls = 30'000;
  const stagescope::Stage root("root");
  std::atomic<stagescope_call> handed = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([&, number] {
      const stagescope::Stage worker(root, "worker", {{"number", number}});
      for (int i = 0; i < kCalls; ++i) {
        const stagescope::Stage outer(std::string("outer") + (i % 2 == 0 ? "A" : "B"));
        const stagescope::Stage inner("inner",
                                      {{"i", -i}, {"half", 0.5}, {"word", "w"}, {"yes", true}});
        stagescope_stage request = {};
        request.struct_size = sizeof request;
        request.name = "request";
        request.flags = STAGESCOPE_DETACHED;
        stagescope_end(handed.exchange(stagescope_begin(&request)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  stagescope_end(handed);
}

void Recurses(int depth) {
  const stagescope::Stage stage("f");
  if (depth > 1) Recurses(depth - 1);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  if (how == "observes") Observes();
  if (how == "threads") Threads();
  if (how == "recurses") Recurses(300);
  for (int i = 0; how == "repeats-a-key" && i < 3; ++i) {
    const stagescope::Stage stage("s", {{"a", 1}, {i == 2 ? "a" : "b", 2}});
  }
}
