"""Two programs without marks, from `check` to the statement."""

import shlex
import shutil
from pathlib import Path

import pytest
from checking import check, passes
from debugging import debug, needs_gdb
from helpers import command, diff_json
from unmarked import PORT, REFERENCE, SLIP_LINE, SLIPPED, compiled, edited, recorded

# The routine, a part of the port, what a model has planted in its place, and the reference's line.
BUGS = [
    ("set_up", "2900.0 * (k + 1)", "2900.0 * k", "pressure(k) = "),
    ("set_up", "17.27 *", "17.269 *", "qs = 380"),
    ("step/condense", "-cloud[i]);", "0.0);", "change = max"),
    (
        "step/condense",
        "constants.latent * change;",
        "(float)constants.latent * (float)change;",
        "t(i, k) = ",
    ),
    ("step/make_rain", "cloud[i] -= formed;", ";", "cloud(i, k) = cloud(i, k) - formed"),
    ("step/make_rain", "i < kLevels * n; ++i", "i < (kLevels - 1) * n; ++i", None),
    ("step/make_rain", "rain[(k * n) + i];", "rain[k * n];", "flux(i, k) = "),
    ("total", "i >= 0; --i) sum += water[i]", "i >= 0; --i) sum += water[i] * water[i]", None),
]


def reference(*flags, **options):
    return compiled("reference.f90", REFERENCE, *flags, **options)


