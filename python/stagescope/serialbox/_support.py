"""The small classes of Serialbox's interface."""

import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from stagescope._error import Error

P = ParamSpec("P")
T = TypeVar("T")


class SerialboxError(Error):
    @property
    def message(self) -> str:
        return str(self)


def checked(work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    try:
        return work(*arguments, **keywords)
    except Error as error:
        raise SerialboxError(str(error)) from None


def text(given: str | bytes) -> str:
    if type(given) is str and given.isascii():
        return given
    try:
        return given.decode() if isinstance(given, bytes) else str.encode(given).decode()
    except (TypeError, UnicodeError):
        raise SerialboxError(f"{given!r} is not a text in UTF-8") from None


class _Slices:
    def __getitem__(self, index: Any) -> Any:
        return index


Slice = _Slices()


class Archive:
    @staticmethod
    def registered_archives() -> list[str]:
        return ["Binary"]

    @staticmethod
    def archive_from_extension(filename: str | os.PathLike[str]) -> str:
        names = {".dat": "Binary", ".bin": "Binary", ".nc": "NetCDF"}
        if name := names.get(os.path.splitext(filename)[1]):
            return name
        raise SerialboxError(f"'{filename}' does not end in .dat, .bin or .nc")


class Logging:
    """Stagescope logs nothing; this only keeps the switch."""

    _enabled = False

    @classmethod
    def enable(cls) -> None:
        cls._enabled = True

    @classmethod
    def disable(cls) -> None:
        cls._enabled = False

    @classmethod
    def is_enabled(cls) -> bool:
        return cls._enabled


class Config:
    @property
    def compile_options(self) -> dict[str, Any]:
        return {"SERIALBOX_HAS_NETCDF": False, "SERIALBOX_HAS_OPENSSL": False}

    def get_dict(self) -> dict[str, Any]:
        return {"compile_options": self.compile_options}
