"""Serialbox's Python interface: `import stagescope.serialbox as ser`."""

from stagescope.serialbox._metainfo import FieldMetainfo, MetainfoMap, TypeID
from stagescope.serialbox._savepoint import Savepoint, SavepointCollection
from stagescope.serialbox._serializer import OpenModeKind, Serializer
from stagescope.serialbox._support import Archive, Config, Logging, SerialboxError, Slice

__version__ = "2.6.3"  # Of the interface.

__all__ = [
    "Archive",
    "Config",
    "FieldMetainfo",
    "Logging",
    "MetainfoMap",
    "OpenModeKind",
    "Savepoint",
    "SavepointCollection",
    "SerialboxError",
    "Serializer",
    "Slice",
    "TypeID",
]
