"""Stratified splits that keep duplicate texts on one side."""

import numpy as np

from textnn.data.examples import Examples

MIN_HELD_ROWS = 12


def places(examples: Examples, seed: int) -> np.ndarray:
    """Give each row a random place from 0 to 1, evenly spread within its class.

    Duplicates share a place. A class's only text gets 1, so that it is never held out.
    """
    random = np.random.default_rng(seed)
    _, firsts, groups = np.unique(examples.fingerprints, return_index=True, return_inverse=True)
    classes = examples.first_classes()[firsts] + 1
    order = np.lexsort((random.random(len(classes)), classes))
    sizes = np.bincount(classes)
    ranks = np.empty(len(classes))
    ranks[order] = np.arange(len(classes)) - (np.cumsum(sizes) - sizes)[classes[order]]
    spread = (ranks + random.random(len(sizes))[classes]) / sizes[classes]
    return np.where(sizes[classes] > 1, spread, 1.0)[groups]


def held_out(examples: Examples, share: float, seed: int, turn: int = 0) -> np.ndarray:
    """Mark the rows to validate on, other ones each turn: none, if too few to tell anything."""
    _, groups, copies = np.unique(examples.fingerprints, return_inverse=True, return_counts=True)
    # A text repeated very often would swamp the score, and be missed in training.
    held = (
        (places(examples, seed) // max(share, 1e-12) == turn)
        & (share > 0)
        & (copies[groups] <= 2 + share * len(examples) / 50)
    )
    return held & (MIN_HELD_ROWS <= held.sum() <= 0.75 * len(held))