@pytest.mark.parametrize(
    ("theirs", "own"),
    [
        ([], []),
        (["-fopenmp"], ["-fopenmp", "-O3", "-ffast-math", "-march=native"]),
        (["-fopenmp"], ["-O0"]),
        (["-O0"], ["-fopenmp"]),
    ],
)
def test_harmless_builds_pass_on_any_threads(theirs, own, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    source = PORT.replace("parallel for", "parallel for schedule(dynamic)")
    programs = reference(*theirs), compiled("port.c", source, *own)
    result = check(*programs)
    assert passes(result), result["first"]
    # Three arrays in each of the 20 calls of one routine, and two in each of the other's.
    assert result["coverage"]["judged"] == result["coverage"]["outputs"] > 100
    recorded(programs[0], trace="a")
    recorded(programs[1], trace="b")
    assert passes(diff_json("a", "b"))


def test_the_residue_of_a_fused_product_is_noise_and_a_small_offset_is_not():
    source = """
        #include <math.h>
        double anomaly[400];
        void perturb(int n) {
          for (int i = 0; i < n; ++i) {
            const double density = 1.2 - i / 997.0, heat = 300 + i / 7.0;
            const double extra = i < 100 ? exp(-i) : 0;
            anomaly[i] = density * (heat + extra) - density * heat;
          }
        }
        int main(void) { perturb(400); }
    """
    program = compiled("a.c", source, "-ffp-contract=off")
    old = "density * (heat + extra) - density * heat"
    fused, _ = edited(source, old, "fma(density, heat + extra, -density * heat)")
    assert passes(check(program, compiled("b.c", fused)))
    assert not passes(check(program, compiled("b.c", edited(source, old, f"{old} + 1e-11")[0])))


def test_a_port_in_single_precision_passes():
    result = check(reference(), compiled("port.c", PORT.replace("double", "float")))
    assert passes(result), result["first"]


@pytest.mark.parametrize(("stage", "old", "new", "theirs"), BUGS)
def test_a_bug_gets_its_routine_and_its_line(stage, old, new, theirs):
    source, line = edited(PORT, old, new)
    first = check(reference(), compiled("port.c", source), "--locate")["first"]
    statement = first["statement"]
    assert (first["stage"], statement["file"]) == (stage, "port.c")
    assert abs(statement["line"] - line) <= (0 if theirs and new != ";" else 3)
    if theirs:
        assert theirs in REFERENCE.splitlines()[statement["reference"]["line"] - 1]


def test_two_traces_name_the_routine():
    recorded(reference(), trace="a")
    recorded(compiled("port.c", SLIPPED), trace="b")
    assert diff_json("a", "b")["first"]["stage"] == "step/condense"
    assert 'run = "step/make_rain"' in command("diff", "a", "b", "--suggest-map").stdout


def test_a_wrong_argument_is_found_in_the_caller():
    source, line = edited(PORT, "make_rain(kColumns, dt,", "make_rain(kColumns, dt / 2,")
    first = check(reference(), compiled("port.c", source), "--locate")["first"]
    assert (first["side"], first["field"], first["statement"]["line"]) == ("input", "dt", line)


def test_the_pairing_is_shown_and_can_be_kept():
    programs = reference(), compiled("port.c", PORT)
    (note,) = (n for n in check(*programs, "-o", "c")["notes"] if "paired by" in n)
    assert "precipitate = make_rain" in note
    shutil.copy("c/pairing.toml", "stagescope.toml")
    result = check(*programs)
    assert passes(result)
    assert not any("paired by" in note for note in result["notes"])


def test_a_baseline_serves_a_port_with_other_names():
    command("baseline", "-o", "base", reference(), check=True)
    assert passes(check("base", compiled("port.c", PORT)))
    result = check("base", compiled("port.c", SLIPPED), "--locate")
    assert result["first"]["stage"] == "step/condense"
    assert any("must be a command" in note for note in result["notes"])


def test_sections_pair_by_their_values():
    options = {"options": ["--sections", "precipitate,make_rain"]}
    program = reference(**options)
    assert passes(check(program, compiled("port.c", PORT, **options)))
    source, line = edited(PORT, "sqrt(1.0e5 /", "sqrt(1.1e5 /")
    first = check(program, compiled("port.c", source, **options), "--locate")["first"]
    assert (first["stage"], first["field"]) == (f"step/make_rain/line-{line - 3}", "flux")
    assert first["statement"]["line"] == line


CHAIN = """
    #include <stdlib.h>
    void square(int n, double* y, const double* x) {
      for (int i = 0; i < n; ++i) y[i] = x[i] * x[i];
    }
    void shift(int n, double* u, const double* y) { for (int i = 0; i < n; ++i) u[i] += y[i] / 8; }
    void step(int n, double* u) {
      double* y = malloc(n * sizeof *y);
      square(n, y, u);
      for (int i = 0; i < n; ++i) y[i] -= 0.25;
      shift(n, u, y);
      free(y);
    }
    void report(int n, double* e, const double* u) {
      for (int i = 0; i < n; ++i) if (u[i] > 0.5) e[i] = u[i];
    }
    int main(void) {
      double *u = malloc(400), *e = calloc(50, sizeof *e);
      for (int i = 0; i < 50; ++i) u[i] = i / 51.0;
      for (int n = 0; n < 3; ++n) step(50, u);
      report(50, e, u);
    }
"""


@pytest.mark.parametrize(
    ("old", "new", "stage"),
    [("y[i] -= 0.25", "y[i] -= 0.26", "step/own-code"), ("i / 51.0", "i / 50.0", "main")],
)
def test_code_between_calls_is_a_stage_of_its_own(old, new, stage):
    source, line = edited(CHAIN, old, new)
    result = check(compiled("a.c", CHAIN), compiled("b.c", source), "--locate")
    assert {finding["stage"] for finding in result["findings"]} == {stage}
    assert result["first"]["statement"]["line"] == line


def test_a_port_that_is_arranged_differently_is_judged_on_what_both_have():
    body = CHAIN[CHAIN.index("double* y = malloc") : CHAIN.index("free(y);") + len("free(y);")]
    fused = "for (int i = 0; i < n; ++i) u[i] += (u[i] * u[i] - 0.25) / 8;"
    source, line = edited(CHAIN, body, fused)
    program = compiled("a.c", CHAIN)
    assert passes(check(program, compiled("b.c", source)))
    first = check(program, compiled("b.c", source.replace("0.25", "0.3")), "--locate")["first"]
    assert (first["stage"], first["statement"]["line"]) == ("step", line)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("report(50, e, u);", ""),
        ("u[i] > 0.5", "u[i] > 0.4"),
        ("u[i] > 0.5", "u[i] > 0.6"),
        ("u[i] > 0.5", "u[i] > 5"),
        ("n < 3", "n < 2"),
        ("shift(n, u, y);", ""),
    ],
)
def test_work_that_one_program_leaves_out_cannot_pass(old, new):
    programs = compiled("a.c", CHAIN), compiled("b.c", edited(CHAIN, old, new)[0])
    assert not passes(check(*programs))
    recorded(programs[0], trace="ta")
    recorded(programs[1], trace="tb")
    assert not passes(diff_json("ta", "tb"))


