"""Turns the recorder's events into the stops that the user has asked for."""

import struct
import traceback
from collections.abc import Callable
from typing import Any

import gdb

from stagescope_gdb import fields, report
from stagescope_gdb.breaks import Breaks
from stagescope_gdb.memory import printable
from stagescope_gdb.recorder import Call, Event, Reason, Recorder
from stagescope_gdb.request import FAULT, NOT_REACHED, REACHED, Request
from stagescope_gdb.stops import Stops, quietly
from stagescope_gdb.transcript import Transcript
from stagescope_gdb.watch import Watch

_MOST_RUNS = 3
# By the bits of ExitDetail in debug_table.hpp.
_FAILED = 1
_BLIND_SPOTS = {2: "switched the traps off", 4: "forked", 8: "ran work on a device"}
# By the codes of SIGFPE.
_TRAPS = {1: "an integer division by zero", 3: "a division by zero", 4: "an overflow"}


class Session:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.is_driven = False  # A command is running the program, and prints afterwards.
        self.transcript = Transcript(batch=request.batch)
        self.ended_call: Call | None = None  # If the program is stopped just after it.
        self.stopped_at_write = False
        self.runs_again = False
        self.has_failed_check = False
        self.until: tuple[int, str | None] | None = None  # A call's address; a field, or its exit.
        self.watch: Watch | None = None
        self._runs = 1
        self._cell_of_last_run: bytes | None = None
        self._reset()
        quietly(self._set_breakpoints)
        self._tell_recorder()
        self._listen(gdb.events.stop, self._report_stop)
        self._listen(gdb.events.exited, self._report_exit)

    def _reset(self) -> None:
        self.status: int | None = None
        self._chosen: Call | None = None
        self._headline = ""
        self._was_chosen = self._has_trapped = False
        self._since = "its mark"

    def _fail_aloud(self) -> None:
        """gdb would print an error of ours where a command keeps back its output."""
        self.status = NOT_REACHED
        self.transcript.add(traceback.format_exc())

    def _listen(self, events: Any, tell: Callable[[Any], None]) -> None:
        def listener(event: Any) -> None:
            try:
                tell(event)
            except Exception:
                self._fail_aloud()
            if not self.is_driven:
                self.transcript.print()

        events.connect(listener)

    def _tell_recorder(self) -> None:
        gdb.execute(f"set environment STAGESCOPE_DEBUG_={self.request.for_recorder()}")

    def _set_breakpoints(self) -> None:
        self._stops = Stops(self._on_hook, hidden=not self.request.ide)
        self._breaks = Breaks(self.request.breaks, silent=not self.request.ide)
        self._breaks.enable(not self.request.at)

    def _on_hook(self) -> bool:
        """Whether gdb is to stop inside the recorder."""
        try:
            recorder = Recorder.find()
            return recorder is not None and self._on_event(recorder.event())
        except Exception:
            self._fail_aloud()
            return True

    def _on_event(self, event: Event) -> bool:
        try:
            headline = {
                Reason.CHOSEN: self._on_chosen,
                Reason.ENTRY: self._on_entry,
                Reason.FIELD: self._on_field,
                Reason.EXIT: self._on_call_exit,
                Reason.TRAP: self._on_trap,
                Reason.FAILED_CHECK: self._on_failed_check,
                Reason.STATEMENT: self._on_statement,
            }[event.reason](event)
        except gdb.GdbError as refusal:
            self.status = NOT_REACHED
            headline = f"stopped, since {refusal}"
        if not headline:
            return False
        self._headline = headline
        self.ended_call = event.call if event.reason == Reason.EXIT else None
        # After a statement the program goes on at another line, so that stop stays in the call.
        is_here = self.runs_again or event.reason == Reason.STATEMENT
        return is_here or self._stops.on_return(event.reason)

    def _on_chosen(self, event: Event) -> str:
        request = self.request
        self._chosen, self._was_chosen = event.call, True
        if request.trap_fp:  # From here on the recorder handles it.
            gdb.execute("handle SIGFPE nostop noprint pass", to_string=True)
        self._breaks.enable(True)
        if self.watch is not None:  # This is a further run.
            self.watch.call, self._since = event.call, "the entry"
            self.watch.arm()
        if request.exit or request.watch or request.trap_fp or request.breaks or request.statement:
            return ""
        self.status = REACHED
        return self._on_entry(event)

    def _on_entry(self, event: Event) -> str:
        return f"stopped at the entry of {event.call}"

    def _is_chosen(self, call: Call) -> bool:
        return self._chosen is not None and call.address == self._chosen.address

    def _on_field(self, event: Event) -> str:
        call, field = event.call, event.call.fields[event.detail]
        wanted = self.request.watch
        if wanted and self._is_chosen(call) and field is call.field(fields.split(wanted)[0]):
            marked = Watch(wanted, call, field)
            if self.watch is None or (
                self.watch.address != marked.address
                and not (self._runs > 1 and field.role == "input" != self.watch.field.role)
            ):
                if self.watch is not None and self.watch.writes:
                    moved = f"'{field.name}' is now marked at another address, and watched there"
                    self.transcript.add(moved)
                self.start_watch(marked, "its mark")
            if field.is_final and self.watch is not None:
                outcome = self._conclude(self.watch, f"its capture in {call}")
                return outcome if self.runs_again else f"{outcome}\nstopped at that capture"
        if self.until == (call.address, field.name):
            return f"stopped after the mark of '{field.name}' in {call}"
        return ""

    def start_watch(self, watch: Watch, since: str) -> None:
        self._end_watch()
        self.watch, self._since = watch, since
        watch.arm()

    def _end_watch(self) -> None:
        if self.watch is not None:
            self._stops.retire(self.watch.points)
        self.watch = None

    def _conclude(self, watch: Watch, until: str) -> str:
        if self._may_have_been_written_before(watch):
            self.runs_again, self._cell_of_last_run = True, watch.cell()
            return f"running again, to see whether {watch.expression} is written before its mark"
        outcome = watch.outcome(f"from {self._since} to {until}")
        if self._runs > 1 and watch.cell() != self._cell_of_last_run:
            before = fields.value_text(watch.field.type, self._cell_of_last_run)
            outcome += f"\nwarning: it was {before} in the run before, so the runs are not alike"
            self.status = self.status or NOT_REACHED
        self.status = self.status or REACHED
        self._end_watch()
        return outcome

    def _on_call_exit(self, event: Event) -> str:
        call, request = event.call, self.request
        unseen = " and ".join(text for bit, text in _BLIND_SPOTS.items() if event.detail & bit)
        results = []
        if unseen and not self._has_trapped:
            self.status = self.status or NOT_REACHED
            results.append(f"nothing trapped, but {call} {unseen}, so that proves nothing")
        if (watch := self.watch) is not None and watch.call.address == call.address:
            results.append(self._conclude(watch, f"the exit of {call}"))
            if self.runs_again:
                return results[-1]
        elif request.watch and self._is_chosen(call) and self.status is None:
            self.status = NOT_REACHED
            names = ", ".join(dict.fromkeys(field.name for field in call.fields)) or "none"
            results.append(
                f"{call} has no field '{fields.split(request.watch)[0]}'; it has {names}"
            )
        if self._is_chosen(call):
            self._chosen = None
            if request.trap_fp and request.at and not self._has_trapped and not unseen:
                results.append(
                    f"no invalid operation, division by zero or overflow happened in {call}"
                )
            if self.status is None and (results or request.exit):
                self.status = REACHED
            self._breaks.enable(not request.at)
            if request.exit:
                results.append("")
        how = ", which an error has left" * (event.detail & _FAILED)
        if not results and (self.until is None or self.until[0] != call.address):
            return ""
        return "\n".join([*filter(None, results), f"stopped at the exit of {call}{how}"])

    def _may_have_been_written_before(self, watch: Watch) -> bool:
        """A field that is computed and then marked has, most likely, the same address next time."""
        if watch.writes or self._since != "its mark" or watch.missed_a_write():
            return False
        return self.is_driven and not self._has_trapped and self._runs < _MOST_RUNS

    def prepare_to_run_again(self) -> None:
        watch = self.watch
        assert watch is not None
        self._end_watch()
        self._stops.clear()
        self.transcript.forget_write()
        self._reset()
        self._runs += 1
        self.runs_again = False
        self.request.at = self.request.at or watch.call.name
        self._tell_recorder()
        self.watch = Watch(watch.expression, watch.call, watch.field)

    def _on_trap(self, event: Event) -> str:
        self._has_trapped = True
        self.status = FAULT
        return f"stopped at {_TRAPS.get(event.detail, 'an invalid operation')} in {event.call}"

    def _on_statement(self, event: Event) -> str:
        self.status = REACHED
        (value,) = struct.unpack("<d", struct.pack("<Q", event.detail))
        place = printable(self.request.statement.rsplit("=", 1)[0])
        return f"stopped just after {place} assigned {value!r}"

    def _on_failed_check(self, _: Event) -> str:
        """The recorder has printed it, and the program may go on."""
        self.has_failed_check = True
        return ""

    def _announce(self, headline: str) -> None:
        self.transcript.add_stop(headline, is_watching=self.watch is not None)

    def _report_stop(self, event: Any) -> None:
        hit = getattr(event, "breakpoints", ())
        is_ours = self._headline and self._stops.among(hit)
        self.stopped_at_write = self.watch is not None and any(
            point in hit for point in self.watch.points
        )
        if not is_ours:
            self.ended_call = None
        if self.runs_again:
            self.transcript.add(self._headline)
        elif is_ours:
            self._announce(self._headline)
        elif self.stopped_at_write and self.watch is not None:
            if not self.transcript.add_write(self.watch):
                self.stopped_at_write, self.status = False, NOT_REACHED
        elif named := self._breaks.among(hit):
            self.status = self.status or REACHED
            self._announce(f"stopped at the breakpoint '{named}'")
            self.transcript.add(*self._breaks.moved())
        elif isinstance(event, gdb.SignalEvent):
            self.status = FAULT
            self._announce(f"stopped by {report.signal_text(event.stop_signal)}")
            self.transcript.add(*self._breaks.unresolved())
        elif self.is_driven:
            self._announce("stopped")
        if is_ours:
            self._headline = ""
            self._stops.clear()

    def _report_exit(self, event: Any) -> None:
        if (code := getattr(event, "exit_code", None)) is not None:
            self.transcript.add(f"the program exited with status {code}", *self._unmet())
            self.status = FAULT if code else self.status or REACHED
            if self.has_failed_check and not code:
                self.transcript.add("it went on after a failed check")
        elif self.is_driven and not self.runs_again:
            self.transcript.add("the program was killed by a signal")
            self.status = FAULT
        if not self.runs_again:
            self._end_watch()
            self._stops.delete_spent()
            self._chosen = self.ended_call = None
        self.stopped_at_write = False

    def _unmet(self) -> list[str]:
        request, lines = self.request, self._breaks.unresolved()
        if self.watch is not None:
            lines.append(f"it ended inside {self.watch.call}")
        elif self.status is not None or lines:
            pass
        elif not self._was_chosen and (request.at or request.watch or request.trap_fp):
            asked = printable(request.at or request.watch)
            lines.append(f"it never reached '{asked}'" if asked else "it began no stage")
        elif request.statement:
            lines.append(f"no wrapped code made the assignment '{printable(request.statement)}'")
        elif request.breaks:
            lines += ["it never reached a breakpoint", *self._breaks.moved()]
        elif request.trap_fp:
            return ["no invalid operation, division by zero or overflow happened in a stage"]
        if lines and self.status is None:
            self.status = NOT_REACHED
        return lines
