"""Ports without marks that are cut into other routines than their originals."""

import pytest
from checking import check, passes
from debugging import debug, needs_gdb
from unmarked import compiled, edited, recorded

BEADS = """\
#include <math.h>
#include <stdio.h>
enum { N = 48 };
double x[N], v[N], f[N], ring = 7.3;
void start(void) {
  for (int i = 0; i < N; ++i) { x[i] = ring * (i + 0.3 * sin(i)) / N; v[i] = cos(1.7 * i); }
}
double pull(void) {
  double work = 0;
  for (int i = 0; i < N; ++i) {
    double gap = x[(i + 1) % N] - x[i];
    gap -= ring * rint(gap / ring);
    f[i] = 3.1 * gap * gap;
    work += f[i] * gap;
  }
  return work;
}
void kick(void) { for (int i = 0; i < N; ++i) v[i] += 0.01 * (f[i] - f[(i + N - 1) % N]); }
void cool(void) {
  double heat = 0;
  for (int i = 0; i < N; ++i) heat += v[i] * v[i];
  double brake = sqrt(1 / (1 + 0.02 * heat / (N - 1)));
  for (int i = 0; i < N; ++i) v[i] *= brake;
}
void drift(void) { for (int i = 0; i < N; ++i) x[i] += 0.01 * v[i]; }
int main(void) {
  start();
  for (int step = 0; step < 6; ++step) {
    double work = pull();
    kick();
    cool();
    drift();
    printf("work %.12f first %.12f\\n", work / N, x[0]);
  }
}
"""
PORTED_BEADS = """\
#include <cmath>
#include <iomanip>
#include <iostream>
#include <vector>
struct Bead { double at, speed; };
Bead Slowed(Bead bead, double factor) { return {bead.at, bead.speed * factor}; }
struct Chain {
  std::vector<Bead> beads;
  double length = 7.3, done = 0;
  explicit Chain(int n) : beads(n) {
    for (int i = 0; i < n; ++i)
      beads[i] = {length * (i + 0.3 * std::sin(i)) / n, std::cos(1.7 * i)};
  }
  void Push() {
    done = 0;
    for (int i = 0, n = beads.size(); i < n; ++i) {
      const double apart = std::remainder(beads[(i + 1) % n].at - beads[i].at, length);
      const double impulse = 0.031 * apart * apart;
      beads[i].speed += impulse;
      beads[(i + 1) % n].speed -= impulse;
      done += 100 * impulse * apart;
    }
    double sum = 0;
    for (const Bead& bead : beads) sum += bead.speed * bead.speed;
    const double mean = sum / (beads.size() - 1);
    const double factor = 1 / std::sqrt(1 + 0.02 * mean);
    for (Bead& bead : beads) bead = Slowed(bead, factor);
  }
  void Move() {
    for (Bead& bead : beads) bead.at += 0.01 * bead.speed;
  }
};
int main() {
  Chain chain(48);
  for (int step = 0; step < 6; ++step) {
    chain.Push();
    chain.Move();
    std::cout << std::setprecision(12);
    std::cout << "W=" << chain.done / 48 << " x=" << chain.beads[0].at << "\\n";
  }
}
"""
SLIPS = [
    ("0.031 * apart", "0.0311 * apart"),
    ("(beads.size() - 1)", "beads.size()"),
    ("100 * impulse * apart", "100 * impulse * std::abs(apart - 0.1)"),
    ("chain.done / 48", "chain.done / 47"),
    ("chain.beads[0].at", "chain.beads[1].at"),
    ("0.3 * std::sin(i)", "0.3 * std::cos(i)"),
]


def test_a_right_one_passes_and_a_result_of_its_own_needs_common():
    original = compiled("beads.c", BEADS)
    assert passes(check(original, compiled("chain.cpp", PORTED_BEADS)))
    counting = edited(
        PORTED_BEADS, "void Move() {", "double time = 0;\nvoid Move() { time += 0.01;"
    )[0]
    programs = original, compiled("counting.cpp", counting)
    result = check(*programs)
    assert result["verdict"] == "incomplete"
    assert any("agrees to rounding: 12 printed numbers" in note for note in result["notes"])
    assert passes(check(*programs, "--common"))


@pytest.mark.parametrize(("old", "new"), SLIPS)
def test_a_slip_is_traced_by_values_to_its_line(old, new):
    source, line = edited(PORTED_BEADS, old, new)
    result = check(
        compiled("beads.c", BEADS), compiled("chain.cpp", source), "--locate", "--common"
    )
    assert not passes(result)
    assert result["first"]["statement"]["line"] == line, result["first"]["message"]


@needs_gdb
def test_debug_stops_at_a_statement_that_no_field_shows():
    source, line = edited(PORTED_BEADS, *SLIPS[2])
    first = check(compiled("beads.c", BEADS), compiled("chain.cpp", source), "--locate")["first"]
    assert first["next"] == first["statement"]["debug"]
    words = first["next"].replace("'", "").split()[2:]
    assert f"just after chain.cpp:{line} assigned" in debug(*words).stdout


