/* The `stagescope` that pip puts on the PATH. A wheel cannot hold a link, and the command must stay
 * beside its libraries, so this finds it in the package and becomes it. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  /* From the directory of scripts to that of packages: in an environment, for --user, on Debian
   * and on Fedora, and for --target. */
  static const char* const kPlaces[] = {
      "lib/" PYTHON "/site-packages", "lib/" PYTHON "/dist-packages",
      "lib64/" PYTHON "/site-packages", "lib/python3/dist-packages", "."};
  static char own[PATH_MAX];
  static char path[2 * PATH_MAX];
  (void)argc;
  char* slash = readlink("/proc/self/exe", own, sizeof own - 1) < 0 ? NULL : strrchr(own, '/');
  if (slash != NULL) *slash = '\0';
  for (size_t i = 0; i < sizeof kPlaces / sizeof kPlaces[0]; ++i) {
    snprintf(path, sizeof path, "%s/../%s/stagescope/bin/stagescope", own, kPlaces[i]);
    execv(path, argv);
  }
  fprintf(stderr,
          "stagescope: its package is not where pip usually puts it, beside '%s'. Run `python -m "
          "stagescope`, or install it again\n",
          own);
  return 2;
}
