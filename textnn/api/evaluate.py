from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from textnn.api.inputs import labelled_batches
from textnn.data.checks import checked_for_scoring
from textnn.data.examples import Examples
from textnn.data.gathering import gather
from textnn.data.renaming import absent, common_renames, new_names
from textnn.evaluation.evaluation import Evaluation
from textnn.evaluation.results import compared, for_labels, in_training, results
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
_MOST_CURVES, _MOST_PROBABILITIES = 200, 25_000_000


@for_python
def evaluate(
    model: Model,
    texts: Any,
    labels: Any = None,
    *,
    precision: float | None = None,
    threshold: float | None = None,
    only: Any = None,
    recall: float | None = None,
    against: Model | None = None,
    groups: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Evaluation:
    """Score a model on texts and their labels, or on a Path to a labelled file.

    It advises a threshold for `precision`, 0.95 by default. For the labels in `only`, it also
    advises one for that precision, or else for `recall`. `against` is an older model to compare
    with. The options are the input flags of `textnn evaluate`, with underscores.
    """
    if not (isinstance(model, Model) and isinstance(against, Model | None)):
        raise TextnnError("give models, not their paths: textnn.load opens one")
    model.settled(Rule(threshold=threshold))
    if precision is None and recall is None:
        precision = WANTED_PRECISION
    wanted = Rule(precision=precision, recall=recall, only=() if only is None else only)
    if conflict := wanted.conflict():
        raise TextnnError(conflict)
    if wanted.only:
        model.settled(Rule(only=wanted.only, threshold=0))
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
    named = list(dict.fromkeys(map(model.column, wanted.only)))
    judged = judge(model, examples, {*named, *_commonest(model, examples)})
    found = results(model, judged, WANTED_PRECISION if precision is None else precision, threshold)
    if named and wanted.promise:
        found["only"] = for_labels(model, judged, named, wanted.promise, threshold)
    if against:
        if _reads_otherwise(against, model, examples) and _can_read_again(texts, examples):
            about = replace(model.about, text_columns=against.about.text_columns)
            reader = replace(against, task=model.task, labels=model.labels, about=about)
            examples = scored_examples(reader, texts, labels, options, SILENT, groups)
        elif against.inputs not in (None, model.inputs) or (
            against.reads_segments > model.reads_segments and examples.text_columns[1:]
        ):
            raise TextnnError("the two models read other columns, so give a file to read twice")
        found["against"] = _against(model, judged, against, examples, options)
    return Evaluation(model, judged, found)


def _commonest(model: Model, examples: Examples) -> list[int]:
    """Choose the labels whose curves the report draws."""
    if not model.task.has_labels:
        return []
    rows = examples.targets.sum(axis=0)[: len(model.labels)]
    ranked = [at for at in (-rows).argsort(kind="stable").tolist() if at not in model.ends]
    return ranked[: min(_MOST_CURVES, _MOST_PROBABILITIES // max(len(examples), 1))]


def _against(
    model: Model, judged: Judged, old: Model, rows: Examples, options: dict[str, Any]
) -> dict[str, Any]:
    """Compare two models on the classes that both have, once each has the other's renames."""
    ours, theirs = _labelling(model, options), _labelling(old, options)
    common = common_renames(ours, old.about.labelling)
    renames = tuple(f"{name}={now}" for name, now in common.items())
    shared, present = replace(ours, rename_label=renames), judged.examples.labels
    unchanged = {*absent(present, shared), *ours.renames().keys()}
    if common != ours.renames():
        judged = _judged_as_renamed(model, judged.examples, shared)
    before = _judged_as_renamed(old, rows, replace(theirs, rename_label=renames))
    return compared(judged, before, len(model.labels), len(old.labels)) | {
        "renamed": {name: now for name, now in common.items() if name not in unchanged},
        "in_training": in_training(old, rows),
    }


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
    trained = about.text_columns, about.label_columns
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
