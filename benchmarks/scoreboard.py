"""Replays runs that were recorded from real programs, and scores the blame that `diff` gives.

Each folder of the data directory is one program: an .npz for each run, with keys
SEQUENCE/STEP/STAGE/{in,out}/FIELD, and a truth.json that says which runs are harmless builds and
where each planted bug first changes an array.
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import stagescope as ss

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "ports"


def replay(archive: Path, trace: Path) -> Path:
    with np.load(archive) as arrays, ss.record(trace):
        for (sequence, step, stage), keys in itertools.groupby(arrays, lambda k: k.split("/")[:3]):
            with ss.stage(stage, sequence=int(sequence), step=int(step)) as s:
                for key in keys:
                    side, field = key.split("/")[3:]
                    (s.input if side == "in" else s.output)(field, arrays[key])
    return trace


def grade(truth: dict[str, Any], result: ss.Diff) -> str:
    alarmed = result.verdict in ("suspect", "wrong")
    if truth["kind"] == "benign":
        return "false alarm" if alarmed else "passed" if result else "not judged"
    if not alarmed or result.first is None or result.first.meta is None:
        return "missed" if result else "not judged"
    return "exact" if result.first.meta["sequence"] == truth["seq"] else "blamed elsewhere"


def score(data: Path, verbose: bool = False) -> dict[tuple[str, str], Counter[str]]:
    """For each method and kind of run, how many got each grade."""
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for program in sorted(path.parent for path in data.glob("*/truth.json")):
        truths = json.loads((program / "truth.json").read_text())
        with tempfile.TemporaryDirectory() as scratch:
            traces = {name: replay(program / f"{name}.npz", Path(scratch, name)) for name in truths}
            # The runs that were nudged after every stage, as `run --jitter` does it.
            twins = [traces[name] for name, truth in truths.items() if truth.get("mode") == "stage"]
            methods = {"two traces": [], "one noise run": twins[:1], "three noise runs": twins}
            for name, truth in truths.items():
                if truth["kind"] not in ("bug", "benign"):
                    continue
                grades = []
                for method, noise in methods.items():
                    grades.append(
                        grade(truth, ss.diff(traces["reference"], traces[name], noise=noise))
                    )
                    totals[method, truth["kind"]][grades[-1]] += 1
                if verbose:
                    print(f"{program.name:<22}{name:<18}" + "".join(f"{g:<18}" for g in grades))
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DEFAULT_DATA)
    data = parser.parse_args().data
    if not any(data.glob("*/truth.json")):
        parser.error(f"{data} holds no recorded programs")
    for (method, kind), grades in score(data, verbose=True).items():
        print(f"{method}, {grades.total()} {kind} runs: {dict(grades.most_common())}")


if __name__ == "__main__":
    main()
