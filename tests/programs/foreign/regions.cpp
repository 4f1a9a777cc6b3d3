// Marked with Kokkos alone.
#include <Kokkos_Core.hpp>

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard guard(argc, argv);
  const Kokkos::View<double*> u("u", 1000);
  const Kokkos::View<double*> saved("saved", 1000);
  double sum = 0;
  for (int step = 0; step < 3; ++step) {
    Kokkos::Profiling::pushRegion("step");
    Kokkos::parallel_for("advance", 1000, [=](int i) { u(i) += 1; });
    Kokkos::parallel_reduce("norm", 1000, [=](int i, double& part) { part += u(i); }, sum);
    Kokkos::deep_copy(saved, u);
    Kokkos::Profiling::popRegion();
  }
  return sum == 3000 ? 0 : 1;
}
