"""Python, C++, Python, C++ and a crash. It first writes its own frames to frames.json."""

import ctypes
import json
import sys
import threading
import traceback

core = ctypes.CDLL(sys.argv[1])


def leaf():
    frames = [[f.name, f.lineno] for f in reversed(traceback.extract_stack())]
    frames[0][1] += 4
    with open("frames.json", "w") as file:
        json.dump(frames, file)
    getattr(core, sys.argv[2])(None)


def générateur():
    yield 1
    yield max(
        1,
        leaf(),
    )


class Model:
    def __call__(self):
        return sum(value for value in générateur())


def 外():
    core.call_back(ctypes.CFUNCTYPE(None)(Model()))


if sys.argv[3:] == ["thread"]:
    worker = threading.Thread(target=外)
    worker.start()
    worker.join()
else:
    外()
