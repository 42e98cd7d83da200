"""What a source's columns are read for. It is decided once, and then only applied."""

from typing import NamedTuple

Names = tuple[str, ...]  # of columns, or dotted paths into them


class Schema(NamedTuple):
    text: Names = ()  # none where the format itself gives the texts
    labels: Names = ()
    weight: Names = ()  # one at most, as for the group
    group: Names = ()
    inputs: Names = ()  # the categories, then the numbers
    where: tuple[tuple[str, str], ...] = ()  # column, value
    spare: Names = ()  # the columns that nothing reads
    lists_texts: bool = False  # each record is a class, with a list of its texts

    def __str__(self) -> str:
        roles = zip(("text", "label", "weight", "group", "other inputs"), self[:5], strict=True)
        said = [f"{role} from {' and '.join(map(repr, own))}" for role, own in roles if own]
        return ", ".join(said + ["a row for each text in a list"] * self.lists_texts)
