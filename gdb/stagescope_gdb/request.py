"""What `stagescope debug` asks of the extension, and the exit statuses that answer it."""

from dataclasses import dataclass, field

from stagescope_gdb import fields

REACHED, FAULT, NOT_REACHED = 0, 1, 2


@dataclass
class Request:
    """The options of `stagescope debug`."""

    command: str = "stagescope"
    at: str = ""
    exit: bool = False
    watch: str = ""
    statement: str = ""
    trap_fp: bool = False
    breaks: list[str] = field(default_factory=list)
    recording: int = 0
    hardware_watchpoints: bool = True
    batch: bool = False
    ide: bool = False

    def for_recorder(self) -> str:
        """The value of its variable. In hexadecimal, no text needs quoting."""
        watched = fields.split(self.watch)[0] if self.watch else ""
        parts = (self.at, watched, "1" * self.trap_fp, str(self.recording), self.statement)
        return ",".join(part.encode(errors="surrogateescape").hex() for part in parts)
