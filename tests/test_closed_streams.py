"""A program that has closed a standard stream, and prints all the same."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import command, python

import stagescope as ss

PROGRAM = """
    import contextlib, threading
    import stagescope.serialbox as sb

    target, *words = sys.argv[1:]
    closed = [int(word) for word in words]
    for stream in closed:
        os.close(stream)

    def chatter():
        taken = 0
        for stream in closed:
            with contextlib.suppress(OSError):
                taken += os.write(stream, b"chatter")
        return taken

    def keep_chattering():
        while True:
            chatter()

    threading.Thread(target=keep_chattering, daemon=True).start()
    if target == "archive":
        archive = sb.Serializer(sb.OpenModeKind.Write, target, "model")
        for step in range(3):
            archive.write("u", sb.Savepoint("stage", {"step": step}), np.arange(9.0) + step)
            assert chatter() == 0
        del archive
    else:
        with ss.record(target):
            for step in range(3):
                with ss.stage("stage") as s:
                    s.output("u", np.arange(9.0) + step)
                assert chatter() == 0
    # The streams are still closed, and the program's to open again.
    assert [os.open(os.devnull, os.O_RDWR) for _ in closed] == closed
    """


@pytest.mark.parametrize("target", ["trace", "archive"])
@pytest.mark.parametrize("closed", ["0", "1", "2", "012"])
def test_what_is_printed_lands_in_no_file_of_ours(closed, target):
    subprocess.run([*python(PROGRAM), target, *closed], stdin=subprocess.DEVNULL, check=True)
    assert not any(b"chatter" in path.read_bytes() for path in Path(target).iterdir())
    assert command("verify", target).returncode == 0
    values = [call.outputs["u"] for call in ss.open(target).calls]
    assert np.array_equal(values, np.arange(9.0) + np.arange(3)[:, None])
