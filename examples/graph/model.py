"""Two layers of message passing, in numpy and in a C++ extension with one wrong line.

stagescope check --reference 'python model.py numpy' --port 'python model.py native'
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stagescope as ss

NODES, WIDTH, LAYERS = 12, 4, 2
Array = NDArray[Any]


def with_numpy(source: Array, target: Array, weight: Array, features: Array, result: Array) -> None:
    with ss.stage("gather") as stage:
        stage.input("features", features)
        gathered = features[source]
        stage.output("gathered", gathered)
    with ss.stage("message") as stage:
        stage.input("gathered", gathered)
        messages = weight[:, None] * gathered
        stage.output("messages", messages)
    with ss.stage("reduce") as stage:
        stage.input("messages", messages)
        stage.output("result", result)
        result[...] = 0
        np.add.at(result, target, messages)
        result /= np.maximum(np.bincount(target, minlength=NODES), 1)[:, None]


def with_extension(
    source: Array, target: Array, weight: Array, features: Array, result: Array
) -> None:
    import graph_core

    graph_core.propagate(source, target, weight, features, result)


def main() -> None:
    propagate = with_numpy if sys.argv[1] == "numpy" else with_extension
    # A ring, and one shortcut.
    ring = np.arange(NODES)
    source, target = (
        np.append(*ends).astype(np.uint32) for ends in ((ring, 2), (np.roll(ring, -1), 7))
    )
    random = np.random.default_rng(0)
    weight, features = random.uniform(0.5, 1.5, len(source)), random.normal(size=(NODES, WIDTH))
    for layer in range(LAYERS):
        with ss.stage("layer", layer=layer):
            result = np.empty_like(features)
            propagate(source, target, weight, features, result)
            features = np.tanh(result)
    print(f"{sys.argv[1]}: the features sum to {features.sum():.6f}")


if __name__ == "__main__":
    main()
