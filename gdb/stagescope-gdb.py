"""Loads Stagescope's commands into gdb: `source` this file."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent))

from stagescope_gdb import commands  # noqa: E402

commands.register()
