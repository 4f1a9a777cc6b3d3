// A library that Python loads late, and that calls back into it.
#include <stagescope/stagescope.hpp>
#include <thread>

extern "C" void crash(int* nowhere) {
  const stagescope::Stage stage("inner");
  *nowhere = 1;  // crashes
}

extern "C" void crash_in_worker(int* nowhere) {
  const stagescope::Stage stage("waits");
  std::thread([nowhere] {
    *nowhere = 1;  // crashes in a worker
  }).join();
}

extern "C" void call_back(void (*function)()) {
  const stagescope::Stage stage("outer");
  function();  // calls back
}
