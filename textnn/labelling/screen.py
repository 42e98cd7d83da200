"""The terminal's side of labelling: what is shown, and what each key does."""

import unicodedata
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput

from textnn.labelling.session import Session
from textnn.support.progress import counted, printable

_SHOWN = 9  # classes, one for each digit
_SCROLLED = 400  # characters
_KEYS = "0 none fits | Tab skip | Ctrl-Z undo | PgDn more text | Ctrl-C quit"
_FOR_ONE = "Enter or 1-9 choose | type to search or add a class | + several labels"
_FOR_SEVERAL = "1-9 tick | Enter save | type to search or add a class"


class _Offer(NamedTuple):
    label: str
    note: str


class Screen:
    def __init__(self, session: Session) -> None:
        self._session, self._shown = session, Buffer(read_only=True)
        self._search = Buffer(multiline=False, on_text_changed=lambda _: self._offer())
        self._ask()
        typing = Window(BufferControl(self._search, [BeforeInput("> ")]), height=1)
        parts = [
            _lines(self._heading, "reverse"),
            Window(BufferControl(self._shown, focusable=False), wrap_lines=True),
            Window(height=1, char="─"),
            Window(FormattedTextControl(self._choices), height=_SHOWN),
            typing,
            _lines(self._status, "reverse"),
            _lines(lambda: f"{_FOR_SEVERAL if self._is_ticking else _FOR_ONE}\n{_KEYS}", ""),
        ]
        self._application: Application[None] = Application(
            Layout(HSplit(parts), typing),
            key_bindings=self._keys(),
            full_screen=True,
            refresh_interval=1,
        )

    def run(self) -> None:
        if self._session.question:
            self._application.run(set_exception_handler=False)

    def _ask(self) -> None:
        """Show a new text. Rank its classes only once, so that a new model cannot reorder them."""
        self._classes, self._ticked = self._session.classes(), list[str]()
        self._is_ticking = self._session.several
        self._search.reset()
        self._offer()
        self._show_from(0)

    def _show_from(self, start: int) -> None:
        if question := self._session.question:
            text = self._session.corpus.texts.string(question.row)
            self._start = start if 0 <= start < len(text) else 0
            lines = filter(str.strip, text[self._start :].split("\n"))
            shown = "\n".join(map(_visible, lines))
            self._shown.set_document(Document(shown, 0), bypass_readonly=True)

    def _offer(self) -> None:
        typed, classes = " ".join(printable(self._search.text).split()), self._classes
        words = _plain(typed).split()
        found = [label for label in classes if all(word in _plain(label) for word in words)]
        found.sort(key=lambda label: _plain(label).split() != words)
        is_new = bool(typed) and not (found and _plain(found[0]).split() == words)
        self._offers = [
            _Offer(label, "" if (chance := classes[label]) is None else f"{chance:.0%}")
            for label in found[: _SHOWN - is_new]
        ] + [_Offer(typed, "new")] * is_new
        self._marked = 0

    def _heading(self) -> str:
        kind, answers = (
            _visible(self._session.title()),
            counted(len(self._session.answers), "answer"),
        )
        return f"{kind} | {answers} in {printable(self._session.table.name)}"

    def _choices(self) -> StyleAndTextTuples:
        lines: StyleAndTextTuples = []
        for at, (label, note) in enumerate(self._offers):
            tick = ("[x] " if label in self._ticked else "[ ] ") if self._is_ticking else ""
            line = f"{' ' if self._search.text else at + 1} {note:>4} {tick}{_visible(label)}\n"
            lines.append(("bold", f">{line}") if at == self._marked else ("", f" {line}"))
        return lines or [("", "There are no classes yet. Type a name for this text's class.")]

    def _status(self) -> str:
        session = self._session
        session.keep_up()
        status = session.trouble or (session.advice.status if session.advice else "No model yet")
        return printable(status) + (" | training" if session.is_training else "")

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
            self._offer()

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

        for at in range(_SHOWN):
            bind(str(at + 1), partial(self._digit, at), unless_typing=True)
        bind("0", partial(session.answer, []), unless_typing=True)
        bind("+", lambda: setattr(self, "_is_ticking", True), unless_typing=True)
        bind("enter", self._enter)
        bind("tab", session.skip)
        bind("c-z", session.undo)
        bind("up", partial(self._move, -1))
        bind("down", partial(self._move, 1))
        bind("pagedown", lambda: self._show_from(self._start + _SCROLLED))
        bind("pageup", lambda: self._show_from(self._start - _SCROLLED))
        for key in "c-c", "c-d":
            bind(key, lambda: self._application.exit())
        return keys


def _lines(text: Callable[[], str], style: str) -> Window:
    return Window(FormattedTextControl(text), style=style, wrap_lines=True, dont_extend_height=True)


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().replace("_", " ")


def _visible(text: str) -> str:
    """Escape the control characters, which a terminal would otherwise act on."""
    return "".join(
        char.encode("unicode_escape").decode() if _is_command(char) else char
        for char in text.rstrip("\r").replace("\t", " ")
    )


def _is_command(char: str) -> bool:
    is_override = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"  # bidi controls
    return is_override or unicodedata.category(char) in ("Cc", "Zl", "Zp")
