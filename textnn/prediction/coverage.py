"""How many texts `predict` left blank or answered, beside what validation led it to expect."""

from collections.abc import Iterator, Mapping

from textnn.model.model import Model
from textnn.support.mentions import Command
from textnn.support.options import Rule
from textnn.support.progress import FEWEST_TO_JUDGE, counted

UNPROMISED = "unpromised:"  # starts the key of a column's count, and alone is that of their total
_CLEAR = 3  # standard errors
_MODELS_DIFFER = 0.02  # allows for the final model answering less than the validated ones


def coverage_notes(model: Model, rule: Rule, counts: Mapping[str, int]) -> Iterator[str]:
    if counts["blank"]:
        yield f"{counted(counts['blank'], 'record')} had no text, and got no answer"
    yield from _unpromised(rule, counts)
    precision = None if rule.only else rule.precision
    if precision is None or not (texts := counts["records"] - counts["blank"]):
        return
    shown = f" ({counts['answered'] / texts:.1%})" if texts >= FEWEST_TO_JUDGE else ""
    yield (
        f"Answered {counts['answered']:,} of {counted(texts, 'text')}{shown} "
        f"at {precision * 100:g}% precision"
    )
    if not (model.reference and model.promises) or model.promises.unanswered(precision):
        return
    if not (texts := texts - counts.get(UNPROMISED, 0)):
        return
    share, expected = counts["answered"] / texts, model.reference.answered_at(precision)
    variance = expected * (1 - expected) * (1 / texts + 1 / model.reference.rows)
    if share < expected - _CLEAR * variance**0.5 - _MODELS_DIFFER - 1 / texts:
        yield (
            f"That is clearly under the {expected:.0%} that validation led it to expect. These "
            f"texts differ from the training data, so the precision may not hold: "
            f"see {Command('survey')}"
        )


def _unpromised(rule: Rule, counts: Mapping[str, int]) -> Iterator[str]:
    effect = "are kept, to be safe" if rule.recall is not None else "get no answer"
    for key, records in counts.items():
        if key.startswith(UNPROMISED) and (column := key.removeprefix(UNPROMISED)):
            yield (
                f"{counted(records, 'record')} had an unseen or blank category in {column!r}. "
                f"Validation cannot back the promise for those, so they {effect}"
            )
