"""Makes the probabilities of a hierarchy's levels agree."""

from typing import Annotated

import numpy as np

from textnn.compiled import Longs, Matrix, kernel

_LEAST = 1e-30  # in place of 0, so that levels which flatly disagree still leave some path


@kernel
def reconcile(values: Matrix, levels: Annotated[Longs, 2], labels: Longs) -> None:
    """Give each of `labels` the summed probability of the paths through it, in place.

    `levels` has each path's label on each level, coarsest first. The paths' probabilities are
    scaled to fit one level after another. Ending at the coarsest and at the finest give two
    estimates, whose mean has a lower squared error than either.
    """
    depth, paths = levels.shape
    shares, sums, total = np.empty(paths), np.empty(values.shape[1]), np.empty(values.shape[1])
    for row in values:
        total[:] = 0
        for first, step in (0, 1), (depth - 1, -1):
            shares[:] = 1
            for turn in range(depth):
                level = levels[first + turn * step]
                sums[:] = 1e-300
                for path in range(paths):
                    sums[level[path]] += shares[path]
                for label in range(len(sums)):
                    sums[label] = max(row[label], _LEAST) / sums[label]
                for path in range(paths):
                    shares[path] *= sums[level[path]]
            half = 0.5 / shares.sum()
            for level in levels:
                for path in range(paths):
                    total[level[path]] += half * shares[path]
        for label in labels:
            row[label] = total[label]
