from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Any, Literal, Protocol

_Kind = Literal["compute", "upload", "download", "exchange", "wait", "io"]

class _AddField(Protocol):
    def __call__(
        self,
        name: str,
        array: object,
        *,
        halo: int | Sequence[int | tuple[int, int]] | None = None,
        fill: complex | None = None,
        lower_bounds: int | Sequence[int] | None = None,
        global_shape: int | Sequence[int] | None = None,
        global_start: int | Sequence[int] | None = None,
        blocked: tuple[int, int] | tuple[int, int, int] | None = None,
        axes: Sequence[str] | None = None,
        precision: Literal["float16", "bfloat16"] | None = None,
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
    def _remark(self, text: str, /) -> None: ...
    def declare(
        self, kind: _Kind | None = None, *, bytes: float = 0, operations: float = 0
    ) -> None: ...
    def on_stream(self, stream: object) -> None: ...
    def state(self, **values: object) -> None: ...
    def end(self) -> None: ...

def stage(name: str, /, *, parent: Stage | None = None, **meta: object) -> Stage: ...
def add_time(
    name: str, seconds: float, kind: _Kind | None = None, *, bytes: float = 0, operations: float = 0
) -> None: ...
def set_profiling(stages: str, /) -> None: ...
def read_times(reset: bool, /) -> list[tuple[Any, ...]]: ...
def is_recording() -> bool: ...

record_options: list[tuple[str, str, bool, str]]
diff_options: list[tuple[str, str, bool, str]]
shared_options: list[str]

def start(trace: bytes, options: list[str], /) -> bytes | None: ...
def listen(hook: int, /) -> None: ...
def finish() -> bytes | None: ...
