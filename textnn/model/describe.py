"""The facts about a model or a vector file that `info` shows."""

from typing import Any

import smart_open

from textnn.model import file as storage
from textnn.text import tokens
from textnn.vectors.formats import read_vectors

_SHOWN_WORDS = 10


def describe(path: str) -> dict[str, Any]:
    with smart_open.open(path, "rb") as stream:
        is_model = stream.read(10)[8:] == b'{"'  # where a safetensors header starts
    if not is_model and not path.endswith(".textnn"):
        vectors = read_vectors(path, max_numbers=100_000)
        first = vectors.words[:_SHOWN_WORDS]
        return {"kind": "vectors", "width": vectors.table.shape[1], **vectors.made, "first": first}
    model = storage.load(path)
    facts = {
        "kind": "model",
        "format": storage.FORMAT,
        "tokenizer": tokens.VERSION,
        "task": model.task,
        "labels": model.labels,
        "threshold": model.threshold,
    }
    if terms := model.vocabulary:
        grams = len(terms.keys) - terms.words - terms.pairs
        facts["terms"] = {"words": terms.words, "pairs": terms.pairs, "character_ngrams": grams}
    facts["words_with_vectors"] = len(model.vectors.keys) if model.vectors else 0
    return facts | {name: value for name, value in model.about.items() if name != "history"}
