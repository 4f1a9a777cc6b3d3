// What the machine can do at best, as the seconds that it takes:
//   limits read BYTES       sums an array in memory, on all cores
//   limits memcmp BYTES     compares two equal arrays, on all cores
//   limits writes FILE N    appends 512 bytes N times
//   limits fused A B        reads two files of float64 and finds their largest difference, on all
//   cores
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kCells = 16'384;
constexpr size_t kBytes = kCells * sizeof(double);

std::atomic<double> sink;

template <class Work>
double Seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double OnAllCores(size_t blocks, Work work) {
  return Seconds([&] {
    const size_t cores = std::thread::hardware_concurrency();
    std::vector<std::jthread> threads;
    threads.reserve(cores);
    for (size_t core = 0; core < cores; ++core) {
      threads.emplace_back([=] {
        double total = 0;
        for (size_t block = blocks * core / cores; block < blocks * (core + 1) / cores; ++block)
          total += work(block);
        sink = total;
      });
    }
  });
}

double InMemory(size_t blocks, bool compares) {
  std::vector<double> first(blocks * kCells);
  std::iota(first.begin(), first.end(), 1.0);
  const std::vector<double> second = first;
  return OnAllCores(blocks, [&](size_t block) {
    const double* cells = &first[block * kCells];
    if (!compares) return std::reduce(cells, cells + kCells);
    const std::array<const void*, 2> bytes = {cells, &second[block * kCells]};
    return std::memcmp(bytes[0], bytes[1], kBytes) == 0 ? 0.0 : 1.0;
  });
}

double Fused(const std::string& first, const std::string& second) {
  const std::array files = {open(first.c_str(), O_RDONLY), open(second.c_str(), O_RDONLY)};
  return OnAllCores(std::filesystem::file_size(first) / kBytes, [&](size_t block) {
    alignas(64) thread_local std::array<std::array<double, kCells>, 2> cells;
    for (const size_t side : {0U, 1U}) {
      if (pread(files[side], cells[side].data(), kBytes, static_cast<off_t>(block * kBytes)) < 0)
        std::abort();
    }
    double largest = 0;
    for (size_t i = 0; i < kCells; ++i)
      largest = std::max(largest, std::abs(cells[0][i] - cells[1][i]));
    return largest;
  });
}

double Writes(const std::string& path, size_t count) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  std::array<size_t, 64> cells{};
  return Seconds([&] {
    for (size_t i = 0; i < count; ++i) {
      cells.fill(i + 1);
      if (write(file, cells.data(), sizeof cells) < 0) std::abort();
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2) {
    std::printf("%.9f\n", InMemory(std::stoul(words[1]) / kBytes, words[0] == "memcmp"));
  } else if (words.size() == 3) {
    std::printf("%.9f\n", words[0] == "fused" ? Fused(words[1], words[2])
                                              : Writes(words[1], std::stoul(words[2])));
  } else {
    return 2;
  }
}
