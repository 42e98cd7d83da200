"""Lists of turns with roles, in the shapes that language models are fine-tuned on."""

import re
from collections.abc import Iterable
from typing import Any, Self

_CONTENT_KEYS = ("content", "value", "parts", "text")
_ROLES = dict.fromkeys(("user", "human"), "user")
_ROLES |= dict.fromkeys(("assistant", "gpt", "model", "ai", "bot", "chatbot"), "assistant")
_NOTHING = (None, "")
_SPOKEN_PARTS = (None, "text", "input_text", "output_text")
# Open models write their reasoning, calls and results at the start of a turn's text.
_ASIDES = re.compile(
    r"\A(?:\s*+<(think|thinking|tool_call|tool_response)>.*?</\1>\s*+)+", re.DOTALL
)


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
    role = turn.get("role") or turn.get("from") if isinstance(turn, dict) else None
    return _ROLES.get(role) or _usual(role) if isinstance(role, str) else None


def is_chat(value: Any) -> bool:
    """Between its turns, a chat may have calls and results, which have only a type."""
    has_words = False
    for turn in value if isinstance(value, list) else ():
        if not ((role := role_of(turn)) or (isinstance(turn, dict) and "type" in turn)):
            return False
        has_words |= role in ("user", "assistant") and not turn.keys().isdisjoint(_CONTENT_KEYS)
    return has_words


def spoken(chat: list[dict[str, Any]], role: str) -> Turns:
    role, roles = _usual(role), list(map(role_of, chat))
    said = [_words(_content(turn)) for turn, own in zip(chat, roles, strict=True) if own == role]
    has_answered = roles[-1] == role and said[-1] not in _NOTHING and not _calls(chat[-1])
    return Turns([x for x in said if x not in _NOTHING], role != "assistant" or has_answered)


def _usual(role: str) -> str:
    return _ROLES.get(folded := role.strip().lower(), folded)


def _calls(turn: dict[str, Any]) -> bool:
    """Whether the assistant has called a tool, and so has its answer still to give."""
    parts = turn["content"] if isinstance(turn.get("content"), list) else []
    kinds = [part.get("type") for part in parts if isinstance(part, dict)]
    return bool(turn.get("tool_calls") or turn.get("function_call") or "tool_use" in kinds)


def _content(turn: dict[str, Any]) -> Any:
    return next((turn[key] for key in _CONTENT_KEYS if turn.get(key) is not None), None)


def _words(content: Any) -> Any:
    """What was said, without images, a model's reasoning, its calls or their results."""
    if isinstance(content, dict):
        is_spoken = content.get("type") in _SPOKEN_PARTS and not content.get("thought")
        return _words(_content(content)) if is_spoken else None
    if isinstance(content, list) and dict in map(type, content):
        return " ".join(str(part) for part in map(_words, content) if part)
    return _ASIDES.sub("", content) if isinstance(content, str) and "<" in content else content
