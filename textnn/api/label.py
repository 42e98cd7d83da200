"""Sets up a labelling session from files. The `label` command adds the terminal interface."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from textnn.api.inputs import Files, text_batches
from textnn.api.train import train
from textnn.data.cells import label_value
from textnn.data.corpus import LIMITS, Corpus
from textnn.data.descriptions import class_descriptions
from textnn.data.gathering import gather
from textnn.encoder.cache import EncodingCache
from textnn.files.paths import is_url
from textnn.files.reading import Batch, LabelOptions, Reader, ReadOptions
from textnn.files.reading.options import Leeway
from textnn.labelling.advisers import Labelled
from textnn.labelling.answers import LABEL, AnswerTable
from textnn.labelling.existing import ExistingLabels
from textnn.labelling.session import Session
from textnn.model.model import Model
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import SessionOptions
from textnn.support.progress import Progress
from textnn.tasks import MultiTarget

_ANSWERS = LabelOptions(label_column=(LABEL,))


def session(
    texts: Files, sources: Sequence[str], output: str, progress: Progress, **options: Any
) -> Session:
    settings, reading, labelling = sorted_out(options, SessionOptions, ReadOptions, LabelOptions)
    if is_url(output) or Path(output).suffix.lower() not in (".tsv", ".csv"):
        raise TextnnError(
            f"answers are added a row at a time, so end {Option('output')} in .tsv or .csv, "
            "on this machine"
        )
    with Reader(reading, progress.say) as reader:
        corpus = Corpus.sampled(text_batches(texts, reader, progress), 0, LIMITS, keep_cells=True)
    progress.say(str(corpus))
    if LABEL in map(str.casefold, corpus.text_columns):
        raise TextnnError(f"the answers need the column {LABEL!r}: rename the texts' column")
    existing = ExistingLabels.of(corpus, labelling, may_guess=not sources)
    if existing.column:
        progress.say(f"Offering the classes of {existing.column!r}, whose labels are no answers")
    table = AnswerTable(output, list(dict.fromkeys(chain.from_iterable(existing.cells))))
    # The corpus's reading options do not apply to these files. Only its text columns' names do.
    plain = ReadOptions(html=reading.html, mail=reading.mail)
    with Reader(plain, progress.say) as reader:
        columns, given, earlier = corpus.text_columns, [], []
        is_multilabel = existing.is_multilabel and not settings.task
        if sources:
            named = existing.column and labelling.label_column  # then they may lack that column
            leeway = Leeway(("label_column",) if named else ())
            given = _given(reader.labelled(sources, labelling, columns, leeway=leeway), labelling)
        for batch in reader.labelled([output], _ANSWERS, columns) if table.has_rows else ():
            values = [label_value(cell, _ANSWERS) for cell in batch.column(*batch.schema.labels)]
            rows = zip(batch.texts, values, batch.marks, strict=True)
            earlier += [Labelled(text, own.labels or (), bool(mark)) for text, own, mark in rows]
            is_multilabel |= any(value.is_list for value in values)
    is_multilabel |= (
        any(len(row.labels) > 1 for row in given + earlier) or settings.task == "multilabel"
    )
    if is_multilabel and settings.task == "multiclass":
        raise TextnnError(
            f"some rows have several labels: leave out {Option('task', 'multiclass')}"
        )
    cache = None
    if settings.encoder:
        from textnn.encoder.sources import fetch

        cache = EncodingCache(fetch(settings.encoder, progress))
    # The thorough model is the one that `train --corpus` would give.
    thorough = partial(
        _trained, cache=cache, corpus=corpus.texts.strings(), encoder=settings.encoder
    )
    if given or earlier:
        progress.say("Training a first model")
    return Session(
        corpus, existing, given, earlier, table, _trained, thorough, is_multilabel, settings.seed
    )


def _trained(
    rows: Sequence[Labelled], is_multilabel: bool, cache: EncodingCache | None = None, **more: Any
) -> Model:
    texts, labels, marks = zip(*(row for row in rows if row.labels or is_multilabel), strict=True)
    model = train(
        texts,
        [list(own) if is_multilabel else own[0] for own in labels],
        least_sure=marks,
        task="multilabel" if is_multilabel else "multiclass",
        device="cpu",
        html="no",  # any HTML was stripped on reading
        mail="no",
        labels_as_written=True,
        _cache=cache,
        **more,
    )
    return model.with_cache(cache)


def _given(batches: Iterable[Batch], labelling: LabelOptions) -> list[Labelled]:
    """Class descriptions are marked as hard, so that they are never scored."""
    examples = gather(batches, None, labelling=labelling)
    if isinstance(examples.task, MultiTarget):
        raise TextnnError(
            f"labelling answers one target at a time: give one {Option('label_column')}"
        )
    are_hard = class_descriptions(examples)
    are_hard |= False if examples.never_scored is None else examples.never_scored
    rows = zip(examples.texts.strings(), examples.targets.tolil().rows, are_hard, strict=True)
    return [
        Labelled(text, tuple(examples.labels[at] for at in own), bool(is_hard))
        for text, own, is_hard in rows
        if own
    ]
