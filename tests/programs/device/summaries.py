"""Records each of many arrays, on a CUDA device and on the host."""

import ctypes

import numpy as np
from ml_dtypes import bfloat16

import stagescope as ss

driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
random = np.random.default_rng(0)


class OnDevice:
    """A copy of `whole`, seen as `view` sees that."""

    def __init__(self, whole, view):
        memory, size = ctypes.c_void_p(), ctypes.c_size_t(whole.nbytes)
        assert driver.cuMemAlloc_v2(ctypes.byref(memory), size) == 0
        assert driver.cuMemcpyHtoDAsync_v2(memory, whole.ctypes, size, None) == 0
        self.dtype = view.dtype
        self.__cuda_array_interface__ = {
            "version": 3,
            "typestr": view.dtype.str,
            "shape": view.shape,
            "strides": view.strides,
            "data": (memory.value + view.ctypes.data - whole.ctypes.data, False),
            "stream": 1,
        }


def record(name, whole, view=lambda cells: cells, **options):
    with ss.stage(name) as stage:
        stage.output("device", OnDevice(whole, view(whole)), **options)
        stage.output("host", view(whole), **options)


def numbers(dtype, count):
    if np.dtype(dtype).kind in "iu":
        return random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    parts = random.standard_normal((2, count)) * 100
    if dtype is np.bool_:
        return parts[0] > 0
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def scattered(cells, values):
    cells = cells.copy()
    cells[random.choice(cells.size, 5 * len(values), replace=False)] = values * 5
    return cells


VIEWS = {
    "odd_start": lambda x: x[1:],
    "reversed": lambda x: x[::-1],
    "every_third": lambda x: x[::3],
    "column_major": lambda x: x.reshape(-1, 600).T,
    "permuted": lambda x: x.reshape(-1, 20, 30).transpose(1, 0, 2),
    "interior": lambda x: x.reshape(-1, 600)[1:-1, 2:-2],
}
INEXACT = [np.float16, bfloat16, np.float32, np.float64, np.complex64, np.complex128]
EXACT = [np.bool_, *(np.dtype(f"{kind}{size}").type for kind in "iu" for size in (1, 2, 4, 8))]

for dtype in EXACT + INEXACT:
    name, cells = np.dtype(dtype).name, numbers(dtype, 600_000)
    record(f"{name}_plain", cells)
    record(f"{name}_whole_chunks", cells[: 2**19])
    record(f"{name}_zeros", np.zeros_like(cells))
    record(f"{name}_fill", scattered(cells, [1]), fill=1)
    record(f"{name}_only_fill", np.ones_like(cells), fill=1)
    if dtype in INEXACT:
        record(f"{name}_negative", -np.abs(cells).astype(dtype))
        record(f"{name}_zero_fill", scattered(np.abs(cells).astype(dtype), [0.0, -0.0]), fill=0)
        record(f"{name}_only_nan", np.full_like(cells, np.nan))
        cells = scattered(cells, [np.nan, -np.nan, np.inf, -np.inf, 1e-40, -0.0])
        if np.dtype(dtype).kind == "c":
            mixed = [complex(1, np.nan), complex(np.inf, -np.inf), complex(1, -np.inf)]
            cells = scattered(cells, mixed)
        record(f"{name}_special", cells)
        record(f"{name}_nan_fill", cells, fill=np.nan)
    for view_name, view in VIEWS.items():
        record(f"{name}_{view_name}", cells, view)
    record(f"{name}_halo", cells.reshape(-1, 600), halo=2)

large = scattered(numbers(np.float32, 40_000_003), [np.nan, np.inf])
record("large", large)
record("large_in_pieces", large, lambda x: x[::-2])
