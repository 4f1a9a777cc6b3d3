"""Reads and writes one archive."""

from __future__ import annotations

import operator
import os
import sys
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagescope import _serialbox
from stagescope._error import Error
from stagescope.serialbox._metainfo import Entries, FieldMetainfo, MetainfoMap
from stagescope.serialbox._savepoint import AllSavepoints, Savepoint, SavepointCollection
from stagescope.serialbox._support import Archive, SerialboxError, checked, text

Array = NDArray[Any]
Where = Savepoint | SavepointCollection
FileName = str | os.PathLike[str]

_TYPES = [np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64")]
_TYPE_IDS = {dtype: number for number, dtype in enumerate(_TYPES, 1)}


class OpenModeKind(Enum):
    Read = 0
    Write = 1
    Append = 2


def _type_id(name: str, array: Array) -> int:
    if array.dtype not in _TYPE_IDS:
        raise SerialboxError(
            f"field {name!r} is {array.dtype}; Serialbox has only {', '.join(map(str, _TYPES))}"
        )
    return _TYPE_IDS[array.dtype]


def _storable(field: Any) -> Array:
    """Narrow integers are widened, and the byte order is made the machine's."""
    array = np.asarray(field)
    if array.dtype in _TYPE_IDS and array.flags.aligned:
        return array
    wanted = array.dtype.newbyteorder("=")
    if wanted.kind in "iu" and wanted not in _TYPES and np.can_cast(wanted, np.int64):
        wanted = np.promote_types(wanted, np.int32)
    return np.require(array, wanted, ["A"])


def _place(savepoint: Where) -> tuple[str, Entries]:
    if not isinstance(savepoint, Where):
        raise SerialboxError(f"{savepoint!r} is not a savepoint")
    return (
        savepoint.as_savepoint() if isinstance(savepoint, SavepointCollection) else savepoint
    )._place()


def _ranges(given: Any, shape: tuple[int, ...]) -> list[tuple[int | None, int | None, int]]:
    ranges = []
    for axis, item in enumerate(given if isinstance(given, tuple) else (given,)):
        if not isinstance(item, slice):
            extent = shape[axis] if axis < len(shape) else 0
            if not -extent <= operator.index(item) < extent:
                raise SerialboxError(f"the index {item} is outside the shape {shape}")
            item = slice(item % extent, item % extent + 1)
        if item.step == 0:
            raise SerialboxError("the step of a slice cannot be 0")
        ranges.append((item.start, item.stop, item.step or 1))
    return ranges


def _require_binary(filename: FileName, archive: str | None) -> None:
    if (archive or Archive.archive_from_extension(filename)) != "Binary":
        raise SerialboxError(f"'{filename}': only the Binary back end is offered; use a .dat file")


def _close_at_exit(archive: _serialbox.Archive) -> None:
    with suppress(Error):  # The journal remains, and says that the archive is unfinished.
        archive.close()


class Serializer:
    Enabled = 1
    Disabled = -1

    def __init__(
        self, mode: OpenModeKind | int, directory: FileName, prefix: str, archive: str = "Binary"
    ) -> None:
        if mode not in (*OpenModeKind, 0, 1, 2):
            raise SerialboxError(f"the mode is {mode!r}; it takes an OpenModeKind")
        self.mode = OpenModeKind(mode)
        self.directory = os.fsdecode(directory)
        self.prefix = text(prefix)
        self._archive = checked(
            _serialbox.open, self.mode.value, os.fsencode(directory), self.prefix, archive
        )
        self.global_metainfo = MetainfoMap._of(self._archive.meta(), self._archive.set_meta)
        self._savepoints: list[Savepoint] | None = None
        # A child of multiprocessing ends without the exit handlers of the process.
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(self, _close_at_exit, [self._archive], exitpriority=0)

    @staticmethod
    def enable() -> None:
        _serialbox.set_enabled(True)

    @staticmethod
    def disable() -> None:
        _serialbox.set_enabled(False)

    @staticmethod
    def status() -> int:
        return Serializer.Enabled if _serialbox.is_enabled() else Serializer.Disabled

    def update_meta_data(self) -> None:
        """Writes the index that Serialbox itself reads."""
        checked(self._archive.flush)

    def close(self) -> None:
        """As when the serializer is destroyed or the program exits, but a failure raises."""
        checked(self._archive.close)

    def register_savepoint(self, savepoint: Where) -> None:
        self._savepoints = None
        if not checked(self._archive.register_savepoint, _place(savepoint)):
            raise SerialboxError(f"the savepoint {savepoint} exists already")

    def has_savepoint(self, savepoint: Where) -> bool:
        return checked(self._archive.fields_at, _place(savepoint)) is not None

    def _all_savepoints(self) -> list[Savepoint]:
        if self._savepoints is None:
            self._savepoints = [
                Savepoint(name, MetainfoMap._of(meta)) for name, meta in self._archive.savepoints()
            ]
        return self._savepoints

    def savepoint_list(self) -> list[Savepoint]:
        return [savepoint.clone() for savepoint in self._all_savepoints()]

    def get_savepoint(self, name: str) -> list[Savepoint]:
        return [each.clone() for each in self._all_savepoints() if each.name == name]

    @property
    def savepoint(self) -> AllSavepoints:
        return AllSavepoints(self.savepoint_list())

    def fields_at_savepoint(self, savepoint: Where) -> list[str]:
        names = checked(self._archive.fields_at, _place(savepoint))
        if names is None:
            raise SerialboxError(f"the archive has no savepoint {savepoint}")
        return names

    def register_field(self, name: str, fieldmetainfo: FieldMetainfo) -> None:
        if self.has_field(name):
            raise SerialboxError(f"field {name!r} is registered already")
        info = fieldmetainfo
        checked(
            self._archive.register_field,
            text(name),
            info.type.value,
            info.dims,
            info.metainfo._entries,
        )

    def has_field(self, field: str) -> bool:
        return self._archive.has_field(text(field))

    def get_field_metainfo(self, field: str) -> FieldMetainfo:
        type_id, dims, meta, _ = checked(self._archive.field, text(field))
        info = FieldMetainfo(type_id, dims)
        info.metainfo = MetainfoMap._of(meta, partial(self._archive.set_field_meta, text(field)))
        return info

    def fieldnames(self) -> list[str]:
        return self._archive.field_names()

    def write(self, name: str, savepoint: Where, field: Any, register_field: bool = True) -> None:
        if _serialbox.is_enabled():
            array = _storable(field)
            self._savepoints = None
            checked(
                self._archive.write,
                text(name),
                _place(savepoint),
                array,
                _type_id(name, array),
                register_field,
            )

    def read(self, name: str, savepoint: Where, field: Array | None = None) -> Array:
        return self.read_slice(name, savepoint, (), field)

    def read_slice(
        self, name: str, savepoint: Where, slice_obj: Any, field: Array | None = None
    ) -> Array:
        """An array of the full size, in which only the cells of the slice are read."""
        if self.mode != OpenModeKind.Read:
            raise SerialboxError(f"the archive {self.prefix!r} is not open in Read mode")
        if field is None:
            type_id, _, _, shape = checked(self._archive.field, text(name))
            field = np.zeros(shape, _TYPES[type_id - 1])
        if not (field.flags.writeable and field.flags.aligned):
            raise SerialboxError(f"the array for field {name!r} is read-only or not aligned")
        if _serialbox.is_enabled():
            checked(
                self._archive.read,
                text(name),
                _place(savepoint),
                field,
                _type_id(name, field),
                _ranges(slice_obj, field.shape),
            )
        return field

    def read_async(self, name: str, savepoint: Where, field: Array | None = None) -> Array:
        """Reads at once, on all cores."""
        return self.read(name, savepoint, field)

    def wait_for_all(self) -> None:
        """Returns at once, since no read is ever pending."""

    @staticmethod
    def to_file(name: str, field: Any, filename: FileName, archive: str | None = None) -> None:
        _require_binary(filename, archive)
        array = _storable(field)
        _type_id(name, array)
        try:
            with open(filename, "wb") as file:
                file.write(array.tobytes("F"))
        except OSError as error:
            raise SerialboxError(f"cannot write '{filename}': {error.strerror}") from None

    @staticmethod
    def from_file(name: str, field: Array, filename: FileName, archive: str | None = None) -> None:
        _require_binary(filename, archive)
        try:
            if (size := os.path.getsize(filename)) != field.nbytes:
                raise SerialboxError(
                    f"'{filename}' has {size} bytes, and the array for {name!r} has {field.nbytes}"
                )
            field[...] = np.fromfile(filename, field.dtype).reshape(field.shape, order="F")
        except OSError as error:
            raise SerialboxError(f"cannot read '{filename}': {error.strerror}") from None

    def __repr__(self) -> str:
        return f"<Serializer {self.mode.name} {os.path.join(self.directory, self.prefix)!r}>"
