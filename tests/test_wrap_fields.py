"""Which routines of a wrapped program become stages, and what is found in them."""

from pathlib import Path

import numpy as np
import pytest
from checking import check, passes
from helpers import command, profile_json, strict_json
from unmarked import PORT, REFERENCE, cells, compiled, edited, paths, recorded

C_HEAD = "#include <stdlib.h>\n#include <string.h>\n#include <stdio.h>\n#include <math.h>\n"
# Leaves other bytes on the heap in each run, where the next allocations of this size find them.
LITTER = """
#include <malloc.h>
#include <unistd.h>
/* malloc then fills each block with the complement of the low byte. */
static void litter(void) { mallopt(M_PERTURB, 511 - (getpid() % 100 + 1)); }
"""


def c(source, name="a.c", *flags, **options):
    return compiled(name, C_HEAD + source, *flags, **options)


def test_fortran_arguments_members_and_module_variables():
    source = """
        module m
          type point
            real :: mass
            real(8), allocatable :: path(:)
          end type
          complex(8) :: wave(2) = [(1, 2), (3, 4)]
          logical :: flags(40) = .false.
        contains
          pure subroutine shift(n, a, by)
            integer, intent(in) :: n
            real(8), intent(inout) :: a(0:n, -1:1)
            real(8), intent(in), optional :: by
            a = a + 1
            if (present(by)) a = a + by
          end
          subroutine negate(a)
            real(8) :: a(:, :)
            a = -a
          end
          subroutine move(p)
            type(point) :: p(:)
            do i = 1, size(p)
              p(i)%path = p(i)%path * p(i)%mass
              wave(i) = conjg(wave(i))
              flags(i) = .true.
            end do
          end
          function doubled(a) result(b)
            real(8) :: a(:, :), b(size(a, 1), size(a, 2))
            b = 2 * a
          end
        end
        use m
        real(8) :: a(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3]), b(2, 3)
        type(point) :: p(2)
        p = [point(2, [1, 2]), point(3, [3, 4])]
        call shift(1, a)
        call negate(a(2:1:-1, 1:3:2))
        call move(p)
        b = doubled(a)
        end
    """
    trace = recorded(compiled("a.f90", source))
    shift = trace.call("shift#0")
    assert shift.outputs["a"].tolist() == [[2, 4, 6], [3, 5, 7]]
    assert (shift.outputs.info("a").lower_bounds, set(shift.inputs)) == ((0, -1), {"n", "a"})
    assert trace.call("negate#0").outputs["a"].tolist() == [[-3, -7], [-2, -6]]
    move = trace.call("move#0")
    assert move.inputs["p.mass"].tolist() == [2, 3]
    assert cells(move.outputs, "p.path") == [2, 4, 9, 12]
    assert move.outputs["wave"].tolist() == [1 - 2j, 3 - 4j]
    assert cells(move.outputs, "flags") == [1, 1] + [None] * 38
    assert trace.call("doubled#0").outputs["result"].tolist() == [[-4, 8, -12], [-6, 10, -14]]


def test_cpp_containers_private_members_and_results():
    source = """
        #include <array>
        #include <complex>
        #include <memory>
        #include <vector>
        struct Body { float x, v; };
        struct Law { virtual double Of(double x) const = 0; };
        struct Square : Law {
          double gain = 2;
          double Of(double x) const override { return gain * x * x; }
        };
        class Grid {
         public:
          void Advance(int n, const Law& law) {
            for (int i = 0; i < n; ++i) {
              at(i) = law.Of(at(i));
              rows_[i][1] += 1;
              owned_[i] = i + 0.5;
              bodies_[i].x += bodies_[i].v;
              waves_[i] *= 2.0;
            }
          }
         private:
          double& at(int i) { return u_[i]; }
          std::vector<double> u_{1, 2, 3};
          std::vector<std::vector<int>> rows_{{1, 2}, {3, 4}};
          std::unique_ptr<double[]> owned_{new double[8]};
          std::vector<Body> bodies_{{1, 10}, {2, 20}};
          std::array<std::complex<double>, 2> waves_{{{1, 1}, {0, 2}}};
        };
        std::vector<float> Ramp(int n) {
          std::vector<float> ramp;
          for (int i = 0; i < n; ++i) ramp.push_back(i);
          return ramp;
        }
        int main() { Grid grid; grid.Advance(2, Square()); return Ramp(3).size() != 3; }
    """
    trace = recorded(compiled("a.cpp", source))
    call = trace.call("Advance#0")
    assert {name: cells(call.outputs, name) for name in call.outputs} == {
        "u_": [2, 8, None],
        "rows_": [None, 3, None, 5],
        "owned_": [0.5, 1.5],
        "bodies_.x": [11, 22],
        "waves_": [2 + 2j, 4j],
    }
    assert cells(call.inputs, "u_") == [1, 2, None]
    assert trace.call("Ramp#0").outputs["result"].tolist() == [0, 1, 2]


