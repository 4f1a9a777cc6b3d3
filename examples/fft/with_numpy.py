"""The convolution of convolve.cpp with numpy's FFT, which computes each stage in double."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import stagescope as ss

SHAPE = (16, 32, 64)
Volume = NDArray[np.complex64]


def transform(name: str, function: Any, volume: Volume) -> None:
    with ss.stage(name) as stage:
        stage.inout("volume", volume)
        volume[...] = function(volume.astype(np.complex128), axis="zyx".index(name[-1]))


def main() -> None:
    i = np.arange(np.prod(SHAPE)).reshape(SHAPE)
    volume = ((i**2 % 257 - 128 + 1j * (i**3 % 251 - 125)) / 128).astype(np.complex64)
    taps = np.zeros(SHAPE)
    taps[0, 0, 0], taps[0, 0, 1], taps[0, 1, 0], taps[1, 0, 0] = 0.5625, 0.25, 0.125, 0.0625
    response = np.fft.fftn(taps).astype(np.complex64)

    for axis in "xyz":
        transform(f"forward_{axis}", np.fft.fft, volume)
    with ss.stage("multiply") as stage:
        stage.input("response", response)
        stage.inout("volume", volume)
        volume *= response
    for axis in "zyx":
        transform(f"inverse_{axis}", np.fft.ifft, volume)
    print(f"the last cell is {volume[-1, -1, -1].real:.4f}{volume[-1, -1, -1].imag:+.4f}i")


if __name__ == "__main__":
    main()
