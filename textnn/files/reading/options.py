"""The options that say how input is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textnn.files.paths import FORMATS
from textnn.support.declare import Declared, Group, option
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

if TYPE_CHECKING:
    from textnn.files.reading.input_columns import InputColumns

# A zip file only wraps another format.
INPUT_FORMATS = ("text", "fasttext", *(n for n in dict.fromkeys(FORMATS.values()) if n != "zip"))

setting = partial(option, kind=str, group=Group.READING)
column_setting = partial(option, kind=str, group=Group.COLUMNS)
_decimal_mark = partial(
    column_setting,
    None,
    help="The decimal mark of number columns and regression targets.  "
    "[default: as the model was trained, else from the data]",
    choices=(".", ","),
)


@dataclass(frozen=True)
class ReadOptions(Declared):
    """For every command that reads texts."""

    input_format: str | None = setting(
        None, help="The input's format, where its ending does not say.", choices=INPUT_FORMATS
    )
    encoding: str = setting(
        "utf-8", help="The encoding of files without a byte-order mark.", metavar="NAME"
    )
    header: str | None = setting(
        None, help="Whether a table starts with column names.", choices=("yes", "no")
    )
    quote: str | None = setting(
        None,
        help='The quote mark of a CSV or TSV file.  [default: ", which TSV may also hold raw]',
        choices=('"', "'", "none"),
    )
    sheet: str | None = setting(
        None,
        help="The sheet of a workbook, or the key of a JSON document: "
        "a name, or a position from 1.",
        metavar="SHEET",
    )
    text_column: tuple[str, ...] = column_setting(
        (),
        help="The column with the text: a name, a dotted path or a position from 1. "
        "Repeat to join several.",
        metavar="COLUMN",
        repeated=True,
    )
    html: str | None = setting(
        None,
        help="Whether the texts are HTML, to be read as their visible text.  "
        "[default: as the model was trained, else from the data]",
        choices=("yes", "no"),
    )
    mail: str | None = setting(
        None,
        help="Whether a text that is a whole mail is read as one, without most headers.  "
        "[default: as the model was trained, else from the data]",
        choices=("yes", "no"),
    )
    decimal_mark: str | None = _decimal_mark()
    rejects: str | None = setting(
        None, help="Set bad records aside in this file and carry on.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            b"a".decode(self.encoding, "replace")
        except (LookupError, ValueError) as error:
            raise TextnnError(f"{Option('encoding', self.encoding)}: {error}") from None


@dataclass(frozen=True)
class LabelOptions(Declared):
    """For the commands that also read labels."""

    label_column: tuple[str, ...] = column_setting(
        (),
        help="The column with the label: a name, a dotted path or a position from 1. "
        "Repeat for several targets, or for a column of 0s and 1s for each label.",
        metavar="COLUMN",
        repeated=True,
    )
    label_separator: str | None = column_setting(
        None, help="What separates several labels in one cell, such as '|'.", metavar="SEPARATOR"
    )
    label_case: str | None = column_setting(
        None,
        help="Whether labels that differ only in letter case, in wrapping marks, a prefix or a "
        "closing full stop, or as 1 and 1.0, are different or the same.",
        choices=("keep", "fold"),
    )
    rename_label: tuple[str, ...] = column_setting(
        (),
        help="Read one label as another, to rename or merge classes. May be repeated.",
        metavar="OLD=NEW",
        repeated=True,
    )
    labels_as_written: bool = column_setting(
        False,
        kind=bool,
        help="Take each label literally, even if it looks like a list or a mistake.",
    )
    empty_label: str | None = column_setting(
        None,
        help="Skip rows with an empty label, or learn that none applies.  [default: skip]",
        choices=("skip", "none-applies"),
    )
    weight_column: str | None = column_setting(
        None, help="The column with each row's weight.", metavar="COLUMN"
    )
    group_column: str | None = column_setting(
        None,
        help="Rows that share a value here, such as a thread, stay on one side of each split.",
        metavar="COLUMN",
    )
    decimal_mark: str | None = _decimal_mark()  # here too, since a model stores these options
    where: tuple[str, ...] = column_setting(
        (),
        help="Read only the rows with this value. Repeat for more values or columns.",
        metavar="COLUMN=VALUE",
        repeated=True,
    )

    def __post_init__(self) -> None:
        if self.label_column is None:  # as older models store it
            object.__setattr__(self, "label_column", ())
        if isinstance(given := self.rename_label, Mapping):
            object.__setattr__(self, "rename_label", [f"{a}={b}" for a, b in given.items()])
        super().__post_init__()
        self.renames()
        for condition in self.where:
            if "=" not in condition[1:]:
                raise TextnnError(f"{Option('where')} takes COLUMN=VALUE, not {condition!r}")

    def renames(self) -> dict[str, str]:
        """Each old label's new name. Renaming twice changes nothing more, so it is safe on files
        and models that have some new names already."""
        found: dict[str, str] = {}
        for given in self.rename_label:
            old, _, new = map(str.strip, given.rpartition("="))
            if not (old and new) or {"\t", "\n", "\r"} & set(new):
                raise TextnnError(f"{Option('rename_label')} takes OLD=NEW, not {given!r}")
            if found.setdefault(old, new) != new:
                raise TextnnError(f"{Option('rename_label')} gives {old!r} two names: keep one")
        found = {old: new for old, new in found.items() if old != new}
        for name in sorted(found.keys() & found.values()):
            raise TextnnError(
                f"{Option('rename_label')} has {name!r} as both an old and a new name. "
                "Give each label its final name, which is not renamed in turn"
            )
        return found

    def conditions(self) -> list[tuple[str, str]]:
        """The column and the value of each `where`."""
        parts = (condition.partition("=") for condition in self.where)
        return [(column, value) for column, _, value in parts]

    def named(self) -> list[tuple[str, str]]:
        """Every column that these options name, after its option."""
        named = [("label_column", name) for name in self.label_column]
        named += [
            ("weight_column", self.weight_column or ""),
            ("group_column", self.group_column or ""),
        ]
        named += [("where", name) for name, _ in self.conditions()]
        return [(option, name) for option, name in named if name]


@dataclass(frozen=True)
class ColumnOptions(Declared):
    """For the commands that train. A model remembers them."""

    category_column: tuple[str, ...] = column_setting(
        (),
        help="Also learn from this column of categories, such as a channel. May be repeated.",
        metavar="COLUMN",
        repeated=True,
    )
    number_column: tuple[str, ...] = column_setting(
        (),
        help="Also learn from this column of numbers, such as an amount. May be repeated.",
        metavar="COLUMN",
        repeated=True,
    )


class Leeway(NamedTuple):
    """How a further input may differ from the training files, which the options were meant for."""

    optional: tuple[str, ...] = ()  # the options whose columns it may lack
    # Given its columns, finds any that hold its labels, whatever the options say.
    own_labels: Callable[[Sequence[str]], list[str]] = lambda names: []
    corrects: bool = False  # its rows are corrections


NO_LEEWAY = Leeway()


@dataclass(frozen=True)
class Wanted:
    """What the caller wants from one file: which columns, and for what purpose."""

    labels: LabelOptions | None  # None: only the texts
    trained_text: tuple[str, ...] = ()  # the columns that a model was trained on
    trained_labels: tuple[str, ...] = ()
    inputs: "InputColumns | None" = None
    is_corpus: bool = False  # if so, the options were meant for the labelled files
    names_files: bool = False  # with several inputs, documents get a column that names their file
    folder_label: str | None = None  # for rows that have no label column
    partition: dict[str, str] = field(default_factory=dict)  # from folders named KEY=VALUE
    by: str | None = None  # the column that groups unlabelled texts
    leeway: Leeway = NO_LEEWAY

    def named(self) -> list[tuple[str, str]]:
        """The columns that the user names, apart from the text's, each after its option."""
        return (self.labels.named() if self.labels else []) + ([("by", self.by)] if self.by else [])

    def columns(self) -> list[str]:
        """Those, and the ones that a model reads beside the text."""
        trained = [*self.trained_labels, *(self.inputs.names if self.inputs else [])]
        return [*(name for _, name in self.named()), *trained]
