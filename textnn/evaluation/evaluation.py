"""What `textnn.evaluate` returns."""

import os
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from textnn.evaluation.scores import Judged
from textnn.evaluation.wording import as_text
from textnn.files.outputs import atomic
from textnn.model.model import Model


class Evaluation(Mapping[str, Any]):
    """The keys of `evaluate --json`, as items and as attributes."""

    def __init__(self, model: Model, judged: Judged, found: dict[str, Any]) -> None:
        self._model, self._judged, self._found = model, judged, found

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the self-contained HTML page."""
        with atomic(os.fspath(path)) as stream:
            stream.write(self._page().encode())

    def __getitem__(self, key: str) -> Any:
        return self._found[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._found:
            raise AttributeError(f"this evaluation has no {name!r}")
        return self._found[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._found]

    def __repr__(self) -> str:
        return "\n".join(as_text(self._found))

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles stay out of the notebook."""
        look = "width: 100%; height: 44rem; border: 0; background: white"
        page = escape(self._page())
        return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{page}"></iframe>'

    def _page(self) -> str:
        from textnn.evaluation.report import render  # matplotlib is slow to import

        return render(self._model, self._judged, self._found)
