// The heat equation on rows that are shared out among the ranks of an MPI job.
// Usage: mpirun -n N heat [skip | nan | die], each of which plants a fault in step 2.
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

namespace {

constexpr int kRows = 30;
constexpr int kColumns = 16;
constexpr int kSteps = 5;
constexpr int kStepWithFault = 2;

// The rows of one rank, with a row of halo above and below.
struct Part {
  int rank = 0;
  int ranks = 1;
  int first = kRows * rank / ranks;
  int rows = (kRows * (rank + 1) / ranks) - first;
  std::vector<double> u = std::vector<double>(static_cast<size_t>((rows + 2) * kColumns));

  double& At(int row, int column) {
    return u[(static_cast<size_t>(row) * kColumns) + static_cast<size_t>(column)];
  }
  void Mark(const stagescope::Stage& stage) {
    stage.inout("u", u, {rows + 2, kColumns},
                stagescope::Layout().halo({1, 0}, {1, 0}).global({kRows, kColumns}, {first, 0}));
  }
};

void Exchange(Part& part, bool skips) {
  const stagescope::Stage stage("exchange");
  stage.declare(STAGESCOPE_EXCHANGE);
  part.Mark(stage);
  if (skips) return;
  const int above = part.rank > 0 ? part.rank - 1 : MPI_PROC_NULL;
  const int below = part.rank + 1 < part.ranks ? part.rank + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(&part.At(1, 0), kColumns, MPI_DOUBLE, above, 0, &part.At(part.rows + 1, 0), kColumns,
               MPI_DOUBLE, below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&part.At(part.rows, 0), kColumns, MPI_DOUBLE, below, 1, &part.At(0, 0), kColumns,
               MPI_DOUBLE, above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void Diffuse(Part& part, const std::string& fault) {
  const stagescope::Stage stage("diffuse");
  part.Mark(stage);
  Part old = part;
  for (int row = 1; row <= part.rows; ++row) {
    for (int column = 1; column + 1 < kColumns; ++column) {
      const double around = old.At(row - 1, column) + old.At(row + 1, column) +
                            old.At(row, column - 1) + old.At(row, column + 1);
      part.At(row, column) += 0.2 * (around - (4 * old.At(row, column)));
    }
  }
  if (part.rank != part.ranks / 2) return;
  if (fault == "nan") part.At(1, 5) = NAN;
  if (fault == "die") (void)std::raise(SIGKILL);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Part part{rank, ranks};
  for (int row = 1; row <= part.rows; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      part.At(row, column) = 2 + (std::sin(0.7 * (part.first + row)) * std::cos(0.4 * column));
    }
  }
  for (int step = 0; step < kSteps; ++step) {
    const stagescope::Stage stage("step", {{"step", step}});
    const std::string fault = argc > 1 && step == kStepWithFault ? argv[1] : "";
    Exchange(part, fault == "skip");
    Diffuse(part, fault);
  }
  MPI_Finalize();
}