def test_rint_gives_the_twins_no_other_whole_number():
    original = compiled("beads.c", BEADS)
    slipped = compiled("slipped.c", edited(BEADS, "3.1 * gap", "3.1001 * gap")[0])
    first = check(original, slipped)["first"]
    assert (first["stage"], first["verdict"]) == ("pull", "wrong")


def test_a_work_array_that_is_left_out_does_not_end_the_comparison_of_results():
    original = compiled("beads.c", BEADS)
    slipped = compiled("slipped.c", edited(BEADS, "work / N", "work / (N - 1)")[0])
    assert check(original, slipped, "--field", "!f")["verdict"] == "incomplete"
    part = check(original, slipped, "--stage", "kick")
    assert passes(part)
    assert any("was not compared, because a filter" in note for note in part["notes"])


CORNERS = """
    subroutine corners(h, mean)
      real(8) :: h(9, 7), mean(8, 6)
      mean = (h(:8, :6) + h(2:, :6) + h(:8, 2:) + h(2:, 2:)) / 4
    end
    program grid
      real(8) :: h(9, 7), mean(8, 6)
      h = reshape([((sin(i + 0.37d0 * j * j), i = 1, 9), j = 1, 7)], [9, 7])
      call corners(h, mean)
    end
"""
ROOMY_CORNERS = """
    #include <math.h>
    double depth[9][7], average[9][7], weight = 0.25;
    void corners(void) {
      for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 6; ++j)
          average[i][j] =
              weight * (depth[i][j] + depth[i + 1][j] + depth[i][j + 1] + depth[i + 1][j + 1]);
    }
    int main(int count, char** words) {
      weight *= count;
      for (int i = 0; i < 9; ++i)
        for (int j = 0; j < 7; ++j) depth[i][j] = sin(i + 1 + 0.37 * (j + 1) * (j + 1));
      corners();
    }
"""


def test_an_array_that_is_declared_larger_is_no_finding():
    result = check(compiled("grid.f90", CORNERS), compiled("roomy.c", ROOMY_CORNERS))
    assert passes(result), result["first"]


COMPONENTS_FIRST = """
    subroutine fill(u)
      real(8) :: u(3, 8, 5)
      do j = 1, 5; do i = 1, 8; do k = 1, 3
        u(k, i, j) = sin(k + 0.3d0 * i * i + 0.7d0 * j)
      end do; end do; end do
    end
    subroutine mix(u)
      real(8) :: u(3, 8, 5)
      u(1, :, :) = u(1, :, :) + u(2, :, :) * u(3, :, :)
    end
    real(8) :: u(3, 8, 5)
    call fill(u); call mix(u)
    end
"""
COMPONENTS_LAST = """
    #include <math.h>
    #define EACH for (int j = 0; j < 5; ++j) for (int i = 0; i < 8; ++i)
    void fill(double w[3][5][8]) {
      for (int k = 0; k < 3; ++k) EACH
        w[k][j][i] = sin(k + 1 + 0.3 * (i + 1) * (i + 1) + 0.7 * (j + 1));
    }
    void mix(double w[3][5][8]) { EACH w[0][j][i] += w[1][j][i] * w[2][j][i]; }
    int main(void) { static double w[3][5][8]; fill(w); mix(w); }
"""


def test_the_axis_of_the_components_may_move():
    original = compiled("first.f90", COMPONENTS_FIRST)
    assert passes(check(original, compiled("last.c", COMPONENTS_LAST)))
    slipped = compiled("slipped.c", edited(COMPONENTS_LAST, "* w[2]", "* w[1]")[0])
    assert check(original, slipped)["first"]["stage"] == "mix"


SETTLING = """
    #include <math.h>
    #include <stdio.h>
    enum { N = 40 };
    double u[N], r[N];
    #define DEFECT(i) (sin(i) + u[i - 1] + u[i + 1] - 3 * u[i])
    #define INSIDE for (int i = 1; i < N - 1; ++i)
    #ifdef PORT
    void sweep(int from) { for (int i = from; i < N - 1; i += 2) u[i] += DEFECT(i) * (1.0 / 3); }
    double norm(void) { double s = 0; INSIDE s += pow(DEFECT(i), 2); return sqrt(s); }
    #define STEP sweep(1); sweep(2)
    #else
    void relax(void) {
      for (int from = 1; from < 3; ++from)
        for (int i = from; i < N - 1; i += 2) u[i] = (sin(i) + u[i - 1] + u[i + 1]) / 3;
    }
    void defect(void) { INSIDE r[i] = DEFECT(i); }
    double norm(void) { double s = 0; INSIDE s += r[i] * r[i]; return sqrt(s); }
    #define STEP relax(); defect()
    #endif
    int main(void) { for (int n = 0; n < 16; ++n) { STEP; printf("%g\\n", norm()); } }
"""


def test_rounding_adds_up_in_the_twins_where_it_does_in_the_port():
    result = check(compiled("a.c", SETTLING), compiled("b.c", SETTLING, "-DPORT"), "--common")
    assert passes(result), result["first"]