def test_pointers_end_where_the_routine_stops_touching():
    trace = recorded(
        c("""
        void add(int n, float* out, const float* a, const float* b) {
          for (int i = 0; i < n; ++i) out[i] = a[i] + b[i];
        }
        void smooth(int n, float* out, const float* u) {
          for (int i = 0; i < n; ++i) out[i] = u[i - 1] + u[i + 1];
        }
        void fill(int n, double** rows) {
          for (int i = 0; i < n; ++i) rows[i][0] = rows[i][1] = i + 1;
        }
        int main(void) {
          float* arena = calloc(100000, sizeof(float));
          float* padded = calloc(4, sizeof(float));
          for (int i = 0; i < 4; ++i) arena[i] = padded[i] = i + 1;
          add(2, arena + 4, arena, arena + 2);
          smooth(2, arena, padded + 1);
          double** rows = malloc(2 * sizeof *rows);
          for (int i = 0; i < 2; ++i) rows[i] = calloc(2, sizeof(double));
          fill(2, rows);
        }""")
    )
    add = trace.call("add#0")
    assert [cells(add.inputs, "a"), cells(add.inputs, "b")] == [[1, 2], [3, 4]]
    assert cells(add.outputs, "out") == [4, 6]
    assert cells(trace.call("smooth#0").inputs, "u") == [1, 2, 3, 4]
    assert cells(trace.call("fill#0").outputs, "rows") == [1, 1, 2, 2]


def test_a_small_part_of_a_large_array_is_recorded_as_a_box():
    source = """
        real(8), allocatable :: a(:, :)
        allocate(a(300, 200), source=1d0)
        call row(a, 7)
        contains
          subroutine row(x, i)
            real(8) :: x(:, :)
            x(i, :) = 2
          end
        end
    """
    info = recorded(compiled("a.f90", source)).call("row#0").outputs.info("x")
    assert (info.shape, info.lower_bounds) == ((1, 200), (7, 1))


def test_what_a_library_writes_is_an_output():
    source = """
        void parse(int n, double* x) { for (int i = 0; i < n; ++i) sscanf("2.5", "%lf", x + i); }
        int main(void) { parse(3, calloc(5, sizeof(double))); }
    """
    assert cells(recorded(c(source)).call("parse#0").outputs, "x") == [2.5] * 3


def test_what_threads_write_belongs_to_the_routine_that_started_them():
    source = """
        void count(int n, double* bins, double* halves) {
          #pragma omp parallel for num_threads(3)
          for (int i = 0; i < n; ++i) {
            #pragma omp atomic
            bins[i % 2] += 1.5;
            #pragma omp task
            halves[i] = 0.5 * i;
          }
        }
        int main(void) { count(4, calloc(2, sizeof(double)), calloc(4, sizeof(double))); }
    """
    outputs = recorded(c(source, "a.c", "-fopenmp")).call("count#0").outputs
    assert [cells(outputs, "bins"), cells(outputs, "halves")] == [[3, 3], [0, 0.5, 1, 1.5]]


def test_methods_may_have_the_names_of_the_c_library():
    source = """
        struct Model {
          double u[40] = {}, now = 2;
          double& time() { return now; }
          void exit() { u[0] = 5; }
          void Step(int n) { for (int i = 1; i < n; ++i) u[i] = time(); exit(); }
        };
        int main() { Model model; model.Step(40); }
    """
    assert cells(recorded(compiled("a.cpp", source)).call("Step#0").outputs, "u") == [5] + [2] * 39


