"""Who is blamed for a wrong halo, with and without isolation."""

import contextlib

import numpy as np
import pytest
from helpers import Marked, call, noise, nudged, places

import stagescope as ss


def ring(bug=None, halo_of_input=2):
    def program():
        u, lap = noise(24), np.zeros(22)
        for _ in range(3):
            with ss.stage("exchange") as s:
                s.inout("u", u, halo=2)
                if bug != "skipped":
                    u[:2], u[-2:] = u[-4:-2], u[2:4]
                u[0] += bug == "outer"
                u += bug == "everywhere"
                if bug == "rounding":
                    u[:] = nudged(u)
            with ss.stage("lap") as s:
                s.input("u", u, halo=halo_of_input)
                s.output("lap", lap, halo=1)
                lap[:] = u[:-2] - 2 * u[1:-1] + u[2:]
            with ss.stage("update") as s:
                s.input("lap", lap, halo=1)
                s.inout("u", u, halo=2)
                u[2:-2] -= (lap[:-2] - 2 * lap[1:-1] + lap[2:]) / 16

    return program


def isolated(reference, program):
    with contextlib.suppress(ss.Error), ss.record("isolated", against=reference, isolate=True):
        program()
    return "isolated"


@pytest.mark.parametrize("halos", [False, True])
@pytest.mark.parametrize("bug", ["skipped", "everywhere"])
def test_isolation_does_not_mend_a_wrong_halo(trace, bug, halos):
    reference = trace(ring())
    result = ss.diff(reference, isolated(reference, ring(bug)), halos=halos)
    assert places(result)[0] == ("exchange", 0, "output", "u")
    assert {finding.stage for finding in result.findings} == {"exchange"}


def test_isolation_passes_a_halo_that_is_off_by_rounding(trace):
    reference = trace(ring())
    assert ss.diff(reference, isolated(reference, ring("rounding"))).verdict == "equivalent"


def test_a_halo_that_spreads_into_another_is_named(trace):
    result = ss.diff(trace(ring()), trace(ring("outer")))
    assert places(result) == [("lap", 0, "output", "lap")]
    assert "the halo of u, which differed when exchange#0 wrote it" in str(result)


def test_a_halo_that_an_input_does_not_declare(trace):
    result = ss.diff(trace(ring(None, 0)), trace(ring("skipped", 0)))
    assert "its halo differed when exchange#0 wrote it, and is not declared" in str(result)


def test_a_harmless_halo_is_left_to_the_port(trace):
    def program(garbage):
        u = np.pad(noise(8), 1, constant_values=garbage)
        call("fill", {}, {"u": Marked(u, halo=1)})
        call("square", {"u": Marked(u, halo=1)}, {"v": u[1:-1] ** 2})
        program.edge = u[0]

    reference = trace(lambda: program(0))
    assert ss.diff(reference, isolated(reference, lambda: program(7))).verdict == "equivalent"
    assert program.edge == 7
