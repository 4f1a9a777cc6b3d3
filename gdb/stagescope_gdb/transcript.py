"""Gathers what a session has to say, since gdb's output is kept back while the program runs."""

import gdb

from stagescope_gdb import report
from stagescope_gdb.watch import Watch

_MOST_WRITES = 10
_WRITES_OF_A_BATCH = 500


class Transcript:
    def __init__(self, *, batch: bool) -> None:
        self._batch = batch
        self._lines: list[str] = []
        self._last_write: list[str] | None = None  # What a batch has left unsaid of it.

    def add(self, *lines: str) -> None:
        self._lines += lines

    def add_stop(self, headline: str, *, is_watching: bool) -> None:
        """At the end of a watch, its last write takes the place of the backtrace."""
        stop = report.stop(headline)
        if self._last_write is not None and not is_watching:
            self.add(*self._last_write, headline.rpartition("\n")[0])
        else:
            self.add(*stop.heading, *stop.backtrace)
        self.forget_write()

    def add_write(self, watch: Watch) -> bool:
        """A batch has the lines of the first writes, and all of the last. False if it gives up."""
        stop = report.stop(watch.take_write(), after_write=True)
        if not self._batch:
            self.add(*stop.heading, *stop.backtrace)
        elif watch.writes <= _MOST_WRITES:
            self.add(*stop.heading)
            self._last_write = stop.backtrace
        else:
            self._last_write = [*stop.heading, *stop.backtrace]
        if self._batch and watch.writes == _WRITES_OF_A_BATCH:
            self.add(*stop.heading, *stop.backtrace, "more writes than this are not followed")
            return False
        return True

    def forget_write(self) -> None:
        self._last_write = None

    def print(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            gdb.write("\n".join(lines) + "\n")
            gdb.flush()
