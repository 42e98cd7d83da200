"""Decides a table's schema: each column by its option, else as in training, else by a guess."""

from collections.abc import Iterator, Sequence

from textnn.files.reading.batch import is_audit
from textnn.files.reading.cells import as_texts
from textnn.files.reading.guesses import guess_label, guess_text, named_label
from textnn.files.reading.head import Head
from textnn.files.reading.names import ANY_LABEL_NAME, at_position, is_id_name, label_stem
from textnn.files.reading.options import ReadOptions, Wanted
from textnn.files.reading.refusals import lacks_column
from textnn.files.reading.schema import Schema
from textnn.files.reading.segments import look_like_pair
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_LONGEST_TOKEN = 16  # bytes
_INPUT = ""  # in place of an option, for a column that the model reads beside the text


class Choosing:
    def __init__(self, head: Head, options: ReadOptions, wanted: Wanted) -> None:
        self.head, self.options, self.wanted = head, options, wanted
        # The tables that textnn writes to be filled in may lack the columns of the other inputs.
        self.is_ours = bool((head.marks or head.first.corrects) and wanted.labels)
        named = [("text_column", name) for name in options.text_column] + wanted.named()
        named += [(_INPUT, name) for name in (wanted.inputs.names if wanted.inputs else ())]
        self.located = {one: self._located(one[1]) for one in named}

    def _located(self, name: str) -> str | None:
        has_own_order = self.is_ours and (self.head.marks or is_audit(self.head.names))
        if (found := self.head.find(name)) is not None or has_own_order:
            return found
        return at_position(self.head.names, name)

    def may_lack(self, option: str) -> bool:
        return (self.is_ours and option != _INPUT) or option in self.wanted.leeway.optional

    def lack(self, option: str, name: str) -> TextnnError:
        if option == _INPUT:
            return lacks_column(self.head.first.source, name, self.head.names)
        advice = "Positions do not apply to a table with marked rows" * self.is_ours
        cause = f"there is nothing for {Option(option, name)}"
        return self.head.unclear(cause, option, advice * name.isdecimal())

    def _named(self, option: str) -> list[str]:
        """A column that is not found keeps its name, since a JSON key may first come late."""
        own = {name: found for (its, name), found in self.located.items() if its == option}
        lacking = [name for name, found in own.items() if found is None]
        if option == "label_column" and self.head.first.corrects and len(lacking) < len(own):
            return list(filter(None, own.values()))
        if len(lacking) == len(own) and self.may_lack(option):
            return [] if option in ("text_column", "label_column") else lacking
        if lacking and (option == "text_column" or not self.head.may_gain_keys):
            raise self.lack(option, lacking[0])
        return [name if found is None else found for name, found in own.items()]

    def schema(self) -> Schema:
        head, named = self.head, self._named
        text, label = named("text_column"), list(dict.fromkeys(named("label_column")))
        label = self.wanted.leeway.own_labels(head.names) or label
        if set(label) & set(text):
            raise head.unclear("the text and the label cannot share a column", "label_column")
        label = label or self._as_trained(self.wanted.trained_labels, text, "label_column")
        weight, group = named("weight_column"), named("group_column") + named("by")
        inputs, conditions = named(_INPUT), named("where")
        for name in (name for name in inputs if name in label or inputs.count(name) > 1):
            raise TextnnError(f"the column {name!r} is named twice: give it one role")
        taken = [*label, *weight, *head.marks]
        taken += ["file"] * (head.first.format in ("documents", "mail"))
        text = text or self._as_trained(self.wanted.trained_text, taken, "text_column")
        free = [name for name in head.names if name not in {*taken, *group, *inputs}]
        text, label = self._guessed(text, label, free, conditions)
        used = {*conditions, *text, *label, *(name.partition(".")[0] for name in text + label)}
        values = self.wanted.labels.conditions() if self.wanted.labels else []
        if "where" in self.wanted.leeway.optional:
            values = [(name, value) for name, value in values if self.located["where", name]]
        return Schema(
            *(tuple(text), tuple(label), tuple(weight), tuple(group), tuple(inputs)),
            where=tuple((self.located["where", name] or name, value) for name, value in values),
            spare=()
            if head.marks or self.is_ours
            else tuple(n for n in free if not (n in used or is_id_name(n))),
            lists_texts=len(text) == len(label) == 1 and self._lists_texts(text[0], label[0]),
        )

    def _guessed(
        self, text: list[str], label: list[str], free: list[str], conditions: list[str]
    ) -> tuple[list[str], list[str]]:
        """Fill in the text and the label, where neither an option nor the model names them."""
        head, wanted, free = self.head, self.wanted, [name for name in free if name not in text]
        if wanted.inputs and wanted.trained_text and not text and not head.find("text"):
            cause = f"the model reads {' and '.join(wanted.trained_text)}"
            raise head.unclear(cause, "text_column")
        needs_label = wanted.labels and not label and wanted.folder_label is None
        label = named_label(head, free, text) if needs_label else label
        text = text or [guess_text(head, free, label)]
        if needs_label and not label:
            label = [guess_label(head, [n for n in free if n not in text + conditions], text)]
        return text, label

    def _as_trained(self, trained: Sequence[str], taken: list[str], option: str) -> list[str]:
        found = [name for name in map(self.head.find, trained) if name and name not in taken]
        if 0 < len(found) < len(trained):
            raise self.head.unclear(f"the model reads {' and '.join(trained)}", option)
        return found

    def _lists_texts(self, text: str, label: str) -> bool:
        """Whether each item of a JSON file is a class with its texts, and not a text in tokens."""
        labels = self.head.cells(label) if self.head.first.format == "json" else [[]]
        if list in map(type, labels) or len(set(as_texts(labels))) < len(labels):
            return False
        lists = [cell for cell in self.head.cells(text) if type(cell) in (list, tuple) and cell[1:]]
        texts = [item for cell in lists for item in cell]
        return set(map(type, texts)) == {str} and any(
            " " in item or len(item.encode()) > _LONGEST_TOKEN for item in texts
        )

    def notes(self, schema: Schema, segments: bool) -> Iterator[str]:
        """What to tell the user of the choice."""
        head, is_named = self.head, self.head.first.named
        shown = schema
        if self.may_lack("group_column"):
            weight, group = (tuple(filter(head.find, own)) for own in (schema.weight, schema.group))
            shown = schema._replace(weight=weight, group=group)
        yield f"{shown}{'' if is_named else ' (no header)'}"
        if not schema.labels or self.wanted.trained_labels or self.wanted.trained_text:
            return
        stems = ANY_LABEL_NAME | set(map(label_stem, schema.labels if is_named else ()))
        if unused := [name for name in schema.spare if label_stem(name) in stems]:
            flags = Option("label_column", *schema.labels, *unused).shell
            names = " or ".join(map(repr, unused))
            yield f"no labels are read from {names}. For them too, give {flags}"
        may_be_pair = len(schema.text) == 2 and not segments
        if may_be_pair and look_like_pair(*(as_texts(head.cells(name)) for name in schema.text)):
            yield (
                f"{' and '.join(map(repr, schema.text))} look like a pair, and are read as one "
                "text. To have them compared, train with --encoder english --fine-tune"
            )
