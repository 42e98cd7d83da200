"""What `textnn.survey` returns, and how it reads in a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from textnn.evaluation.findings import Findings
from textnn.support.progress import FEWEST_TO_JUDGE, counted, printable, some

# A group gets a warning only if its interval starts above this fraction of its unfamiliar share.
# Among many groups, some intervals would exclude zero by chance.
_GROUP_MARGIN = 1 / 3
_CHANGE = (
    "The category in the column {column!r} is {cells} in {share:.0%} of the records, against "
    "{validation:.0%} in validation. "
)


class Survey(Findings):
    """The keys of `survey --json`, as items and as attributes."""

    def __init__(self, found: dict[str, Any], sources: list[str], by: str) -> None:
        self._found, self._sources, self._by = found, sources, by

    @property
    def warning(self) -> str | None:
        """Say so if some texts are clearly unfamiliar, among all or in a group."""
        by = self._found.get("by", {})
        groups = [name for name, own in by.items() if _is_alarming(own, _GROUP_MARGIN)]
        if _is_alarming(self._found):
            where = f"About {self._found['unfamiliar']['share']:.0%} of these texts are"
        elif groups:
            where = f"Where {self._by} is {some(groups)}, some texts are"
        else:
            return None
        changes = (self._found if _is_alarming(self._found) else by[groups[0]])["changed_columns"]
        return "".join(map(_CHANGE.format_map, changes)) + (
            f"{where} unlike those that the model was trained on, so the shares and the promised "
            "precision no longer hold. Label some, as `predict --least-sure` picks them, and "
            "train again"
        )

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        found = self._found
        yield f"{'share':>7}  {'95% interval':>16}  predicted  training  label"
        for name, own in found["shares"].items():
            yield f"{_with_interval(own)}  {own['predicted']:9.1%}  {own['training']:8.1%}  {name}"
        for name, group in found.get("by", {}).items():
            yield from ("", f"{self._by} {name!r}: {counted(group['texts'], 'text')}")
            if group["texts"] < FEWEST_TO_JUDGE:
                yield "  too few for shares"
                continue
            for label, own in group["shares"].items():
                yield f"{_with_interval(own)}  {own['predicted']:9.1%}  {label}"
            yield f"{_with_interval(group['unfamiliar'])}  {'':9}  (unfamiliar)"
        unfamiliar = found["unfamiliar"]
        if self.warning and unfamiliar["examples"]:
            yield from ("", "The least familiar texts")
            yield from ("  {file}, line {line}: {text}".format(**x) for x in unfamiliar["examples"])
        left_out = f", besides {found['empty_texts']:,} empty" if found["empty_texts"] else ""
        yield from ("", f"{'texts':12}{found['texts']:,}{left_out}")
        yield "unfamiliar  {:.1%} (95% interval {:.1%} to {:.1%})".format(
            unfamiliar["share"], *unfamiliar["interval"]
        )
        yield from filter(None, [self.warning])

    def _page(self) -> str:
        from textnn.evaluation.report import filled  # its libraries are slow to import

        return filled(
            "survey.html",
            found=self._found,
            sources=self._sources,
            by=self._by,
            warning=self.warning,
        )


def _is_alarming(found: Mapping[str, Any], margin: float = 0) -> bool:
    return found["unfamiliar"]["interval"][0] > margin * found["unfamiliar"]["share"]


def _with_interval(own: Mapping[str, Any]) -> str:
    return "{:7.1%}  {:6.1%} to {:6.1%}".format(own["share"], *own["interval"])
