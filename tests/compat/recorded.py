"""The program of the stored traces. It uses every element type and every option of a field."""

import contextlib

import ml_dtypes
import numpy as np

import stagescope as ss

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
FIELDS = {np.dtype(t).name: np.arange(6).astype(t) for t in [*TYPES, ml_dtypes.bfloat16]} | {
    "chunks": np.asfortranarray(np.arange(40000.0).reshape(200, 200) % 7),
    "special": np.array([1, np.nan, np.inf, -np.inf]),
    "empty": np.zeros((0, 2)),
}
DECLARED = {"halo": [(1, 0), 0], "fill": 3, "lower_bounds": [0, -1], "axes": ["y", "x"]}
PLACED = {"global_shape": (10,), "global_start": (2,), "blocked": (1, 5, 0)}
META = {"step": -3, "dt": 0.1, "scheme": "é", "last": True}

if __name__ == "__main__":
    with ss.stage("outer", **META):
        with ss.stage("fields") as s:
            s.declare("upload", bytes=300, operations=7)
            s.state(size=3)
            s.input("declared", np.arange(6.0).reshape(2, 3), **DECLARED)
            s.input("placed", np.arange(6.0).reshape(2, 3), **PLACED)
            for name, array in FIELDS.items():
                s.output(name, array)
        ss.add_time("added", 5e-9)
        with contextlib.suppress(ValueError), ss.stage("failed"):
            raise ValueError