DAMPED = """
    #include <math.h>
    double u[60];
    #define ALL for (int i = 0; i < 60; ++i)
    #define GROW ALL u[i] += sin(i + u[i])
    #define DAMP ALL u[i] *= i < 6 ? 0.9 : 1
    #ifdef PORT
    void step(void) { GROW; DAMP; }
    int main(void) { for (int n = 0; n < 3; ++n) step(); }
    #else
    void grow(void) { GROW; }
    void damp(void) { DAMP; }
    int main(void) { for (int n = 0; n < 3; ++n) { grow(); damp(); } }
    #endif
"""


def test_a_fused_routine_pairs_with_the_last_of_its_parts():
    result = check(compiled("a.c", DAMPED), compiled("b.c", DAMPED, "-DPORT"))
    assert passes(result), result["first"]


def test_vectors_that_were_inside_a_freed_one_are_not_read():
    source = """
        #include <vector>
        double sum(std::vector<double>& x) { double s = 0; for (double y : x) s += y; return s; }
        int main() {
          std::vector<std::vector<double>> rows(4);
          for (int n = 0; n < 50; ++n) for (auto& row : rows) row.push_back(sum(row) + n);
        }
    """
    program = compiled("rows.cpp", source)
    for _ in range(12):  # What is left there depends on the addresses of the run.
        assert recorded(program).whole


APART = """
    #include <math.h>
    double ux[4][6], uy[4][6];
    #define ALL for (int j = 0; j < 4; ++j) for (int i = 0; i < 6; ++i)
    void blow(void) { ALL { ux[j][i] = sin(i + 7 * j + 8); uy[j][i] = cos(i + 7 * j + 8); } }
    double mean(void) { double s = 0; ALL s += ux[j][i]; return s / 24; }
    int main(void) { blow(); return mean() > 1; }
"""
TOGETHER = """
    module air
      real(8) :: wind(6, 4, 2)
    contains
      subroutine blow()
        do j = 1, 4; do i = 1, 6
          wind(i, j, :) = [sin(i + 7d0 * j), cos(i + 7d0 * j)]
        end do; end do
      end
      real(8) function mean()
        mean = sum(wind(:, :, 1)) / 24
      end
    end
    use air
    call blow()
    if (mean() > 1) stop 1
    end
"""


def test_a_component_does_not_pair_with_the_whole_vector():
    result = check(compiled("apart.c", APART), compiled("together.f90", TOGETHER), "--common")
    assert passes(result), result["first"]


TURNING = """
    #include <complex.h>
    #include <math.h>
    #include <stdio.h>
    #define ALL for (int i = 0; i < 30; ++i)
    #ifdef PORT
    double complex w[30];
    #define RE creal(w[i])
    void start(void) { ALL w[i] = cexp(I * (i + 0.5)); }
    void step(void) { ALL w[i] *= cexp(0.01 * I); ALL w[i] *= 0.999; }
    #else
    double re[30], im[30];
    #define RE re[i]
    void start(void) { ALL { re[i] = cos(i + 0.5); im[i] = sin(i + 0.5); } }
    void turn(void) {
      ALL {
        double old = re[i];
        re[i] = old * cos(0.01) - im[i] * sin(0.01);
        im[i] = old * sin(0.01) + im[i] * cos(0.01);
      }
    }
    void fade(void) { ALL { re[i] *= 0.999; im[i] *= 0.999; } }
    #define step() turn(); fade()
    #endif
    int main(void) { start(); for (int n = 0; n < 3; ++n) { step(); } ALL printf("%.9f\\n", RE); }
"""


def test_a_real_part_does_not_pair_with_a_complex_array():
    result = check(compiled("a.c", TURNING), compiled("b.c", TURNING, "-DPORT"), "--common")
    assert result["verdict"] not in ("wrong", "suspect"), result["first"]
    assert any("agrees to rounding: 30 printed numbers" in note for note in result["notes"])


MIXING = """
    #include <math.h>
    #include <stdio.h>
    double u[30], k[30];
    #define ALL for (int i = 0; i < 30; ++i)
    #define CLOSE ALL k[i] = 1e-4 * (2 + cos(u[i]))
    #define PUSH ALL u[i] += sin(i + 1 + u[i])
    void mix(int n) { ALL u[i] *= 1 - n * k[i]; }
    #ifdef PORT
    void step(void) { CLOSE; PUSH; mix(1); mix(2); }
    #else
    void closure(void) { CLOSE; }
    void push(void) { PUSH; }
    #define step() closure(); push(); mix(1); mix(2)
    #endif
    int main(void) { for (int n = 0; n < 3; ++n) { step(); } ALL printf("%.9f\\n", u[i]); }
"""


def test_a_part_of_a_step_does_not_pair_with_the_whole():
    result = check(compiled("a.c", MIXING), compiled("b.c", MIXING, "-DPORT"), "--common")
    assert result["verdict"] not in ("wrong", "suspect"), result["first"]