def test_a_port_may_swap_the_arrays_that_the_reference_copies():
    fortran = """
        real(8) :: u(0:41) = 0, v(0:41) = 0
        u(1:40) = [(sin(0.3d0 * i), i = 1, 40)]
        do n = 1, 3
          call smooth(u, v)
        end do
        contains
          subroutine smooth(u, v)
            real(8) :: u(0:41), v(0:41)
            v(1:40) = 0.5d0 * (u(0:39) + u(2:41))
            u(1:40) = v(1:40)
          end
        end
    """
    port = """
        #include <cmath>
        #include <vector>
        void smooth(std::vector<double>& u, std::vector<double>& v) {
          for (int i = 1; i <= 40; ++i) v[i] = 0.5 * (u[i - 1] + u[i + 1]);
          std::swap(u, v);
        }
        int main() {
          std::vector<double> u(42), v(42);
          for (int i = 1; i <= 40; ++i) u[i] = std::sin(0.3 * i);
          for (int n = 0; n < 3; ++n) smooth(u, v);
        }
    """
    program = compiled("r.f90", fortran)
    result = check(program, compiled("p.cpp", port))
    assert passes(result), result["first"]
    for old, new in [
        ("0.5 *", "0.51 *"),
        ("std::swap(u, v);", ""),
        ("i <= 40; ++i) v", "i <= 0; ++i) v"),
        ("i <= 40; ++i) v", "i < 40; ++i) v"),
    ]:
        assert not passes(check(program, compiled("p.cpp", edited(port, old, new)[0])))


WINDS = """
    #include <math.h>
    #include <time.h>
    double u[40], v[40], energy, seconds;
    static double now(void) {
      struct timespec time;
      clock_gettime(CLOCK_MONOTONIC, &time);
      return time.tv_sec + 1e-9 * time.tv_nsec;
    }
    void blow(int n, double speed) {
      const double start = now();
      for (int i = 0; i < n; ++i) { u[i] = speed * cos(i); v[i] = speed * sin(i); }
      seconds = now() - start;
    }
    double measure(int n) {
      double sum = 0;
      for (int i = 0; i < n; ++i) sum += u[i] * u[i] + v[i] * v[i];
      return 0.5 * sum;
    }
    int main(void) { blow(40, 3); energy = measure(40); }
"""


@pytest.mark.parametrize(
    ("old", "new", "stage"),
    [
        ("int main", "int main", None),
        ("cos(i); vwind[i] = speed * sin(i)", "sin(i); vwind[i] = speed * cos(i)", "gust"),
        ("speed * cos(i)", "2 * speed * cos(i)", "gust"),
        ("0.5 * sum", "0.4 * sum", "measure"),
        ("= measure(40)", "= measure(40) / 2", "main"),
    ],
)
def test_other_names_and_timers_hide_no_bug(old, new, stage):
    renamed = WINDS.replace("u[", "uwind[").replace("v[", "vwind[").replace("blow", "gust")
    source, line = edited(renamed, old, new)
    result = check(compiled("a.c", WINDS), compiled("b.c", source), "--locate", "--common")
    if stage is None:
        assert result["verdict"] == "identical"
    else:
        assert (result["first"]["stage"], result["first"]["statement"]["line"]) == (stage, line)


