"""Times each job beside its peer and its limit, as the median of interleaved repeats.

Arguments pick some of the benchmarks, by the start of their names.
"""

import sys
import tempfile
from pathlib import Path

import checks
import comparing
import growth
import recording
import stages
import wrapping
from harness import BUILD, COMMAND

BENCHMARKS = [
    *(recording.large_fields, recording.stencil, recording.summaries),
    *(recording.serialbox_interface, recording.demo),
    *(stages.small_calls, stages.python_stages, stages.native_stages),
    *(stages.start_up, stages.nan_search),
    *(comparing.float64, comparing.other_types, comparing.other_order),
    *(comparing.identical, comparing.in_memory, comparing.npy_files, comparing.files),
    *(checks.check, checks.alterations),
    wrapping.costs,
    *map(growth.in_program, growth.SIZES),
    *(growth.records, growth.memory),
]


def main() -> None:
    named = {f"{each.__module__}.{each.__name__}": each for each in BENCHMARKS}
    chosen = [each for name, each in named.items() if name.startswith(tuple(sys.argv[1:]) or "")]
    if not chosen:
        sys.exit(f"The benchmarks are: {', '.join(named)}")
    if COMMAND.is_symlink():
        print("This is the build tree's command. `make bench` measures the installed one.")
    for benchmark in chosen:
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            benchmark(Path(scratch))


if __name__ == "__main__":
    main()
