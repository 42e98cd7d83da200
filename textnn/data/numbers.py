"""Stops a regression whose targets hold a typo or a code for "unknown"."""

import numpy as np

from textnn.data.examples import Examples
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_MOST_WILD = 0.05  # of the rows
# An outlier is this many times as far from the median as the next row. Even heavy-tailed values,
# such as prices, seldom jump so far.
_GAP = 30


def refuse_wild_numbers(examples: Examples) -> None:
    """Refuse outliers that lie beyond a wide gap and would make up most of the squared error."""
    numbers = examples.targets[:, 0]
    distances = np.abs(numbers - np.median(numbers))
    order = np.argsort(-distances, kind="stable")
    farthest = distances[order[: 2 + int(_MOST_WILD * len(order))]]
    (gaps,) = ((farthest[:-1] > _GAP * farthest[1:]) & (farthest[1:] > 0)).nonzero()
    if not len(gaps):
        return
    wild, usual = np.split(order, [gaps[-1] + 1])
    if np.square(distances[wild]).sum() > np.square(distances[usual]).sum():
        more = f", and so are {len(wild) - 1:,} more" if len(wild) > 1 else ""
        raise TextnnError(
            f"{examples.place(wild[0])}: the target {numbers[wild[0]]:.12g} is far from the "
            f"others, which run from {numbers[usual].min():.12g} to "
            f"{numbers[usual].max():.12g}{more}. Correct or remove it; if it is right, give "
            f"{Option('labels_as_written', True)}"
        )
