"""Fourth-order horizontal diffusion with a flux limiter: the reference, in numpy."""

import numpy as np
from numpy.typing import NDArray

import stagescope as ss

Field = NDArray[np.float64]

NX, NY, NZ = 64, 48, 8  # The interior; phi has two more cells on each horizontal side.
STEPS = 10
COEFFICIENT = 0.02
PHI_HALO = (2, 2, 0)


def initial_state() -> Field:
    i, j, k = np.indices((NX + 4, NY + 4, NZ))
    waves = np.sin(0.31 * i + 0.2 * k) * np.cos(0.23 * j + 0.1)
    ripples = 0.1 * np.sin(1.7 * i + 0.3) * np.sin(2.1 * j + 0.7 * k + 0.5)
    state: Field = waves + ripples
    return state


def laplacian(phi: Field) -> Field:
    with ss.stage("laplacian") as s:
        s.input("phi", phi, halo=PHI_HALO)
        neighbours = phi[2:, 1:-1] + phi[:-2, 1:-1] + phi[1:-1, 2:] + phi[1:-1, :-2]
        lap: Field = 4 * phi[1:-1, 1:-1] - neighbours
        s.output("lap", lap)
    return lap


def limited(flux: Field, gradient: Field) -> Field:
    """A flux up the gradient would create new extremes."""
    return np.where(flux * gradient > 0, 0.0, flux)


def fluxes(phi: Field, lap: Field) -> tuple[Field, Field]:
    with ss.stage("flux") as s:
        s.input("phi", phi, halo=PHI_HALO)
        s.input("lap", lap)
        flx = limited(np.diff(lap[:, 1:-1], axis=0), np.diff(phi[1:-1, 2:-2], axis=0))
        fly = limited(np.diff(lap[1:-1, :], axis=1), np.diff(phi[2:-2, 1:-1], axis=1))
        s.output("flx", flx)
        s.output("fly", fly)
    return flx, fly


def update(phi: Field, flx: Field, fly: Field) -> None:
    with ss.stage("update") as s:
        s.input("flx", flx)
        s.input("fly", fly)
        s.inout("phi", phi, halo=PHI_HALO)
        phi[2:-2, 2:-2] -= COEFFICIENT * (np.diff(flx, axis=0) + np.diff(fly, axis=1))


def main() -> None:
    with ss.stage("initialize") as s:
        phi = initial_state()
        s.output("phi", phi, halo=PHI_HALO)
    for step in range(STEPS):
        with ss.stage("diffusion", step=step):
            update(phi, *fluxes(phi, laplacian(phi)))
    print(f"reference: mean square {np.mean(phi**2):.9f} after {STEPS} steps")


if __name__ == "__main__":
    main()
