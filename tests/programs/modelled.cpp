// Adds times that follow a formula: `modelled SIZE cpu|OTHER [LOG]`.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stagescope/profile.hpp>

int main(int argc, char** argv) {
  if (argc < 3) return 1;
  const double size = std::strtod(argv[1], nullptr);
  if (size > 1000) return std::puts("too large") < 0 ? 1 : 3;
  if (FILE* log = argc > 3 ? std::fopen(argv[3], "a") : nullptr) {
    if (std::fprintf(log, "%s\n", argv[2]) < 0 || std::fclose(log) != 0) return 1;
  }
  if (std::strcmp(argv[2], "cpu") == 0) {
    stagescope::add_time("filter", size * 1e-3, STAGESCOPE_COMPUTE);
    return 0;
  }
  stagescope::add_time("upload", 0.03, STAGESCOPE_UPLOAD);
  stagescope::add_time("filter", size * 2e-4, STAGESCOPE_COMPUTE);
  stagescope::add_time("download", 0.01, STAGESCOPE_DOWNLOAD);
}
