"""What each of a table's columns is read for: by option, else as in training, else by a guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from textnn.errors import TextnnError
from textnn.files.reading.cells import NUMBER, as_texts
from textnn.files.reading.guesses import guess_label, guess_text, label_flags
from textnn.files.reading.labels import are_flags
from textnn.files.reading.names import ANY_LABEL_NAME, is_hard_mark, label_stem
from textnn.files.reading.options import LabelOptions, ReadOptions, Wanted
from textnn.files.reading.sample import Sample


@dataclass(frozen=True)
class Choice:
    text: tuple[str, ...]
    label: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    hard: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()  # column, value
    unused: tuple[str, ...] = ()  # columns that are named like labels

    def __str__(self) -> str:
        roles = {"text": self.text, "label": self.label}
        roles |= {"weight": _some(self.weight), "group": _some(self.group)}
        return ", ".join(
            f"{role} from {' and '.join(map(repr, names))}"
            for role, names in roles.items()
            if names
        )

    def warning(self) -> str | None:
        if not self.unused:
            return None
        return (
            f"no labels are read from {' or '.join(map(repr, self.unused))}. "
            f"For them too, give {label_flags([*self.label, *self.unused])}"
        )


def choose(sample: Sample, options: ReadOptions, wanted: Wanted) -> Choice:
    given = wanted.labels or LabelOptions()
    hard = tuple(filter(is_hard_mark, sample.columns))

    def located(names: Sequence[str], flag: str) -> list[str]:
        """The table of `--least-sure` has a layout of its own, and may lack training's columns."""
        if hard and wanted.labels and not any(map(sample.find, names)):
            return []
        return [sample.locate(name, flag) for name in names]

    text = located(options.text_column, "--text-column")
    label = list(dict.fromkeys(located(given.label_column, "--label-column")))
    weight = next(iter(located(_some(given.weight_column), "--weight-column")), None)
    group = next(iter(located(_some(given.group_column), "--group-column")), None)
    conditions = given.conditions()
    where = tuple((c, value) for name, value in conditions for c in located([name], "--where"))
    if set(label) & set(text):
        raise sample.unclear("the text and the label cannot share a column", "--label-column")
    if len(label) > 1 and sample.first.named and not given.labels_as_written:
        _refuse_shared_scale(sample, label)
    if not label:
        label = _as_trained(sample, wanted.trained_labels, text, "--label-column")
    taken = [*label, *_some(weight), *hard]
    text = text or _as_trained(sample, wanted.trained_text, taken, "--text-column")
    text = text or [guess_text(sample, _without(sample.names, [*taken, *_some(group)]))]
    if wanted.labels is None:
        return Choice(tuple(text))
    free = _without(sample.names, [*taken, *text, *_some(group)])
    if sample.first.format == "folder":
        free = _without(free, ["file"])
    if not label and wanted.folder_label is None:
        label = [guess_label(sample, free, [name for name, _ in where])]
    unused = [] if wanted.trained_labels or not label else _like_labels(sample, free, label)
    return Choice(tuple(text), tuple(label), weight, group, hard, where, tuple(unused))


def _refuse_shared_scale(sample: Sample, label: list[str]) -> None:
    """Columns of votes or grades would give labels such as 2, which do not say of what."""
    scales = {}
    for name in label:
        values = sample.values(name)
        is_scale = all(map(NUMBER.fullmatch, values)) or len(set(values)) == 2
        if is_scale and not are_flags(values):
            scales[name] = as_texts(sample.cells(name))
    for one, other in combinations(scales, 2):
        same = [a for a, b in zip(scales[one], scales[other], strict=True) if a and a == b]
        if len(same) > len(scales[one]) / 5 and label_stem(one) != label_stem(other):
            raise TextnnError(
                f"{sample.first.source}: {one!r} and {other!r} both hold {max(same)[:60]!r}, which "
                "as a label would not say which column is meant. Write 1 and 0 in them, train on "
                "one --label-column at a time, or take the values with --labels-as-written"
            )


def _as_trained(sample: Sample, trained: Sequence[str], taken: list[str], flag: str) -> list[str]:
    found = [name for name in map(sample.find, trained) if name is not None and name not in taken]
    if 0 < len(found) < len(trained):
        raise sample.unclear(f"the model reads {' and '.join(trained)}", flag)
    return found


def _like_labels(sample: Sample, free: list[str], label: list[str]) -> list[str]:
    stems = ANY_LABEL_NAME | set(map(label_stem, label if sample.first.named else ()))
    roots = [name.partition(".")[0] for name in label]
    return [name for name in _without(free, [*label, *roots]) if label_stem(name) in stems]


def _without(names: list[str], taken: list[str]) -> list[str]:
    return [name for name in names if name not in taken]


def _some(name: str | None) -> tuple[str, ...]:
    return () if name is None else (name,)
