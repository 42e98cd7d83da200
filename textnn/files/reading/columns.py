"""What each of a table's columns is read for: by option, else as in training, else by a guess."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from textnn.files.reading.batch import MARKS
from textnn.files.reading.cells import NUMBER, as_texts
from textnn.files.reading.guesses import guess_label, guess_text, named_label
from textnn.files.reading.labels import are_flags
from textnn.files.reading.names import ANY_LABEL_NAME, at_position, is_id_name, label_stem
from textnn.files.reading.options import LabelOptions, ReadOptions, Wanted
from textnn.files.reading.sample import Sample
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option


class Choice(NamedTuple):
    """The columns or dotted paths for each role."""

    text: Sequence[str]
    label: Sequence[str] = ()
    weight: Sequence[str] = ()  # one at most, as for the group
    group: Sequence[str] = ()
    never_scored: Sequence[str] = ()
    where: Sequence[tuple[str, str]] = ()  # column, value
    unused: Sequence[str] = ()  # columns that are named like labels
    inputs: Sequence[str] = ()  # the categories, then the numbers
    spare: Sequence[str] = ()  # columns that nothing reads

    def __str__(self) -> str:
        roles = [*zip(self._fields[:4], self, strict=False), ("other inputs", self.inputs)]
        return ", ".join(
            f"{role} from {' and '.join(map(repr, own))}" for role, own in roles if own
        )


def choose(sample: Sample, options: ReadOptions, wanted: Wanted) -> Choice:
    given = wanted.labels or LabelOptions()
    hard = [name for name in sample.columns if name.endswith(MARKS)]

    def located(option: str, *names: str | None) -> list[str]:
        """Find the named columns. A table from --least-sure may lack those that training names."""
        is_lacking = hard and wanted.labels and not any(map(sample.find, filter(None, names)))
        return [
            sample.locate(name, option) for name in names if name is not None and not is_lacking
        ]

    text = located("text_column", *options.text_column)
    label = list(dict.fromkeys(located("label_column", *given.label_column)))
    weight = located("weight_column", given.weight_column)
    group = located("group_column", given.group_column) + located("by", wanted.by)
    where = [(c, value) for name, value in given.conditions() for c in located("where", name)]
    if set(label) & set(text):
        raise sample.unclear("the text and the label cannot share a column", "label_column")
    is_open = wanted.task != "multitarget" and not given.labels_as_written
    if len(label) > 1 and sample.first.named and is_open:
        _refuse_shared_scale(sample, label)
    label = label or _as_trained(sample, wanted.trained_labels, text, "label_column")
    inputs = _inputs(sample, wanted, label)
    taken = [*label, *weight, *hard, *["file"] * (sample.first.format in ("documents", "mail"))]
    text = text or _as_trained(sample, wanted.trained_text, taken, "text_column")
    free = [name for name in sample.names if name not in {*taken, *text, *group, *inputs}]
    if inputs and wanted.trained_text and not text and not sample.find("text"):
        raise sample.unclear(f"the model reads {' and '.join(wanted.trained_text)}", "text_column")
    lacks_label = wanted.labels and not label and wanted.folder_label is None
    label = named_label(sample, free, text) if lacks_label else label
    text = text or [guess_text(sample, free, label)]
    if wanted.labels is None:
        return Choice(text, group=group, inputs=inputs)
    free = [name for name in free if name not in text]
    if lacks_label and not label:
        label = [guess_label(sample, [name for name in free if name not in dict(where)], text)]
    stems = ANY_LABEL_NAME | set(map(label_stem, label if sample.first.named else ()))
    roots = {name.partition(".")[0] for name in label}.union(label)
    unused = [name for name in free if label_stem(name) in stems and name not in roots]
    is_news = bool(label) and not wanted.trained_labels
    spare = [n for n in free if n not in {*roots, *unused, *dict(where)} and not is_id_name(n)]
    return Choice(
        text, label, weight, group, hard, where, unused * is_news, inputs, [] if hard else spare
    )


def _inputs(sample: Sample, wanted: Wanted, label: list[str]) -> list[str]:
    """Find the input columns. JSON keys may first appear late, so those are checked at the end."""
    found = []
    for name in wanted.inputs.names if wanted.inputs else ():
        own = sample.find(name) or at_position(sample.names, name)
        if own is None and not sample.may_gain_keys:
            raise lacks_column(sample.first.source, name, sample.names)
        if own in label or (own or name) in found:
            raise TextnnError(f"the column {own or name!r} is named twice: give it one role")
        found.append(own or name)
    return found


def lacks_column(source: str, name: str, present: Sequence[str]) -> TextnnError:
    has = f"It has {', '.join(map(repr, present[:30]))}" if present else "Give a table or records"
    return TextnnError(f"{source}: there is no column {name!r}, which the model reads. {has}")


def _refuse_shared_scale(sample: Sample, label: list[str]) -> None:
    """Refuse label columns that share values such as grades: a label "2" would be ambiguous."""
    scales = {}
    for name in label:
        values = sample.values(name)
        if (all(map(NUMBER.fullmatch, values)) or len(set(values)) == 2) and not are_flags(values):
            scales[name] = as_texts(sample.cells(name))
    for one, other in combinations(scales, 2):
        same = [a for a, b in zip(scales[one], scales[other], strict=True) if a and a == b]
        if len(same) > len(scales[one]) / 5 and label_stem(one) != label_stem(other):
            raise TextnnError(
                f"{sample.first.source}: {one!r} and {other!r} both hold {max(same)[:60]!r}, which "
                "as a label would not say which column is meant. For an answer in each column, "
                f"give {Option('task', 'multitarget')}. Or write 1 and 0 in them, train on "
                f"one {Option('label_column')} at a time, or take the values with "
                f"{Option('labels_as_written', True)}"
            )


def _as_trained(sample: Sample, trained: Sequence[str], taken: list[str], option: str) -> list[str]:
    found = [name for name in map(sample.find, trained) if name is not None and name not in taken]
    if 0 < len(found) < len(trained):
        raise sample.unclear(f"the model reads {' and '.join(trained)}", option)
    return found
