"""A clock that the recorder reads in place of the real one, and that only a test moves."""

import ctypes

import stagescope as ss

MS = 1_000_000


class Clock:
    def __init__(self):
        self.now = 10**12
        self.cost_of_reading = 0
        self._recorder = ctypes.CDLL("libstagescope.so.1")
        self._callback = ctypes.CFUNCTYPE(ctypes.c_uint64)(self._read)
        self._recorder.stagescope_inject_clock_(self._callback)

    def _read(self):
        self.now += self.cost_of_reading
        return self.now

    def remove(self):
        self._recorder.stagescope_inject_clock_(None)

    def tick(self, ms):
        self.now += round(ms * MS)

    def stage(self, name, ms, *kind, **work):
        with ss.stage(name) as s:
            s.declare(*kind, **work)
            self.tick(ms)