def test_an_array_that_fortrans_library_allocates_is_an_output():
    source = """
        real(8) :: a(50, 50) = 2
        real(8), allocatable :: c(:, :)
        call square(a, c)
        contains
          subroutine square(x, y)
            real(8) :: x(:, :)
            real(8), allocatable, intent(out) :: y(:, :)
            y = matmul(x, x)
          end
        end
    """
    product = recorded(compiled("a.f90", source, "-O0")).call("square#0").outputs["y"]
    assert np.array_equal(product, np.full((50, 50), 200))


def test_a_librarys_templates_are_no_stages_and_copies_are_no_outputs():
    Path("third_party").mkdir()
    Path("third_party/blas.hpp").write_text(
        "template <class T> void Scal(int n, T* x) { for (int i = 0; i < n; ++i) x[i] *= 2; }"
    )
    source = """
        #include "third_party/blas.hpp"
        struct Three { double x[3]; };
        Three Twice(Three given, int n) {
          for (int i = 0; i < n; ++i) Scal(3, given.x); return given;
        }
        int main(int n, char**) { return Twice({1, 2, 3}, n).x[0] != 2; }
    """
    trace = recorded(compiled("a.cpp", source))
    outputs = trace.call("Twice#0").outputs
    assert {name: cells(outputs, name) for name in outputs} == {"result.x": [2, 4, 6]}
    assert not any("Scal" in path for path in paths(trace))


def test_memory_that_was_never_set_is_no_finding_and_no_origin():
    source = """
        void interior(int n, double* u) { for (int i = 1; i < n - 1; ++i) u[i] = i; }
        void keep(int n, double* old, double* twice, const double* u) {
          memcpy(old, u, n * sizeof *u);
          for (int i = 0; i < n; ++i) twice[i] = 2 * old[i];
        }
        int main(void) {
          litter();
          double* u = malloc(4096);
          interior(40, u + 100);
          keep(40, u + 200, u + 300, u + 100);
        }
    """
    program = c(LITTER + source)
    assert cells(recorded(program).call("keep#0").outputs, "twice") == [None, *range(2, 78, 2)]
    assert check(program, program)["verdict"] == "identical"
    recorded(c(LITTER.replace("getpid() % 100 + 1", "255") + source))
    assert command("nan", "t").returncode == 0


def test_a_port_that_adds_to_memory_it_never_set_is_wrong():
    source = """
        void sums(int n, double* s) { for (int i = 0; i < n; ++i) s[i] = 1e-300 * i; }
        int main(void) { litter(); sums(40, (double*)malloc(4096) + 100); }
    """
    litter = LITTER.replace("getpid() % 100 + 1", "64")
    port = c(litter + source.replace("s[i] =", "s[i] +="), "port.c")
    assert check(c(litter + source), port)["first"]["stage"] == "sums"


@pytest.mark.parametrize(
    "source",
    [
        """#include <map>
        void Fill(std::map<int, double>& m, int n) { for (int i = 0; i < n; ++i) m[i] = i + 0.5; }
        int main() { std::map<int, double> m; Fill(m, 3); }""",
        """void Fill(long double* x, int n) { for (int i = 0; i < n; ++i) x[i] = i + 0.5L; }
        int main() { Fill(new long double[3], 3); }""",
        """#include <cstdio>
        #include <sys/mman.h>
        void Fill(double* x, int n) { for (int i = 0; i < n; ++i) std::sscanf("2", "%lf", x + i); }
        int main() { Fill((double*)mmap(0, 99, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 3); }""",
        """#include <thread>
        void Fill(double* x, int n) {
          for (int i = 0; i < n; ++i) std::thread([=] { x[i] = i + 0.5; }).join();
        }
        int main() { Fill(new double[3], 3); }""",
    ],
)
def test_numbers_that_cannot_be_captured_prevent_a_pass(source):
    scale = "void Scale(double* x, int n) { for (int i = 0; i < n; ++i) x[i] = i; }\n"
    source = source.replace("int main() {", scale + "int main() { Scale(new double[2], 2);")
    program = compiled("a.cpp", source)
    result = check(program, program)
    assert result["verdict"] == "incomplete"
    assert "floating-point numbers" in result["gaps"][0]["message"]


