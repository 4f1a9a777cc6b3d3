"""Lists what programs and scripts can rely on, one item on each line."""

import contextlib
import inspect
import os
import subprocess
import tempfile

import numpy as np
from helpers import BUILD, command, commands, strict_json, write_trace

import stagescope as ss


def symbols():
    for library in ("libstagescope.so.1", "libstagescope_archives.so"):
        words = ["nm", "-Dj", "--defined-only", BUILD / "lib" / library]
        for symbol in subprocess.check_output(words, text=True).split():
            if not symbol.startswith(("stagescope_debug_", "stagescope_inject_", "__odr_asan")):
                yield f"symbol {library} {symbol}"


def flags():
    for name in commands():
        yield from (
            f"flag {name} {flag}" for flag in command("_complete", name, "-").stdout.split()
        )


def keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    # The keys of these are the user's names.
    elif isinstance(value, dict) and not path.endswith((".meta", ".inputs", ".resolution")):
        for key, item in value.items():
            yield f"json {path}.{key}"
            yield from keys(f"{path}.{key}", item)


def json_keys():
    for name, u in (("a", [1.0, 2.0]), ("b", [3.0, np.nan])):
        write_trace(name, [("s", {"x": [1.0, 1.0]}, {"u": u}), ("t", {"u": u}, {"v": u})])
    for words in ("diff a b", "nan b", "lineage b t v", "profile b --vs a", "diff a none"):
        yield from keys(words.split()[0], strict_json(command(*words.split(), "--json").stdout))


def parameters(path, function):
    with contextlib.suppress(TypeError, ValueError):
        for position, each in enumerate(inspect.signature(function).parameters.values()):
            place = "keyword" if each.kind == each.KEYWORD_ONLY else position
            yield f"python {path}({each.name}) {place}"


def python_names():
    for name in ss.__all__:
        value = getattr(ss, name)
        yield f"python {name}"
        if not inspect.isclass(value):
            yield from parameters(name, value)
            continue
        members = {*vars(value), *inspect.get_annotations(value)}
        yield from (f"python {name}.{member}" for member in members if not member.startswith("_"))


def surface():
    """It writes to the working directory."""
    return sorted({*symbols(), *flags(), *json_keys(), *python_names()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(*surface(), sep="\n")
