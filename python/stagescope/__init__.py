"""Record the stages of a numerical program, and find the first that goes wrong."""

from stagescope._diff import Cell, Diff, Finding, diff
from stagescope._error import Error
from stagescope._record import Stage, is_recording, stage
from stagescope._recording import record
from stagescope._testing import assert_close
from stagescope._trace import Call, FieldInfo, Fields, Trace, open

__all__ = [
    "Call",
    "Cell",
    "Diff",
    "Error",
    "FieldInfo",
    "Fields",
    "Finding",
    "Stage",
    "Trace",
    "assert_close",
    "diff",
    "is_recording",
    "open",
    "record",
    "stage",
]
