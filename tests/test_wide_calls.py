"""Calls with so many fields that they are looked up by an index, and not one by one."""

import numpy as np
import pytest
from helpers import command, diff_json, noise, places

import stagescope as ss

NAMES = [f"w{k}" for k in range(1200)]
START = {name: noise(20, seed=k) for k, name in enumerate(NAMES)}


def steps(fault=None, order=NAMES, prefix=""):
    calls, state = [], START
    for step in range(3):
        later = {name: 0.9 * state[name] for name in order}
        if fault and step == 1:
            later |= fault(later)
        sides = ({prefix + name: side[name] for name in order} for side in (state, later))
        calls.append(("update", *sides))
        state = later
    return calls


@pytest.mark.parametrize("order", [NAMES, NAMES[::-1]], ids=["same order", "reversed"])
def test_the_wrong_field_is_named(trace, order, capfd):
    reference = trace(steps())
    assert ss.diff(reference, trace(steps(order=order))).verdict == "identical"
    wrong = steps(lambda fields: {"w700": 1.01 * fields["w700"]}, order)
    assert places(ss.diff(reference, trace(wrong))) == [("update", 1, "output", "w700")]
    with pytest.raises(ss.Error, match="does not agree"):
        trace(wrong, against=reference, keep_going=True)
    assert "w700" in capfd.readouterr().err
    assert diff_json(reference, trace(steps(order=order[1:])))["verdict"] == "incomplete"


def test_nan_in_most_fields_has_no_origin_in_a_later_call(trace):
    spoilt = steps(lambda fields: {name: fields[name] * np.nan for name in NAMES[100:]})
    result = ss.nan(trace(spoilt))
    assert {origin.call for origin in result.origins} == {1}
    assert all(origin.survives for origin in result.origins)


def test_every_name_gets_its_suggestion(trace):
    reference, run = trace(steps()), trace(steps(prefix="port."))
    with open("stagescope.toml", "w") as mapping:
        mapping.write(command("diff", reference, run, "--suggest-map", "--map", "none").stdout)
    assert diff_json(reference, run)["verdict"] == "identical"


def test_an_input_of_very_many_stages_gets_its_suggestion(trace):
    def stages(prefix):
        return [
            (prefix + name, {prefix + "k": START["w0"]}, {"u": START[name]}) for name in NAMES[:150]
        ]

    reference, run = trace(stages("")), trace(stages("port_"))
    suggested = command("diff", reference, run, "--suggest-map").stdout
    assert (suggested.count('run = "port_k"'), "No field" in suggested) == (150, False)
