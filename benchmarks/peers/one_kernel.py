"""The least that a program built on numba can cost: one call of one cached kernel."""

import numba
import numpy as np


@numba.njit(cache=True)
def total(values: np.ndarray) -> float:
    return values.sum()


if __name__ == "__main__":
    print(total(np.ones(3)))
