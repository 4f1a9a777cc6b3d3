"""A watchpoint on one cell of a field, for one call."""

from typing import Any

import gdb

from stagescope_gdb import fields, frames, report
from stagescope_gdb.memory import read, speaking_c
from stagescope_gdb.recorder import Call, Field


class _Count(gdb.Function):
    """Differs each time. Without it, gdb passes over a write of the value that is there already."""

    def __init__(self) -> None:
        super().__init__("_stagescope_count")
        self._count = 0

    def invoke(self, *_: Any) -> int:
        self._count += 1
        return self._count


_Count()


class Watch:
    def __init__(self, expression: str, call: Call, field: Field) -> None:
        if field.is_read_only and (field.role != "input" or ".py:" in call.site):
            raise gdb.GdbError(
                f"'{field.name}' is constant or a copy, as of a list, a number or a masked array, "
                "and cannot be watched; mark the array that the program writes"
            )
        self.expression = expression
        self.call = call
        self.field = field
        self.address = fields.cell_address(field, fields.split(expression)[1])
        self.in_hardware = bool(gdb.parameter("can-use-hw-watchpoints"))
        self.writes = 0
        self.points: list[gdb.Breakpoint] = []
        self._last_place = ""
        self._cell: bytes | None = None

    def arm(self) -> None:
        self._cell = self.cell()
        size = min(self.field.cell_bytes, 8)
        cell_type = {1: "char", 2: "short", 4: "int", 8: "long"}[size]
        # On memory that is not mapped yet, gdb watches only a bare cell in hardware.
        count = " + $_stagescope_count()" if self.in_hardware and self._cell is not None else ""
        with speaking_c():
            for part in range(self.address, self.address + self.field.cell_bytes, size):
                expression = f"*({cell_type} *) {part:#x}{count}"
                point = gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)
                point.silent = True
                self.points.append(point)

    def cell(self) -> bytes | None:
        try:
            return read(self.address, self.field.cell_bytes)
        except gdb.MemoryError:
            return None

    def _text(self) -> str:
        return fields.value_text(self.field.type, self._cell)

    def take_write(self) -> str:
        old = self._text()
        self._cell = self.cell()
        self.writes += 1
        self._last_place = report.place(frames.users_frame(frames.merged([], after_write=True)))
        return f"write {self.writes} to {self.expression}: {old} -> {self._text()}"

    def missed_a_write(self) -> bool:
        return self._cell != self.cell()

    def outcome(self, span: str) -> str:
        """`span` says from when to when it was watched."""
        if self.missed_a_write():
            old, self._cell = self._text(), self.cell()
            return (
                f"{self.expression} changed from {old} to {self._text()} without an instruction "
                "that was watched: by a system call, a device or another process"
            )
        name, value = self.expression, self._text()
        if self.writes:
            count = f"{self.writes} write{'s' * (self.writes > 1)}"
            return f"{name} is {value} after {count} {span}; the last was {self._last_place}"
        return f"nothing {'wrote' if self.in_hardware else 'changed'} {name} {span}; it is {value}"
