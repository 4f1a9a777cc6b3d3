#pragma once

#include <cstddef>
#include <functional>

namespace stagescope {

// The cores that this process may use, or STAGESCOPE_THREADS.
size_t WorkerCount();

// Calls `work` once for each number below `count`, on all cores, and rethrows the exception of the
// lowest number that threw. Inside another ParallelFor it runs on the calling thread.
void ParallelFor(size_t count, const std::function<void(size_t)>& work);

}  // namespace stagescope
