"""Differences that may be conventions: each is named, and passes once its lines are pasted."""

from pathlib import Path

import numpy as np
import pytest
from checking import Script, blamed
from helpers import command, noise, nudged, single

import stagescope as ss

X = noise(12, 6)
Z = X + 1j * noise(12, 6, seed=1)
ORDER = np.random.default_rng(0).permutation(12)
SIGNS = np.array([1, -1, -1, 1, -1, 1])
ANGLES = np.array([np.pi, 0.3, -1.2, np.pi, 2.0])
BOX = np.linspace(0, 7.3, 30, endpoint=False)


def paste(*messages):
    lines = [line for message in messages for line in message.splitlines() if line.startswith("  ")]
    Path("stagescope.toml").write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("reference", "run", "cause", "sentence"),
    [
        (X, X[:, ::-1], "permuted", "reversed, along j"),
        (X, X[::-1], "permuted", "reversed, along i"),
        (X, X[:, [0, 2, 4, 1, 3, 5]], "permuted", "even cells and then its odd ones, along j"),
        (X, X[:, [0, 3, 1, 4, 2, 5]], "permuted", "interleaves the two halves"),
        (X, X[ORDER], "permuted", "the same records in another order, along i"),
        (X.T, X.T[:, ORDER], "permuted", "the same records in another order, along j"),
        (X[:, 0], X[ORDER, 0], "permuted", "the same values in another order"),
        (X, X * SIGNS, "sign", "each column"),
        (X.T, (X * SIGNS).T, "sign", "each row"),
        (X, -X, "sign", "the other sign"),
        (Z, Z * np.exp(1j * np.arange(6)), "sign", "a phase of its own"),
        (ANGLES, np.where(ANGLES > 3, -np.pi, ANGLES), "wrapped", "6.28318"),
        (100 * X, 100 * X % 360, "wrapped", "360"),
        (BOX, np.where(BOX > 5, BOX - 7.3, BOX), "wrapped", "7."),
        (X, X + 2.5, "offset", "plus 2.5"),
    ],
)
def test_the_printed_lines_excuse_the_convention_and_no_bug(trace, reference, run, cause, sentence):
    run = run if np.iscomplexobj(run) else nudged(run)
    first, second = trace(single(reference)), trace(single(run))
    finding = ss.diff(first, second).first
    assert (finding.causes[0], sentence in finding.message) == (cause, True)
    paste(finding.message)
    assert ss.diff(first, second).verdict == "equivalent"
    run = run.copy()
    run.flat[2] *= 1 + 1e-6
    assert ss.diff(first, trace(single(run))).verdict == "suspect"


def test_sparse_entries_are_sorted_by_their_keys(trace):
    rows, columns, values = np.arange(12) // 3, np.arange(12) % 3, noise(12)

    def matrix(order, values=values):
        fields = {"row": rows[order], "column": columns[order], "value": values[order]}
        return trace([("assemble", {}, fields)])

    reference = matrix(np.arange(12))
    findings = ss.diff(reference, matrix(ORDER)).findings
    assert [finding.causes for finding in findings] == [["permuted"]] * 3
    assert 'sort_by = ["row", "column"]' in findings[2].message
    paste(*(finding.message for finding in findings))
    assert ss.diff(reference, matrix(ORDER))
    assert ss.diff(reference, matrix(ORDER, values[::-1])).first.field == "value"
    # Equal arrays prove nothing while their keys are in another order.
    unmoved = trace(
        [("assemble", {}, {"row": rows[ORDER], "column": columns[ORDER], "value": values})]
    )
    assert ss.diff(reference, unmoved).first.field == "value"


def test_check_holds_each_record_against_its_own_noise():
    script = Script("""
        def push(x):
            order = np.argsort(x) if port else np.arange(60)
            size = 10.0 ** (np.arange(60) % 12)
            v = (x * 0.1 if port else x / 10) * size + 1e-9 * bug * (size == 1)
            return {"id": order, "v": v[order], "mode": (x * x if port else -x * x)}

        stage("push", push, x=rng.random(60))
    """)
    paste(*(finding["message"] for finding in script.check()["findings"]))
    assert script.check()["verdict"] == "equivalent"
    assert blamed(script.check("bug")) == {("push", "v")}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("period = 0", "a number above 0"),
        ('up_to = "scale"', '"sign" or "constant"'),
        ("axis = 1", "beside 'sort_by' or 'up_to'"),
        ('up_to = "sign"\naxis = 2', "not an axis of its shape [12,6]"),
        ("sort_by = 3", "the name of a field"),
        ('sort_by = "id"', "has no such field"),
    ],
)
def test_mistakes_in_a_declaration(trace, keys, message):
    Path("stagescope.toml").write_text(f'[[field]]\nname = "x"\n{keys}\n')
    done = command("diff", trace(single(X)), trace(single(-X)))
    assert (done.returncode, message in done.stderr) == (2, True)
