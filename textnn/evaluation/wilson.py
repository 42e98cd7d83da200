"""Wilson's 95% interval of a share. SciPy's takes only whole rows, and is slow to import."""

import numpy as np

Z = 1.96  # standard errors in a 95% interval


def wilson(share: float, rows: float) -> tuple[float, float]:
    """Return how far the interval reaches below and above a share of so many rows."""
    centre, stretch = share + Z**2 / (2 * rows), 1 + Z**2 / rows
    half = Z * np.sqrt(share * (1 - share) / rows + (Z / (2 * rows)) ** 2)
    return share - (centre - half) / stretch, (centre + half) / stretch - share
