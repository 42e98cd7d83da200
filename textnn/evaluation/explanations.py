"""Explanations as records, and as lines for a terminal."""

from collections.abc import Iterator
from typing import Any

import click

from textnn.evaluation.attribution import attribute
from textnn.model.model import Model
from textnn.options import Rule
from textnn.prediction.streams import rounded
from textnn.text.texts import Texts

# Users' text must not move the cursor or recolour the terminal.
_PRINTABLE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
_STRONG, _FAINT = 0.5, 0.15


def explanations(model: Model, texts: list[str], label: str | None, top: int) -> Iterator[dict]:
    """Explain each text's likeliest label, or the one given."""
    rule = Rule(score=label) if label is not None else Rule(k=1) if model.labels else Rule()
    decisions = model.decide(Texts.of(texts), rule)
    answers = list(zip(decisions.columns.tolist(), rounded(model, decisions.values), strict=True))
    for text, answer in zip(texts, decisions.split(answers), strict=True):
        column, value = answer[0] if answer else (0, None)
        record: dict[str, Any] = {"text": text, "prediction": value}
        if model.labels:
            record |= {"prediction": model.labels[column] if answer else None, "probability": value}
        words: dict[tuple, dict[str, Any]] = {}
        for start, end, weight in attribute(model, text, column):
            entry = {"word": text[start:end], "weight": round(weight, 4), "spans": []}
            words.setdefault((text[start:end].casefold(), weight), entry)["spans"].append(
                [start, end]
            )
        ranked = sorted(words.values(), key=lambda word: -word["weight"])
        record["words"] = [word for word in ranked[:top] if word["weight"] > 0]
        record["against"] = [word for word in ranked[::-1][:top] if word["weight"] < 0]
        yield record


def for_terminal(record: dict[str, Any]) -> str:
    """Colour the words for the prediction green, and those against it red."""
    text, words = record["text"].translate(_PRINTABLE), record["words"] + record["against"]
    if record["prediction"] is None:
        return "(empty text)\n"
    largest = max((abs(word["weight"]) for word in words), default=1)
    marks = sorted((*span, word["weight"] / largest) for word in words for span in word["spans"])
    pieces, at = [], 0
    for start, end, share in marks:
        if start >= at and abs(share) >= _FAINT:
            colour, bold = "green" if share > 0 else "red", abs(share) >= _STRONG
            pieces += [text[at:start], click.style(text[start:end], colour, bold=bold)]
            at = end
    answer = [str(record[key]) for key in ("prediction", "probability") if key in record]
    lines = [click.style("\t".join(answer), bold=True), "  " + "".join(pieces) + text[at:]]
    for title, key in (("for", "words"), ("against", "against")):
        if shown := [f"{word['word']} {word['weight']:+.2f}" for word in record[key]]:
            lines.append(f"  {title}: {', '.join(shown)}".translate(_PRINTABLE))
    return "\n".join(lines) + "\n"
