from collections.abc import Mapping
from dataclasses import replace
from time import monotonic
from typing import Any

from textnn.api.inputs import labelled_batches, pair
from textnn.api.learning import knowledge, named_encoder, parsed, training_examples
from textnn.data.checks import checked_for_scoring
from textnn.data.examples import Examples
from textnn.data.gathering import gather
from textnn.declare import as_flags, sorted_out
from textnn.errors import TextnnError
from textnn.evaluation.gates import Gates
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.keywords import for_python
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import Progress, counted
from textnn.training import procedure
from textnn.training.folds import near_copies, worth_scoring


@for_python
def train(
    texts: Any,
    labels: Any = None,
    *,
    vectors: Any = None,
    valid: Any = None,
    refit: bool = False,
    groups: Any = None,
    weights: Any = None,
    least_sure: Any = None,
    tune: float | None = None,
    fail_under: Mapping[str, float] | None = None,
    fail_over: Mapping[str, float] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Model:
    """Train a model on texts and their labels, or on a Path to a labelled file.

    `vectors` is a path or gensim's KeyedVectors, and `valid` a pair (texts, labels) or a Path.
    `groups`, `weights` and `least_sure` (the marks of `textnn.least_sure`'s records) have an item
    for each text. The options are the flags of `textnn train`, with underscores.
    """
    deadline, progress = monotonic() + (tune or 0), Progress(quiet=not verbose)
    settings, reading, labelling = sorted_out(options, TrainOptions, ReadOptions, LabelOptions)
    if tune is not None and not tune > 0:
        raise TextnnError(f"--tune takes seconds, above 0, not {tune!r}")
    if refit and valid is None:
        raise TextnnError("--refit learns from the rows of --valid: give some")
    by_row = {"weights": weights, "groups": groups, "least_sure": least_sure}
    labels, given = parsed(texts, labels), None
    with Reader(reading, progress.say) as reader:
        examples = training_examples(
            texts, labels, settings.task, reader, labelling, progress, **by_row
        )
        if valid is not None:
            given = _given(valid, refit, examples, reader, labelling, progress)
    gates = Gates(fail_under or {}, fail_over or {})
    gates.check_names(examples.task)
    named = f", {counted(len(examples.labels), 'label')}" if examples.labels else ""
    progress.say(f"{counted(len(examples), 'row')}{named}, {examples.task.name}")
    encoder = named_encoder(settings, vectors, progress)
    with knowledge(vectors, encoder, examples, settings, progress) as (vectors, encodings, teacher):
        if tune:
            from textnn.training.tuning import search  # Optuna is slow to import

            scored = given.scored if given else None
            changes = search(examples, settings, vectors, scored, deadline, progress)
            progress.say(f"Options: {as_flags(changes) or 'the defaults'}")
            settings = replace(settings, **changes)
        model = procedure.train(examples, settings, vectors, given, progress, encodings)
    if model.about.validation:
        gates.enforce(model.about.validation.scores, ", so the new model is not kept")
    elif gates:
        raise TextnnError("a gate needs a validation score: add rows, or give --valid")
    matrix_columns = labels and labels.matrix_columns
    about = replace(model.about, labelling=labelling, matrix_columns=matrix_columns)
    return replace(model, about=replace(about, encoder=teacher or about.encoder))


def _given(
    valid: Any,
    refit: bool,
    training: Examples,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
) -> procedure.Given:
    """Read the user's validation rows, and score those that are neither trained on nor hard."""
    texts, labels = pair(valid)
    weighted = labelling.weight_column if refit else None
    labelling = replace(labelling, weight_column=weighted, group_column=None)
    trained = training.text_columns, training.label_columns
    batches = labelled_batches(texts, labels, reader, labelling, progress, trained)
    rows = gather(batches, training.task.name, progress=progress)
    rows = checked_for_scoring(rows, training.labels, labelling)
    scored = worth_scoring(rows, near_copies(training.texts, rows.texts), progress)
    if not refit:
        return procedure.Given(scored)
    if len({isinstance(label, str) for label in rows.labels}) > 1:
        raise TextnnError("the labels of --valid mix with the others' as strings and numbers")
    usual = 1 if weighted else training.weights.mean()
    return procedure.Given(scored, replace(rows, weights=rows.weights * usual))
