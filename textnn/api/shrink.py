from typing import Any

from textnn.api.inputs import pair
from textnn.errors import TextnnError
from textnn.keywords import for_python
from textnn.model import shrinking
from textnn.model.model import Model, dumps
from textnn.options import parse_size
from textnn.progress import Progress, counted


@for_python
def shrink(
    model: Model, size: int | str, *, valid: Any = None, verbose: bool = False, **options: Any
) -> Model:
    """Return a model whose file takes at most `size`: bytes, or a text such as "1MB".

    `valid`, a pair (texts, labels) or a Path, measures its scores and thresholds afresh.
    """
    size = parse_size(size) if isinstance(size, str) else int(size)
    progress = Progress(quiet=not verbose)
    if valid is None:
        small = shrinking.shrink(model, size)
    else:
        small = _measured(model, size, valid, options, progress)
    if model.second and not small.second:
        progress.say("Dropped the encoder, which does not fit: the fast model answers every text")
    return small


def _measured(
    model: Model, size: int, valid: Any, options: dict[str, Any], progress: Progress
) -> Model:
    from textnn.api.evaluate import scored_examples  # scikit-learn is slow to import
    from textnn.evaluation.record import with_validation
    from textnn.evaluation.scores import judge

    rows = scored_examples(model, *pair(valid), options, progress)
    seen = model.has_seen(rows.fingerprints)
    if seen.all():
        raise TextnnError("every text of --valid is in the training data: give it other rows")
    if seen.any():
        count = counted(int(seen.sum()), "row")
        progress.say(f"Left out {count} of --valid with a text that is in the training data")
    rows, reserved = rows[~seen], 0
    while True:  # the measurements take room too
        small = shrinking.shrink(model, size, reserved)
        small = with_validation(small, judge(small, rows))
        if (excess := len(dumps(small)) - size) <= 0:
            return small
        reserved += excess + 256
