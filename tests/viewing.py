"""Starts `stagescope view`."""

import subprocess
from contextlib import contextmanager

from helpers import COMMAND


@contextmanager
def viewer(*arguments):
    words = [COMMAND, "view", *map(str, arguments)]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()
