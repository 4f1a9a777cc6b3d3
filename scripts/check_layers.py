"""Fails if a source file includes a header of a layer that it may not depend on."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Each layer of src/ may include itself, those listed for it, and what those may include.
BELOW = {
    "base": [],
    "kernels": ["base"],
    "trace": ["kernels"],
    "device": ["trace"],
    "plugin": [],
    "record": ["device", "plugin"],
    "tools": ["record"],
    "serialbox": ["trace"],
    "formats": ["serialbox"],
    "ledger": ["trace"],
    "compare": ["trace"],
    "lineage": ["trace"],
    "match": ["compare", "ledger"],
    "verdict": ["compare"],
    "locate": ["trace"],
    "diff": ["locate", "match", "lineage", "verdict"],
    "models": ["diff", "record"],
    "nonfinite": ["match", "lineage"],
    "profile": ["ledger"],
    "report": ["diff", "nonfinite", "profile"],
    "live": ["report", "record"],
    "http": ["base"],
    "server": ["report", "formats", "http"],
    "hdf": ["formats"],
    "mpi": [],
    "guard": [],
    "cli": ["server", "device", "mpi", "guard"],
}
# The recorder lives in other people's processes, and so does everything under it.
GUEST_MAY_NOT_INCLUDE = re.compile(r"<(fmt/|nlohmann/|CLI/|toml|iostream|mpi|hdf5|cuda|CL/)")


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, BELOW[layer]))


def violations(root: Path) -> list[str]:
    found = []
    for path in sorted([*root.glob("src/**/*.[ch]pp"), *root.glob("include/**/*.h*")]):
        layer = path.relative_to(root).parts[1]
        is_public = path.is_relative_to(root / "include")
        if not is_public and layer not in BELOW:
            found.append(f"{path}: add the layer '{layer}' to scripts/check_layers.py")
            continue
        allowed = set() if is_public else reachable(layer)
        # Two headers are compiled into programs that use CUDA or OpenCL themselves.
        is_guest = (is_public and path.stem not in ("cuda", "opencl")) or layer in reachable(
            "tools"
        )
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not line.startswith("#include"):
                continue
            own = re.match(r'#include "([^/"]*)', line)
            # Nor may one sub-folder of a layer include another, but for that which uses them all.
            inner = re.match(rf'#include "{layer}/([^/"]*)/', line)
            is_sideways = inner and path.parent.name not in (layer, inner[1], "wrapped")
            is_heavy = is_guest and GUEST_MAY_NOT_INCLUDE.search(line)
            if (own and own[1] not in allowed) or is_sideways or is_heavy:
                found.append(f"{path}:{number}: '{layer}' may not have {line}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or None)
