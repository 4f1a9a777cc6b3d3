"""Record the stages of a numerical program, and find the first that goes wrong."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stagescope._diff import Cell, Diff, Finding, diff
from stagescope._error import Error
from stagescope._lineage import Lineage, LineageField, Link, NanReport, Origin, Place, lineage, nan
from stagescope._profiling import Times, set_profiling, times
from stagescope._record import Stage, add_time, is_recording, stage
from stagescope._recording import record
from stagescope._testing import assert_close
from stagescope._trace import Call, FieldInfo, Fields, Trace, open

if TYPE_CHECKING:
    from stagescope import torch as torch
    from stagescope._models import compare
    from stagescope._track import track

    __version__: str

__all__ = [
    "Call",
    "Cell",
    "Diff",
    "Error",
    "FieldInfo",
    "Fields",
    "Finding",
    "Lineage",
    "LineageField",
    "Link",
    "NanReport",
    "Origin",
    "Place",
    "Stage",
    "Times",
    "Trace",
    "add_time",
    "assert_close",
    "compare",
    "diff",
    "is_recording",
    "lineage",
    "nan",
    "open",
    "record",
    "set_profiling",
    "stage",
    "times",
    "track",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Loads what needs numpy or PyTorch only when it is used."""
        if name == "__version__":
            return import_module("importlib.metadata").version("stagescope")
        if name == "torch":
            return import_module("stagescope.torch")
        if name == "compare":
            return import_module("stagescope._models").compare
        if name == "track":
            return import_module("stagescope._track").track
        raise AttributeError(f"module 'stagescope' has no attribute {name!r}")
