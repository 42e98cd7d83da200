from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from textnn.api.inputs import labelled_batches
from textnn.data.checks import checked_for_scoring
from textnn.data.examples import Examples
from textnn.data.gathering import gather
from textnn.data.renaming import absent, new_names
from textnn.evaluation.evaluation import Evaluation
from textnn.evaluation.results import compared, in_training, results
from textnn.evaluation.scores import Judged, judge
from textnn.files.reading import LabelOptions, ReadOptions
from textnn.model.model import Model
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import WANTED_PRECISION, Rule
from textnn.support.progress import SILENT, Progress, some

# These options describe how labels are written, so a test file inherits them from the model.
_INHERITED = (
    "label_separator",
    "label_case",
    "rename_label",
    "empty_label",
    "labels_as_written",
    "decimal_mark",
)


@for_python
def evaluate(
    model: Model,
    texts: Any,
    labels: Any = None,
    *,
    precision: float = WANTED_PRECISION,
    threshold: float | None = None,
    against: Model | None = None,
    groups: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Evaluation:
    """Score a model on texts and their labels, or on a Path to a labelled file.

    `against` is an older model to compare with. The options are the input flags of
    `textnn evaluate`, with underscores.
    """
    if not (isinstance(model, Model) and isinstance(against, Model | None)):
        raise TextnnError("give models, not their paths: textnn.load opens one")
    model.settled(Rule(threshold=threshold))
    precision = WANTED_PRECISION if precision is None else precision
    Rule(precision=precision)
    if against and against.task.name != model.task.name:
        raise TextnnError(
            f"{Option('against')} needs another {model.task.name} model, "
            f"not a {against.task.name} one"
        )
    progress = Progress(quiet=not verbose)
    examples = scored_examples(model, texts, labels, options, progress, groups)
    labelling = _labelling(model, options)
    if kept := [old for old in labelling.renames() if old not in absent(model.labels, labelling)]:
        progress.say(
            f"The model still answers {some(kept)}, which now counts as a mistake. "
            f"Train it with the same {Option('rename_label')}"
        )
    judged = judge(model, examples)
    found = results(model, judged, precision, threshold)
    if against:
        if _reads_otherwise(against, model, examples) and _can_read_again(texts, examples):
            about = replace(model.about, text_columns=against.about.text_columns)
            reader = replace(against, task=model.task, labels=model.labels, about=about)
            examples = scored_examples(reader, texts, labels, options, SILENT, groups)
        elif against.inputs not in (None, model.inputs) or (
            against.reads_segments > model.reads_segments and examples.text_columns[1:]
        ):
            raise TextnnError("the two models read other columns, so give a file to read twice")
        own = replace(_labelling(against, options), rename_label=labelling.rename_label)
        old = _judged_as_renamed(against, examples, own)
        found["against"] = compared(judged, old) | {"in_training": in_training(against, examples)}
    return Evaluation(model, judged, found)


def scored_examples(
    model: Model,
    texts: Any,
    labels: Any,
    options: dict[str, Any],
    progress: Progress,
    groups: Any = None,
) -> Examples:
    """Read labelled rows as in training, and number their labels as the model does."""
    reading, _ = sorted_out(options, ReadOptions, LabelOptions)
    about, labelling = model.about, _labelling(model, options)
    # Format 1 kept the label column only as the user had named it.
    named = tuple(name for name in about.labelling.label_column if not name.isdecimal())
    trained = about.text_columns, about.label_columns or named
    with model.reader(reading, progress.say) as reader:
        batches = labelled_batches(
            texts, labels, reader, labelling, progress, trained, model.task.name, groups=groups
        )
        examples = gather(
            batches,
            model.task.name,
            reader,
            labelling,
            progress,
            trained_shapes=about.label_shapes,
            keep_empty=True,
        )
    return checked_for_scoring(examples, model.task, model.labels, labelling)


def _judged_as_renamed(model: Model, examples: Examples, labelling: LabelOptions) -> Judged:
    """Judge an older model's answers under their new names. Merged labels share a column."""
    labels, columns = list(model.labels), list[int]()
    for block in model.task.blocks:
        names, start = new_names(model.labels[block], labelling), len(columns)
        homes = {str(name): at for at, name in enumerate(names, start)}
        homes |= {str(x): at for at, x in enumerate(model.labels[block], start) if str(x) in homes}
        columns += [homes[str(name)] for name in names]
        for name in names:
            labels[homes[str(name)]] = name
    judged = judge(model, checked_for_scoring(examples, model.task, labels, labelling))
    return judged.with_answers_moved(columns) if labelling.rename_label else judged


def _labelling(model: Model, options: dict[str, Any]) -> LabelOptions:
    _, given = sorted_out(options, ReadOptions, LabelOptions)
    trained = model.about.labelling
    return replace(given, **{n: getattr(given, n) or getattr(trained, n) for n in _INHERITED})


def _reads_otherwise(old: Model, new: Model, examples: Examples) -> bool:
    """Whether the old model needs other columns or preprocessing than the new one."""
    theirs, ours = old.about.text_columns, examples.text_columns
    ways = [(model.html, model.mail, model.inputs, model.reads_segments) for model in (old, new)]
    return ways[0] != ways[1] or (bool(theirs and ours) and theirs != ours)


def _can_read_again(texts: Any, examples: Examples) -> bool:
    return not isinstance(texts, Iterator) and "standard input" not in examples.sources