def test_isolation_leaves_a_switch_as_the_port_has_set_it():
    source = """
        int scheme;
        double u[40];
        void choose(int n) { for (int i = 0; i < n; ++i) scheme = i; }
        void fill(int n) { for (int i = 0; i < n; ++i) u[i] = scheme == 0 ? i / 4.0 : i * 0.26; }
        int main(int n, char** words) { choose(n); fill(40); }
    """
    program = compiled("a.c", source)
    result = check(program, f"{program} other", "--field", "u")
    assert (result["first"]["stage"], result["first"]["field"]) == ("fill", "u")


def test_a_name_may_mean_an_index_in_one_program_and_a_length_in_the_other():
    source = """
        double x[40];
        void grid(int FIRST, double START) { for (int i = FIRST; i < 40; ++i) x[i] = START + i; }
        int main(void) { grid(1, 0.0); }
    """
    first = source.replace("FIRST", "x_min").replace("START", "xmin")
    second = source.replace("FIRST", "xmin").replace("START", "min_x")
    assert passes(check(compiled("a.c", first), compiled("b.c", second)))


def test_a_main_programs_variables_pair_with_globals():
    fortran = """
        real(8) :: u(40) = 1, elapsed
        elapsed = 0.5
        do n = 1, 3
          call force()
          elapsed = elapsed + 0.25
        end do
        contains
          subroutine force()
            u = u + elapsed
          end
        end
    """
    port = """
        double u[40] = {[0 ... 39] = 1}, elapsed;
        void force(void) { for (int i = 0; i < 40; ++i) u[i] += elapsed; }
        int main(void) { elapsed = 0.5; for (int n = 0; n < 3; ++n) { force(); elapsed += 0.25; } }
    """
    program = compiled("r.f90", fortran)
    assert passes(check(program, compiled("p.c", port)))
    first = check(program, compiled("p.c", port.replace("0.25", "0.5")))["first"]
    assert (first["stage"], first["field"]) == ("main", "elapsed")


def test_a_count_that_is_one_off_is_wrong():
    fortran = """
        real(8) :: x(40) = 1
        print *, positives(x, 40)
        contains
          integer function positives(x, n)
            real(8) :: x(n)
            positives = count(x > 0)
          end
        end
    """
    port = """
        double x[40];
        int positives(const double* x, int n) {
          int count = 0;
          for (int i = 1; i < n; ++i) count += x[i] > 0;
          return count;
        }
        int main(void) { for (int i = 0; i < 40; ++i) x[i] = 1; return !positives(x, 40); }
    """
    first = check(compiled("r.f90", fortran), compiled("p.c", port))["first"]
    assert (first["stage"], first["verdict"]) == ("positives", "wrong")


def test_indices_may_count_from_another_base():
    fortran = """
        real(8) :: x(40)
        integer :: order(40)
        call turn(40, order, x)
        contains
          subroutine turn(n, order, x)
            integer :: order(n)
            real(8) :: x(n)
            order = [(n + 1 - i, i = 1, n)]
            x(order) = [(0.5d0 * i, i = 1, n)]
          end
        end
    """
    port = """
        double x[40];
        int order[40];
        void turn(int n, int* order, double* x) {
          for (int i = 0; i < n; ++i) x[order[i] = n - 1 - i] = 0.5 * (i + 1);
        }
        int main(void) { turn(40, order, x); }
    """
    program = compiled("r.f90", fortran)
    result = check(program, compiled("p.c", port))
    assert passes(result)
    assert any("one apart" in note for note in result["notes"])
    assert not passes(check(program, compiled("p.c", port.replace("n - 1 - i", "i"))))


@needs_gdb
def test_debug_stops_both_programs_at_the_statement():
    found = check(reference(), compiled("port.c", SLIPPED, "-O0"), "--locate")["first"]["statement"]
    assert found["line"] == SLIP_LINE
    for place in (found, found["reference"]):
        done = debug(*shlex.split(place["debug"])[2:])
        line = f"{Path(place['file']).name}:{place['line']}"
        assert done.returncode == 0, done.stdout + done.stderr
        assert f"just after {line} assigned {place['value']!r}" in done.stdout
        assert f"condense at {line}" in done.stdout
    assert debug("--statement", "port.c:1", "--", "./port").returncode == 2


