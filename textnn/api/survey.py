from collections.abc import Iterable, Iterator
from typing import Any

from textnn.api.inputs import text_batches
from textnn.files.reading import Batch, ReadOptions
from textnn.files.reading.cells import as_text
from textnn.model.model import Model
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.progress import Progress
from textnn.support.threads import cores
from textnn.surveying.estimates import results
from textnn.surveying.survey import Survey
from textnn.surveying.tally import SurveyCounts
from textnn.text.strings import as_list, is_missing


@for_python
def survey(
    model: Model,
    texts: Any,
    *,
    by: Any = None,
    threads: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Survey:
    """Estimate each label's share of unlabelled texts, and the share that is unfamiliar.

    `by` names a column of a file or of records, or holds a value for each text. A Path reads a
    file, with the input flags of `textnn survey`.
    """
    if not isinstance(model, Model):
        raise TextnnError("give a model, not its path: textnn.load opens one")
    (reading,), progress = sorted_out(options, ReadOptions), Progress(quiet=not verbose)
    column = by if isinstance(by, str) else None
    with model.reader(reading, progress.say) as reader:
        batches = text_batches(texts, reader, progress, model.about.text_columns, by=column)
        if by is not None:
            batches = (
                _with_groups(batches, as_list(by, "by"))
                if column is None
                else map(_grouped, batches)
            )
        tally = SurveyCounts(model, batches, threads or cores())
    return Survey(results(model, tally, by is not None), list(tally.sources), column or "group")


def _grouped(batch: Batch) -> Batch:
    if batch.groups is None:
        raise TextnnError(f"{batch.source} has no columns for {Option('by')}: give a table")
    return batch


def _with_groups(batches: Iterable[Batch], values: list[Any]) -> Iterator[Batch]:
    names, done = ["" if is_missing(value) else as_text(value) for value in values], 0
    for batch in batches:
        if len(groups := names[done : (done := done + len(batch.texts))]) == len(batch.texts):
            yield batch.given("group", groups)
    if done != len(names):
        raise TextnnError(
            f"the lengths are inconsistent: {done:,} texts and {len(names):,} in {Option('by')}"
        )
