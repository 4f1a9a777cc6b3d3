from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Protocol

class _AddField(Protocol):
    def __call__(
        self,
        name: str,
        array: object,
        *,
        halo: int | Sequence[int | tuple[int, int]] | None = None,
        fill: complex | None = None,
        lower_bounds: int | Sequence[int] | None = None,
        axes: Sequence[str] | None = None,
    ) -> None: ...

class Stage:
    input: _AddField
    output: _AddField
    inout: _AddField
    output_now: _AddField
    def __enter__(self) -> Stage: ...
    def __exit__(
        self,
        type: type[BaseException] | None,
        value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None: ...
    def _enter_at(self, frame: FrameType | None) -> None: ...
    def end(self) -> None: ...

def stage(name: str, /, *, parent: Stage | None = None, **meta: object) -> Stage: ...
def is_recording() -> bool: ...
def start(trace: bytes, options: list[str], /) -> bytes | None: ...
def finish() -> bytes | None: ...
