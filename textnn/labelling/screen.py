"""The terminal's side of labelling: what is shown, and what each key does."""

import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Size
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from wcwidth import wrap

from textnn.labelling.lines import Line, record_lines, visible
from textnn.labelling.session import Session
from textnn.support.progress import counted, printable

_MOST_OFFERS, _FEWEST_OFFERS = 9, 3  # there is a digit for each
_LIKENESS = 0.75  # of a class's name to what was typed, for it to count as mistyped
_FRAME_ROWS = 3  # the heading, the rule and the prompt
_ROWS_FOR_HELP = 20  # a lower terminal gets one row of status, and one of keys
_KEYS = "0 none fits | Tab skip | Ctrl-Z undo | Ctrl-C quit"
_FOR_ONE = "Enter or 1-9 choose | type to search or add a class | + several labels"
_FOR_SEVERAL = "1-9 tick | Enter save | type to search or add a class"


class _Offer(NamedTuple):
    label: str
    note: str


class Screen:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._search = Buffer(multiline=False, on_text_changed=lambda _: self._mark(0))
        self._ask()
        typing = Window(BufferControl(self._search, [BeforeInput("> ")]), height=1)
        parts = [
            _window(lambda: [Line("", self._heading())], style="reverse"),
            Window(FormattedTextControl(lambda: _styled(self._page()))),
            _window(lambda: [Line("", self._rule())]),
            _window(self._choices),
            typing,
            _window(lambda: self._status, style="reverse"),
            _window(self._help),
        ]
        self._application: Application[None] = Application(
            Layout(HSplit(parts), typing),
            key_bindings=self._keys(),
            full_screen=True,
            refresh_interval=1,
            before_render=lambda _: self._measure(),
        )
        self._status = list[Line]()

    def run(self) -> None:
        if self._session.question:
            self._application.run(set_exception_handler=False)

    def _ask(self) -> None:
        """Show a new text. Rank its classes only once, so that a new model cannot reorder them."""
        self._classes, self._ticked = self._session.classes(), list[str]()
        self._is_ticking = self._session.is_multilabel
        self._lines_by_width, self._first_line = dict[int, list[Line]](), 0
        self._search.reset()
        self._mark(0)

    def _mark(self, at: int) -> None:
        self._marked = at

    @property
    def _size(self) -> Size:
        return self._application.output.get_size()

    def _measure(self) -> None:
        """Read the status once for each drawing, since its height decides the others."""
        session = self._session
        session.keep_up()
        status = printable(session.status()) + (" | training" if session.is_training else "")
        self._status = self._fitted(status)

    def _help(self) -> list[Line]:
        return self._fitted(_KEYS, _FOR_SEVERAL if self._is_ticking else _FOR_ONE)

    def _fitted(self, *texts: str) -> list[Line]:
        rows, width = self._size
        lines = [Line("", line) for text in texts for line in wrap(text, width)]
        return lines if rows >= _ROWS_FOR_HELP else lines[:1]

    def _lines(self) -> list[Line]:
        width, session = self._size.columns, self._session
        if session.question and width not in self._lines_by_width:
            text = session.corpus.texts.string(session.question.row)
            self._lines_by_width[width] = record_lines(text, session.context(), width)
        return self._lines_by_width.get(width, [])

    @property
    def _room(self) -> int:
        """The rows that the text and the classes share."""
        return self._size.rows - _FRAME_ROWS - len(self._status) - len(self._help())

    @property
    def _page_rows(self) -> int:
        return max(self._room - len(self._choices()), 1)

    def _page(self) -> list[Line]:
        return self._lines()[self._first_line :][: self._page_rows]

    def _turn(self, pages: int) -> None:
        last = max(len(self._lines()) - self._page_rows, 0)
        self._first_line = min(max(self._first_line + pages * self._page_rows, 0), last)

    def _rule(self) -> str:
        more = len(self._lines()) - self._first_line - self._page_rows
        note = f" PgDn: {counted(more, 'more line')} " if more > 0 else ""
        return f"──{note}".ljust(self._size.columns, "─")

    @property
    def _offers(self) -> list[_Offer]:
        """A long text takes up to two thirds of the room, and the classes get the rest."""
        most = max(self._room - len(self._lines()), self._room // 3, _FEWEST_OFFERS)
        typed = " ".join(printable(self._search.text).split())
        found = matches(typed, list(self._classes))
        is_new = bool(typed) and _plain(typed) not in map(_plain, found[:1])
        return [
            _Offer(label, "" if (chance := self._classes[label]) is None else f"{chance:.0%}")
            for label in found[: min(most, _MOST_OFFERS) - is_new]
        ] + [_Offer(typed, "new")] * is_new

    def _heading(self) -> str:
        session = self._session
        answers = f"{counted(len(session.answers), 'answer')} in {printable(session.table.name)}"
        return f"{visible(session.title())} | {answers}"

    def _choices(self) -> list[Line]:
        lines = []
        for at, (label, note) in enumerate(self._offers):
            tick = ("[x] " if label in self._ticked else "[ ] ") if self._is_ticking else ""
            line = f"{' ' if self._search.text else at + 1} {note:>4} {tick}{visible(label)}"
            lines.append(Line("bold", f">{line}") if at == self._marked else Line("", f" {line}"))
        return lines or [Line("", "There are no classes yet. Type a name for one.")]

    def _choose(self, label: str) -> None:
        if not self._is_ticking:
            self._session.answer([label])
            return
        self._ticked = [x for x in self._ticked if x != label] + [label] * (
            label not in self._ticked
        )
        if self._search.text:  # a class that was searched for stays in sight
            self._classes = {label: None} | self._classes
            self._search.reset()
            self._mark(0)

    def _enter(self) -> None:
        marked = [offer.label for offer in self._offers[self._marked :][:1]]
        if marked and (self._search.text or self._marked):
            self._choose(marked[0])
            self._marked = 0
        elif labels := self._ticked or marked:
            self._session.answer(labels)

    def _move(self, by: int) -> None:
        self._marked = (self._marked + by) % max(len(self._offers), 1)

    def _digit(self, at: int) -> None:
        for offer in self._offers[at : at + 1]:
            self._choose(offer.label)

    def _keys(self) -> KeyBindings:
        keys, session = KeyBindings(), self._session

        def bind(key: str, action: Callable[[], object], unless_typing: bool = False) -> None:
            @keys.add(key, filter=Condition(lambda: not (unless_typing and self._search.text)))
            def _(event: KeyPressEvent) -> None:
                before = session.question
                try:
                    action()
                except Exception as error:  # such as a full disk: say so on the usual screen
                    event.app.exit(exception=error)
                if session.question is None and not event.app.is_done:
                    event.app.exit()
                elif session.question != before:
                    self._ask()

        for at in range(_MOST_OFFERS):
            bind(str(at + 1), partial(self._digit, at), unless_typing=True)
        bind("0", partial(session.answer, []), unless_typing=True)
        bind("+", lambda: setattr(self, "_is_ticking", True), unless_typing=True)
        bind("enter", self._enter)
        bind("tab", session.skip)
        bind("c-z", session.undo)
        bind("up", partial(self._move, -1))
        bind("down", partial(self._move, 1))
        bind("pagedown", partial(self._turn, 1))
        bind("pageup", partial(self._turn, -1))
        for key in "c-c", "c-d":
            bind(key, lambda: self._application.exit())
        return keys


def matches(typed: str, classes: list[str]) -> list[str]:
    """Return the classes that have each typed word, and then those that it may be a slip for."""
    wanted, plain = _plain(typed), {label: _plain(label) for label in classes}
    found = [label for label in classes if all(word in plain[label] for word in wanted.split())]
    found.sort(key=lambda label: plain[label] != wanted)
    others = {plain[label]: label for label in sorted(plain.keys() - found)}
    return found + [others[name] for name in get_close_matches(wanted, others, cutoff=_LIKENESS)]


def _plain(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def _window(lines: Callable[[], list[Line]], style: str = "") -> Window:
    control = FormattedTextControl(lambda: _styled(lines()))
    return Window(control, height=lambda: len(lines()), style=style)


def _styled(lines: list[Line]) -> StyleAndTextTuples:
    return [(style, f"{text}\n") for style, text in lines]
