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

    closed = [int(word) for word in sys.argv[1:]]
    for stream in closed:
        os.close(stream)

    def chatter():
        for stream in closed:
            with contextlib.suppress(OSError):
                os.write(stream, b"chatter")

    def keep_chattering():
        while True:
            chatter()

    threading.Thread(target=keep_chattering, daemon=True).start()
    archive = sb.Serializer(sb.OpenModeKind.Write, "archive", "model")
    for step in range(3):
        with ss.stage("stage") as s:
            s.output("u", np.arange(9.0) + step)
            chatter()
        archive.write("u", sb.Savepoint("stage", {"step": step}), np.arange(9.0) + step)
        chatter()
    del archive
    # The streams are still closed, and the program's to open again.
    assert [os.open(os.devnull, os.O_RDWR) for _ in closed] == closed
    """


@pytest.mark.parametrize("closed", ["0", "1", "2", "012"])
def test_what_is_printed_lands_in_no_file_of_ours(closed):
    done = command("run", "-o", "t", "--", *python(PROGRAM), *closed, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    for trace in ("t", "archive"):
        assert not any(b"chatter" in path.read_bytes() for path in Path(trace).iterdir())
        assert command("verify", trace).returncode == 0
        values = [call.outputs["u"] for call in ss.open(trace).calls]
        assert np.array_equal(values, np.arange(9.0) + np.arange(3)[:, None])
