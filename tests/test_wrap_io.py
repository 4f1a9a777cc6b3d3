"""Numbers that two programs without marks only print, or only write to files."""

from pathlib import Path

import pytest
from checking import check, passes
from unmarked import compiled

PRINTING = """
    #include <stdio.h>
    #include <time.h>
    void decay(int n, double* x) { for (int i = 0; i < n; ++i) x[i] *= 0.9; }
    int main(void) {
      double x[40], sum = 0;
      struct timespec now;
      for (int i = 0; i < 40; ++i) x[i] = 1.1 + i;
      decay(40, x);
      for (int i = 0; i < 40; ++i) sum += x[i];
      clock_gettime(CLOCK_MONOTONIC, &now);
      printf("mean %.12f\\ntook %.6f s\\n", sum / 40, 1e-9 * (now.tv_nsec * 7919 % 1000000007));
    }
"""


def test_a_number_that_is_only_printed_is_compared_and_a_time_is_not():
    original = compiled("a.c", PRINTING)
    assert passes(check(original, compiled("b.c", PRINTING.replace("%.12f", "= %g"))))
    slipped = compiled("c.c", PRINTING.replace("sum / 40", "sum / 39"))
    result = check(original, slipped)
    assert result["verdict"] == "incomplete"
    assert f"'mean {0.9 * 20.6:.12f}'" in result["first"]["message"]
    assert not passes(check(original, slipped, "--common"))
    assert passes(check(original, slipped, "--ignore-io"))


SPEEDS = """
    subroutine blow(u, v)
      real(8) :: u(300), v(300)
      do i = 1, 300
        u(i) = sin(0.1d0 * i) / 3
        v(i) = cos(0.3d0 * i) / 7
      end do
    end
    program wind
      real(8) :: u(300), v(300)
      call blow(u, v)
      open(10, file='speed.txt')
      write(10, '(i4, es24.15)') (i, sqrt(u(i)**2 + v(i)**2), i = 1, 300)
      open(11, file='speed.bin', form='unformatted')
      write(11) (sqrt(u(i)**2 + v(i)**2), i = 1, 300)
    end
"""
PORTED_SPEEDS = """
    #include <math.h>
    #include <netcdf.h>
    #include <stdio.h>
    #include <time.h>
    void blow(double* u, double* v) {
      for (int i = 0; i < 300; ++i) {
        u[i] = sin(0.1 * (i + 1)) * (1.0 / 3);
        v[i] = cos(0.3 * (i + 1)) * (1.0 / 7);
      }
    }
    void save(const double* u, const double* v) {
      FILE *text = fopen("out.txt", "w"), *raw = fopen("speed.bin", "w"), *log = fopen("log", "w");
      double speed[300], stored[300];
      for (int i = 0; i < 300; ++i) {
        fprintf(text, "%d %g\\n", i + 1, hypot(u[i], v[i]) * (i == 200 ? TEXT : 1));
        speed[i] = hypot(u[i], v[i]) * (i == 200 ? RAW : 1);
        stored[i] = hypot(u[i], v[i]) * (i == 200 ? NETCDF : 1);
      }
      fwrite(speed, sizeof(double), CELLS, raw);
      struct timespec now;
      clock_gettime(CLOCK_MONOTONIC, &now);
      const double took = 1e-9 * (now.tv_nsec * 7919 % 1000000007);
      fprintf(log, "took %f s\\n", took);
      int file, axis, speeds, seconds;
      nc_create("speed.nc", NC_CLOBBER, &file);
      nc_def_dim(file, "x", 300, &axis);
      nc_def_var(file, "speed", NC_DOUBLE, 1, &axis, &speeds);
      nc_def_var(file, "took", NC_DOUBLE, 0, NULL, &seconds);
      nc_enddef(file);
      nc_put_var_double(file, speeds, stored);
      nc_put_var_double(file, seconds, &took);
      nc_close(file);
    }
    int main(void) {
      double u[300], v[300];
      blow(u, v);
      save(u, v);
    }
"""


def ported_speeds(name, **changes):
    values = {"TEXT": 1, "RAW": 1, "NETCDF": 1, "CELLS": 300} | changes
    flags = [f"-D{key}={value}" for key, value in values.items()]
    return compiled(name, PORTED_SPEEDS, *flags, "-lnetcdf")


def test_files_in_other_formats_pass_if_they_differ_by_rounding():
    result = check(compiled("wind.f90", SPEEDS), ported_speeds("port.c"))
    assert result["verdict"] == "equivalent", result["first"]
    assert Path("speed.bin").stat().st_size == 300 * 8
    assert not list(Path("stagescope-check/1").glob(".*"))


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"TEXT": 1.001}, "'out.txt' differ by more than rounding, at the port's line 201"),
        ({"RAW": 1.000000001}, "'speed.bin' differ by more than rounding, after 1600 bytes"),
        ({"CELLS": 299}, "'speed.bin' differ by more than rounding, if both hold float64"),
    ],
)
def test_a_number_that_is_only_written_to_a_file_is_compared(change, place):
    programs = compiled("wind.f90", SPEEDS), ported_speeds("port.c", **change)
    result = check(*programs)
    assert result["verdict"] == "incomplete"
    assert place in result["first"]["message"]
    assert passes(check(*programs, "--ignore-io"))


def test_equal_fields_are_no_pass_while_a_netcdf_variable_differs():
    original = ported_speeds("a.c")
    assert passes(check(original, ported_speeds("b.c", NETCDF="(1 + 3e-16)")))
    result = check(original, ported_speeds("c.c", NETCDF=1.000001))
    assert result["verdict"] == "incomplete"
    assert "'speed.nc' differ by more than rounding, in 'speed'" in result["first"]["message"]


def test_a_variable_under_another_name_is_not_taken_to_agree():
    renamed = PORTED_SPEEDS.replace('"speed", NC', '"wind", NC')
    flags = ["-DTEXT=1", "-DRAW=1", "-DNETCDF=2", "-DCELLS=300", "-lnetcdf"]
    result = check(ported_speeds("a.c"), compiled("b.c", renamed, *flags))
    assert result["verdict"] == "incomplete"
    assert "whose name the other lacks" in result["first"]["message"]


def test_a_table_with_too_few_digits_is_not_taken_to_agree():
    source = PORTED_SPEEDS.replace("%d %g", "%d %.2f")
    flags = ["-DRAW=1", "-DNETCDF=1", "-DCELLS=300", "-lnetcdf"]
    original = compiled("a.c", source, "-DTEXT=1", *flags)
    assert passes(check(original, original))
    result = check(original, compiled("b.c", source, "-DTEXT=2", *flags))
    assert result["verdict"] == "incomplete"
    assert "too few steady digits" in result["first"]["message"]
