"""The `stagescope` commands inside gdb."""

import json
import signal
from collections.abc import Callable
from typing import Any

import gdb

from stagescope_gdb import fields, frame_filter, frames, report
from stagescope_gdb.recorder import Call, Field, Recorder
from stagescope_gdb.request import FAULT, NOT_REACHED, Request
from stagescope_gdb.session import Session
from stagescope_gdb.watch import Watch

_session: Session | None = None


def session() -> Session:
    if _session is None:
        raise gdb.GdbError("this needs a program that `stagescope debug` has started")
    return _session


def setup(argument: str) -> None:
    """Takes the options of `stagescope debug`, which runs this itself."""
    global _session
    request = Request(**json.loads(argument))
    settings = ["print thread-events off", "print inferior-events off", "breakpoint pending on"]
    if not request.hardware_watchpoints:
        settings.append("can-use-hw-watchpoints 0")
    for setting in settings:
        gdb.execute(f"set {setting}")
    # The recorder tells threads to trap by the last but one real-time signal.
    gdb.execute("handle SIGPIPE SIGUSR1 SIGUSR2 SIG63 nostop noprint pass", to_string=True)

    _session = Session(request)


def _resume(how: str) -> None:
    current = session()
    current.is_driven = True
    try:
        gdb.execute(how, to_string=True)
    finally:
        current.is_driven = False
        current.until = None


def run(_: str) -> None:
    """Starts the program, and runs it to the stop that `stagescope debug` was asked for."""
    current = session()
    _resume("run")
    while current.runs_again or (current.request.batch and current.stopped_at_write):
        current.transcript.print()
        if current.runs_again:
            gdb.execute("with confirm off -- kill", to_string=True)
            current.prepare_to_run_again()
            _resume("run")
        else:
            _resume("continue")
    current.transcript.print()


def core(_: str) -> None:
    """Reports on a core file."""
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("gdb cannot read the core file")
    try:
        number = int(gdb.parse_and_eval("$_siginfo")["si_signo"])
        cause = report.signal_text(signal.Signals(number).name)
    except (gdb.error, ValueError):
        cause = "an unknown cause"
    stop = report.stop(f"the core was dumped by {cause}")
    _print([*stop.heading, *stop.backtrace])


def quit_with_status(_: str) -> None:
    """Ends gdb with the exit status of --batch."""
    status = FAULT if _session is None or _session.has_failed_check else _session.status
    is_running = bool(gdb.selected_inferior().threads())
    gdb.execute("set confirm off")
    gdb.execute(f"quit {NOT_REACHED if status is None or not (is_running or _session) else status}")


def _print(lines: list[str]) -> None:
    gdb.write("\n".join(lines) + "\n")


def _require_stop() -> None:
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("the program is not running; `stagescope run` starts it")


def backtrace(argument: str) -> None:
    """Prints the native and Python frames, and the open stages. With `all`, it hides no frame."""
    _require_stop()
    notes: list[str] = []
    _print(report.backtrace(frames.merged(notes), notes, whole=argument.strip() == "all"))


def _open_calls() -> list[Call]:
    """Those of this thread; for a worker that has none, those of the others."""
    _require_stop()
    return report.open_calls() or [
        call for _ in report.other_threads() for call in report.open_calls()
    ]


def _running_calls() -> list[Call]:
    """Without the one at whose exit the program has stopped."""
    ended = _session and _session.ended_call
    return [call for call in _open_calls() if not ended or call.address != ended.address]


def _known_calls() -> list[Call]:
    ended = _session and _session.ended_call
    return [ended, *_running_calls()] if ended else _running_calls()


def stages(_: str) -> None:
    """Lists the open stages, innermost first, with the fields that they have marked so far."""
    lines: list[str] = []
    for call in _known_calls():
        lines += [report.call_line(call), *(f"    {field}" for field in call.fields)]
    _print(lines or ["no stage is open"])


def _find_field(calls: list[Call], expression: str) -> tuple[Call, Field]:
    name = fields.split(expression)[0]
    for call in calls:
        if field := call.field(name):
            return call, field
    names = ", ".join(dict.fromkeys(field.name for call in calls for field in call.fields))
    raise gdb.GdbError(
        f"no open stage has marked '{name}'; so far there are: {names or 'none'}. "
        f"`stagescope until {name}` runs to its mark"
    )


def print_field(argument: str) -> None:
    """Prints a field's summary, as in `stagescope print u`, or a slice, as in `u[2,0:4,:]`."""
    call, field = _find_field(_known_calls(), argument)
    gdb.write(fields.show(session().request.command, call, field, argument.strip()))


def _recorder() -> Recorder:
    _require_stop()
    recorder = Recorder.find()
    if recorder is None:
        raise gdb.GdbError("the program has not loaded the recorder yet")
    return recorder


def watch(argument: str) -> None:
    """Stops at each write to a cell, as in `stagescope watch u[2,0]`, until its call ends."""
    call, field = _find_field(_open_calls(), argument)
    session().start_watch(Watch(argument.strip(), call, field), "the command")
    _recorder().follow(call)


def next_stage(_: str) -> None:
    """Runs to the entry of the next call."""
    _recorder().follow_next(True)
    _resume("continue")
    if gdb.selected_inferior().threads():
        _recorder().follow_next(False)
    session().transcript.print()


def _run_within_call(field: str | None) -> None:
    current, calls = session(), _running_calls()
    if not calls:
        raise gdb.GdbError("no stage is open; `stagescope next` runs to the next one")
    _recorder().follow(calls[0])
    current.until = (calls[0].address, field)
    _resume("continue")
    session().transcript.print()


def finish(_: str) -> None:
    """Runs to the exit of the innermost call."""
    _run_within_call(None)


def until(argument: str) -> None:
    """Runs until the innermost call has marked a field, as in `stagescope until u`, or ends."""
    _run_within_call(fields.split(argument)[0])


def _define(name: str, work: Callable[[str], None]) -> None:
    def invoke(_: Any, argument: str, _from_tty: bool) -> None:
        try:
            work(argument)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None

    command = type("Command", (gdb.Command,), {"__doc__": work.__doc__, "invoke": invoke})
    command(f"stagescope {name}", gdb.COMMAND_USER)


def register() -> None:
    prefix = type("Prefix", (gdb.Command,), {"__doc__": "Stages, fields and Python frames."})
    prefix("stagescope", gdb.COMMAND_USER, gdb.COMPLETE_NONE, True)
    for work in (setup, run, core, backtrace, stages, watch, finish, until):
        _define(work.__name__, work)
    _define("print", print_field)
    _define("next", next_stage)
    _define("quit", quit_with_status)
    frame_filter.register()
