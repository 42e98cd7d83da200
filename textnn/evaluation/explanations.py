"""Explanations as records."""

from collections.abc import Iterator
from typing import Any

from textnn.evaluation.attribution import attribute
from textnn.model.decisions import rounded
from textnn.model.model import Model
from textnn.options import Rule
from textnn.text.texts import Texts


def explanations(model: Model, texts: list[str], label: Any, top: int) -> Iterator[dict]:
    """Explain each text's likeliest label, or the one given."""
    rule = Rule(score=label) if label is not None else Rule(k=1) if model.labels else Rule()
    decisions = model.decide(Texts.of(texts), rule)
    answers = list(
        zip(decisions.columns.tolist(), rounded(decisions.values, model.task.digits), strict=True)
    )
    for text, answer in zip(texts, decisions.split(answers), strict=True):
        column, value = answer[0] if answer else (0, None)
        record: dict[str, Any] = {"text": text, "prediction": value}
        if model.labels:
            record |= {"prediction": model.labels[column] if answer else None, "probability": value}
        words: dict[tuple, dict[str, Any]] = {}
        for start, end, weight in attribute(model, text, column):
            entry = {"word": text[start:end], "weight": _short(weight, model), "spans": []}
            words.setdefault((text[start:end].casefold(), weight), entry)["spans"].append(
                [start, end]
            )
        ranked = sorted(words.values(), key=lambda word: -word["weight"])
        record["words"] = [word for word in ranked[:top] if word["weight"] > 0]
        record["against"] = [word for word in ranked[::-1][:top] if word["weight"] < 0]
        yield record


def _short(weight: float, model: Model) -> float:
    return round(weight, 4) if model.task.has_labels else float(f"{weight:.5g}")
