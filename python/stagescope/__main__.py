"""Runs the `stagescope` command that is installed with the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from stagescope import _record


def main() -> NoReturn:
    # Python ignores these, and the command and the programs that it runs would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    command = Path(_record.__file__).parent / "bin" / "stagescope"
    os.execv(command, ["stagescope", *sys.argv[1:]])


if __name__ == "__main__":
    main()
