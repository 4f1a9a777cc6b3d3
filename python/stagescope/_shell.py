"""The console of `stagescope shell`, which leaves the two arrays in a scratch directory."""

import code
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

import stagescope as ss
from stagescope._arrays import from_bytes


def main(reference: str, run: str, request_text: str) -> None:
    request = json.loads(request_text)
    names: dict[str, Any] = {"np": np, "ss": ss}
    try:
        for side in ("reference", "run"):
            array = request[side]
            names[side] = from_bytes(
                np.fromfile(array["file"], np.uint8), array["type"], array["shape"], "C"
            )
    finally:
        shutil.rmtree(Path(request["run"]["file"]).parent)
    names["reference_trace"], names["run_trace"] = ss.open(reference), ss.open(run)
    names["call"] = names["run_trace"].calls[request["call"]]
    banner = (
        f"\n`reference` and `run` are the arrays of {request['title']}.\n"
        "There are also `call`, `reference_trace`, `run_trace`, `np` and `ss`."
    )
    try:
        from IPython import start_ipython
    except ImportError:
        code.interact(banner, local=names, exitmsg="")
    else:
        print(banner)
        start_ipython(argv=["--no-banner"], user_ns=names)


if __name__ == "__main__":
    main(*sys.argv[1:])
