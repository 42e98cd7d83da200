"""Each label's precision against its recall, as points for the page to draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from textnn.evaluation.label_curves import label_curves
from textnn.evaluation.scores import Judged
from textnn.support.progress import FEWEST_TO_JUDGE

_MOST_POINTS = 100


def curves(judged: Judged) -> Iterator[dict[str, Any]]:
    """Yield a curve for each label whose probabilities were kept, and that has enough rows."""
    if not judged.probabilities:
        return
    names, per_label = judged.examples.task.names(judged.examples.labels), judged.per_label()
    columns = judged.probabilities.columns.tolist()
    for column, curve in zip(columns, label_curves(judged, columns), strict=True):
        if len(curve.own) >= FEWEST_TO_JUDGE and (count := len(curve.thresholds)):
            places = np.unique(np.linspace(0, count - 1, _MOST_POINTS).round().astype(int))
            points = curve.figures(curve.thresholds[places]).T.tolist()
            yield {"label": names[column], "points": points, **per_label[names[column]]}
