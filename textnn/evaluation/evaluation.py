"""What `textnn.evaluate` returns."""

from typing import Any

from textnn.evaluation.findings import Findings
from textnn.evaluation.scores import Judged
from textnn.evaluation.wording import as_text
from textnn.model.model import Model
from textnn.support.progress import printable_lines


class Evaluation(Findings):
    """The keys of `evaluate --json`, as items and as attributes."""

    def __init__(self, model: Model, judged: Judged, found: dict[str, Any]) -> None:
        self._model, self._judged, self._found = model, judged, found

    def __repr__(self) -> str:
        return printable_lines("\n".join(as_text(self._found)))

    def _page(self) -> str:
        from textnn.evaluation.report import render  # matplotlib is slow to import

        return render(self._model, self._judged, self._found)