@pytest.mark.parametrize("level", ["time", "full"])
def test_an_exception_fails_its_calls_and_exit_ends_them(level):
    source = """
        #include <cstdlib>
        [[gnu::noinline]] void Risky(double* x, int n) {
          for (int i = 0; i < n; ++i) if ((x[i] = i) > 1) throw 1;
        }
        void Quit(double* x, int n) { for (int i = 0; i < n; ++i) x[i] = 7; std::exit(0); }
        void Try(double* x) { try { Risky(x, 3); } catch (int) {} Quit(x, 3); }
        int main() { Try(new double[3]); }
    """
    trace = recorded(compiled("a.cpp", source), "--level", level)
    found = [(call.stage, call.status) for call in trace.calls]
    assert found == [("Try", "ended"), ("Try/Risky", "failed"), ("Try/Quit", "ended")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], ["set_up", "step", "step/condense", "step/precipitate", "total"]),
        (["--routines", "COND*", "--routines", "total"], ["condense", "total"]),
        (["--routines", "!step,!s*up"], ["main", "condense", "precipitate", "total"]),
    ],
)
def test_patterns_choose_the_routines(options, expected):
    assert paths(recorded(compiled("a.f90", REFERENCE, options=options))) == expected


def test_a_routine_that_is_called_for_each_cell_stops_being_a_stage():
    source = """
        void cell(int n, double* x) { for (int i = 0; i < n; ++i) x[i] += 1; }
        void sweep(int n, double* x) { for (int i = 0; i < n; ++i) cell(2, x + 2 * i); }
        int main(void) { sweep(50000, calloc(100000, sizeof(double))); }
    """
    trace = recorded(c(source))
    assert len(trace.calls) < 2000
    assert np.array_equal(trace.call("sweep#0").outputs["x"], np.ones(100000))


def test_sections_hand_on_local_arrays_and_have_their_own_times():
    program = compiled("a.f90", REFERENCE, options=["--sections", "precipitate"])
    lines = REFERENCE.splitlines()
    start = lines.index("  subroutine precipitate(dt, cloud, rain)")
    nests = [n for n, line in enumerate(lines, 1) if n > start and line.startswith("    do ")][:3]
    names = [f"step/precipitate/line-{n}" for n in nests]
    trace = recorded(program)
    first, second, third = (trace.call(f"{name}#0") for name in names)
    assert (set(first.outputs), set(second.outputs)) == ({"cloud", "rain"}, {"flux"})
    assert np.array_equal(third.inputs["flux"], second.outputs["flux"])
    recorded(program, "--level", "time")
    calls = {row["stage"]: row["calls"] for row in profile_json("t")["stages"]}
    assert [calls[name] for name in names] == [20] * 3


def test_nan_and_profile_need_no_marks():
    source, _ = edited(PORT, "sqrt(1.0e5 / pressure[k])", "sqrt(9.0e4 - pressure[k])")
    program = compiled("a.c", source, "-fopenmp")
    recorded(program, "--level", "summary")
    origins = strict_json(command("nan", "t", "--json").stdout)["origins"]
    assert {(origin["stage"], origin["field"]) for origin in origins} == {
        ("step/make_rain", "rain")
    }
    recorded(program, "--level", "time")
    calls = {row["stage"]: row["calls"] for row in profile_json("t")["stages"]}
    assert calls == {"set_up": 1, "step": 5, "step/condense": 20, "step/make_rain": 20, "total": 1}


def test_a_transposed_array_pairs_by_its_indices():
    fortran = """
        real(8) :: a(2, 40)
        call fill()
        contains
          subroutine fill()
            a = reshape([((i + 0.5d0 * j, i = 1, 2), j = 1, 40)], [2, 40])
          end
        end
    """
    port = """
        double a[2][40];
        void fill(void) {
          for (int j = 0; j < 40; ++j) for (int i = 0; i < 2; ++i) a[i][j] = i + 1.5 + 0.5 * j;
        }
        int main(void) { fill(); }
    """
    result = check(compiled("r.f90", fortran), c(port))
    assert "error" not in result, result
    assert passes(result)
