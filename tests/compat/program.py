"""Scales an array twice."""

import numpy as np

import stagescope as ss

u = np.arange(1.0, 7.0).reshape(2, 3)
for step in range(2):
    with ss.stage("step", step=step) as outer, ss.stage("scale", parent=outer) as s:
        s.declare("compute", bytes=48, operations=6)
        s.state(language="Python")
        s.input("factor", 0.5)
        s.inout("u", u)
        u *= 0.5
        s.output("v", -u, halo=[0, 1], axes=["y", "x"])
