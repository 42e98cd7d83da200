"""Lists of turns with roles, in the shapes that language models are fine-tuned on."""

from collections.abc import Iterable
from typing import Any, Self

_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "value", "parts", "text")
_ROLES = dict.fromkeys(("user", "human"), "user")
_ROLES |= dict.fromkeys(("assistant", "gpt", "model", "ai", "bot", "chatbot"), "assistant")


class Turns(tuple):
    """What one role said."""

    is_over: bool  # False for an assistant that has still to answer the user's last turn

    def __new__(cls, said: Iterable[Any], is_over: bool = True) -> Self:
        turns = super().__new__(cls, said)
        turns.is_over = is_over
        return turns

    @property
    def last(self) -> Any:
        return self[-1] if self.is_over else None


def role_of(turn: Any) -> str | None:
    """Return a turn's role, with synonyms mapped to "user" and "assistant"; None for no turn."""
    if not isinstance(turn, dict) or turn.keys().isdisjoint(_CONTENT_KEYS):
        return None
    return next((_usual(turn[key]) for key in _ROLE_KEYS if isinstance(turn.get(key), str)), None)


def is_chat(value: Any) -> bool:
    roles = list(map(role_of, value)) if isinstance(value, list) else []
    return all(roles) and ("user" in roles or "assistant" in roles)


def spoken(chat: list[dict[str, Any]], role: str) -> Turns:
    role, roles = _usual(role), list(map(role_of, chat))
    said = [_words(turn) for turn, own in zip(chat, roles, strict=True) if own == role]
    return Turns(said, is_over=role != "assistant" or roles[-1] == role)


def _usual(role: str) -> str:
    return _ROLES.get(folded := role.strip().lower(), folded)


def _words(content: Any) -> Any:
    """A turn's content may be a list of parts, of which images and calls hold no text."""
    if isinstance(content, dict):
        held = (content[key] for key in _CONTENT_KEYS if content.get(key) is not None)
        return _words(next(held, None))
    if isinstance(content, list) and content and isinstance(content[0], dict):
        return " ".join(str(part) for part in map(_words, content) if part)
    return content
