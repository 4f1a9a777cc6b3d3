"""What `wrap` costs in the compiler and in the program, beside a plain build."""

from pathlib import Path

from harness import BUILD, COMMAND, OURS, on_cpu, race, remove, report

ROOT = BUILD.parent.parent
# Each source, its compiler, and what makes its run long enough to time.
PROGRAMS = [
    (
        "examples/unmarked/reference.f90",
        "gfortran",
        {"ncol = 16": "ncol = 512", "n = 1, 5": "n = 1, 500"},
    ),
    ("tests/programs/showers.c", "gcc", {"kColumns = 16": "kColumns = 512", "n < 5": "n < 500"}),
]


def costs(scratch: Path) -> None:
    plain, wrapped, trace = scratch / "plain", scratch / "wrapped", scratch / "trace"
    for path, compiler, changes in PROGRAMS:
        name, text = Path(path).name, (ROOT / path).read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        (scratch / name).write_text(text)
        modules = [f"-J{scratch}"] if compiler == "gfortran" else []
        words = [compiler, "-O2", "-g", *modules, scratch / name, "-lm", "-o"]
        builds = {
            OURS: on_cpu(COMMAND, "wrap", "--", *words, wrapped),
            "plain": on_cpu(*words, plain),
        }
        report(f"Compiling {name}", race(builds, 7), {"plain": 0.5})
        runs = {OURS: on_cpu(wrapped), "plain": on_cpu(plain)}
        report(f"Running {name}, with recording off", race(runs, 21), {"plain": 0.98})
        levels = {
            level: on_cpu(COMMAND, "run", "-o", trace, "--level", level, "--", wrapped)
            for level in ("time", "summary")
        }
        seconds = race({"plain": on_cpu(plain), **levels}, 3, lambda: remove(trace))
        for level in levels:
            print(f"  at level {level:<26}{seconds[level] / seconds['plain']:9.2f}x as long")
