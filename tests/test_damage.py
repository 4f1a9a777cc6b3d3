"""How the commands report a damaged trace. tests/unit/damage_test.cpp tries every byte."""

from pathlib import Path

import numpy as np
import pytest
from helpers import command, nudged, only_file

import stagescope as ss

COMMANDS = [
    "diff reference run",
    "diff run reference --json",
    "nan run",
    "lineage run s y",
    "profile run",
    "show run",
    "show run s y",
    "convert run copy.npz --overwrite",
]


def answer(words):
    Path("copy.npz").unlink(missing_ok=True)
    done = command(*words.split())
    assert done.returncode in (0, 1, 2), done.stderr
    written = Path("copy.npz").read_bytes() if Path("copy.npz").exists() else None
    return done.returncode, done.stdout + done.stderr, written


@pytest.mark.parametrize(
    ("suffix", "compress"), [(".events", False), (".data", False), (".data", True)]
)
def test_a_cut_and_a_flipped_byte_reach_the_exit_status(suffix, compress):
    x = np.repeat([0.3, -1.7, 9.1], 4)
    for name, y in (("reference", 2 * x), ("run", nudged(2 * x))):
        with ss.record(name, compress=compress), ss.stage("s") as s:
            s.input("x", x)
            s.output("y", y)
    right = {words: answer(words) for words in COMMANDS}
    assert [status for status, *_ in right.values()] == [0] * len(COMMANDS)
    file = only_file("run", suffix)
    whole = file.read_bytes()
    for at in (0, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:at])
        assert command("verify", "run").stdout.startswith("cut short")
        for words in COMMANDS:
            status, text, _ = given = answer(words)
            is_intact = words == "show run s y" and given == right[words]
            assert status == 2 or "cut short" in text or is_intact, (at, words, text)
            assert status != 0 or not words.startswith("diff")

        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        verified = command("verify", "run")
        assert (verified.returncode, verified.stdout.split()[0]) == (1, "damaged")
        for words in COMMANDS:
            status, text, _ = given = answer(words)
            # A command need not read every byte, but what it gives must be right.
            assert given == right[words] or (status == 2 and "'run/" in text), (at, words, text)