SMOOTHING = """
    subroutine bend(u, l)
      real(8) :: u(0:7, 0:NY + 1), l(6, NY)
      do j = 1, NY; do i = 1, 6
        l(i, j) = u(i - 1, j) + 2 * u(i, j + 1) - 3 * u(i, j)
      end do; end do
    end
    subroutine relax(u, l)
      real(8) :: u(0:7, 0:NY + 1), l(6, NY)
      do j = 1, NY; do i = 1, 6
        u(i, j) = u(i, j) + l(i, j) / 8
      end do; end do
    end
    subroutine fill(u)
      real(8) :: u(0:7, 0:NY + 1)
      do j = 0, NY + 1; do i = 0, 7
        u(i, j) = sin(i + 0.3d0 * j * j + 1)
      end do; end do
    end
    real(8) :: u(0:7, 0:NY + 1), l(6, NY)
    call fill(u); call bend(u, l); call relax(u, l)
    end
"""
IN_C = """
    #include <math.h>
    #include <stdlib.h>
    #define INSIDE for (int i = 1; i <= 6; ++i) for (int j = 1; j <= NY; ++j)
    LAYOUT
    void bend(void) { INSIDE
      AT(l, i, j) = AT(u, i - 1, j) + 2 * AT(u, i, j + 1) - 3 * AT(u, i, j); }
    void relax(void) { INSIDE AT(u, i, j) += AT(l, i, j) / 8; }
    void fill(void) { for (int i = 0; i < 8; ++i) for (int j = 0; j < NY + 2; ++j)
      AT(u, i, j) = sin(i + 0.3 * j * j + 1); }
    int main(void) { START; fill(); bend(); relax(); }
"""
FLAT = "double *u, *l;\n#define START u = malloc(800); l = malloc(800)\n#define AT(a, i, j) "
LAYOUTS = {
    "declared": "double u[8][NY + 2], l[8][NY + 2];\n#define START\n#define AT(a, i, j) a[i][j]",
    "flat": FLAT + "a[(i) * (NY + 2) + (j)]",
    "as in Fortran": FLAT + "a[(j) * 8 + (i)]",
}


@pytest.mark.parametrize("ny", ["6", "4"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_c_may_keep_the_indices_or_the_order_and_may_pad_its_rows(layout, ny):
    original = compiled("a.f90", SMOOTHING.replace("NY", ny))
    source = IN_C.replace("LAYOUT", LAYOUTS[layout]).replace("NY", ny)
    result = check(original, compiled("b.c", source))
    assert passes(result), result["first"]
    assert (result["coverage"]["stages_judged"], result["coverage"]["judged"]) == (3, 3)
    for old, new in {"- 3 * AT": "- 3.001 * AT", "AT(l, i, j) =": "AT(l, i + 1, j) ="}.items():
        first = check(original, compiled("c.c", edited(source, old, new)[0]))["first"]
        assert (first["stage"], first["verdict"]) == ("bend", "wrong")


def test_a_routine_of_the_ports_own_may_return_a_number_that_a_judged_call_gets():
    source = """
        double limit(int n, double* x) { double m = 0; while (n--) m += x[n]; return 1 / m; }
        void advance(int n, double* x, double dt) { while (n--) x[n] += dt; }
        STEP
        int main(void) { double x[3] = {1, 2, 4}; for (int i = 0; i < 2; ++i) CALL; }
    """
    step = "double step(double* x) { double dt = limit(3, x); advance(3, x, dt); return dt; }"
    flat = source.replace("STEP", "").replace("CALL", "advance(3, x, limit(3, x))")
    nested = source.replace("STEP", step).replace("CALL", "step(x)")
    result = check(compiled("a.c", flat), compiled("b.c", nested))
    assert passes(result), result["first"]
