"""Results that Python users read as a dict, as attributes or as a page."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from textnn.files.outputs import atomic


class Findings(Mapping[str, Any]):
    _found: dict[str, Any]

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
            raise AttributeError(f"this {type(self).__name__.lower()} has no {name!r}")
        return self._found[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._found]

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles stay out of the notebook."""
        look = "width: 100%; height: 44rem; border: 0; background: white"
        page = escape(self._page())
        return f'<iframe sandbox="allow-scripts" style="{look}" srcdoc="{page}"></iframe>'

    @abstractmethod
    def _page(self) -> str: ...
