"""The model file: safetensors arrays with JSON metadata, and nothing that runs on load."""

import json
import os
import zlib
from typing import Any

import numpy as np
import safetensors.numpy

from textnn.averages.features import FrozenVectors, Vocabulary
from textnn.averages.table import StoredTable
from textnn.errors import TextnnError
from textnn.model.mlp import MLP
from textnn.model.model import Model
from textnn.text import tokens

FORMAT = 1
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
_VOCABULARY_FIELDS = ("words", "pairs", "unseen_weight", "group_weights", "spelled_from")


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model written by `textnn train` or by an estimator's `save`."""
    name = os.fspath(path)
    try:
        if name.endswith(".textnn") and "://" not in name:
            opener: Any = open  # spares the usual case smart_open's slow import
        else:
            from smart_open import open as opener
        with opener(name, "rb") as stream:
            return loads(stream.read(), name)
    except FileNotFoundError as error:
        raise TextnnError(
            f"{name}: no such model. Make one with `textnn train`, or name it with -m"
        ) from error


def dumps(model: Model) -> bytes:
    arrays: dict[str, Any] = {f"mlp.{name}": array for name, array in model.mlp.arrays.items()}
    arrays["priors"] = model.priors
    facts: dict[str, Any] = {
        "format": FORMAT,
        "tokenizer": tokens.VERSION,
        "task": model.task,
        "labels": model.labels,
        "activation": model.mlp.activation,
        "threshold": model.threshold,
        "about": model.about,
    }
    if model.fingerprints is not None:
        arrays["fingerprints"] = model.fingerprints
    if (vocabulary := model.vocabulary) and model.table:
        facts["vocabulary"] = {name: getattr(vocabulary, name) for name in _VOCABULARY_FIELDS}
        arrays["terms.keys"] = vocabulary.keys
        arrays["terms.weights"] = vocabulary.weights.astype(np.float16)
        arrays["terms.documents"] = vocabulary.documents.astype(np.float16)
        arrays["terms.codes"], arrays["terms.scales"] = model.table
    if vectors := model.vectors:
        facts["vectors"] = {"weighted": vectors.weighted, "gain": vectors.gain}
        arrays["vectors.keys"], arrays["vectors.centre"] = vectors.keys, vectors.centre
        arrays["vectors.codes"], arrays["vectors.scales"] = vectors.table
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    facts["checksum"] = _checksum(facts, arrays)
    return safetensors.numpy.save(arrays, {"textnn": json.dumps(facts)})


def loads(data: bytes, name: str = "the model") -> Model:
    try:
        size = min(int.from_bytes(data[:8], "little"), _MAX_HEADER_BYTES)
        facts = json.loads(json.loads(data[8 : 8 + size])["__metadata__"]["textnn"])
        newer = facts["format"] > FORMAT or facts["tokenizer"] > tokens.VERSION
        if not newer:
            arrays = safetensors.numpy.load(data)
            if facts.pop("checksum") != _checksum(facts, arrays):
                raise ValueError("wrong checksum")
            return _assemble(facts, arrays)
    except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise TextnnError(
            f"{name} is not a textnn model, or is truncated or altered. Copy or train it again"
        ) from error
    raise TextnnError(f"{name} is in a newer format ({facts['format']}): upgrade textnn")


def _checksum(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().data, checksum)
    return checksum


def _assemble(facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    def table(part: str) -> StoredTable:
        keys, codes, scales = (arrays[f"{part}.{name}"] for name in ("keys", "codes", "scales"))
        if not len(keys) == len(codes) == len(scales) == len(arrays.get(f"{part}.weights", keys)):
            raise ValueError("the kernels trust these lengths")
        return StoredTable(
            codes.copy(), scales.copy()
        )  # NumPy asks for huge pages: faster look-ups

    vocabulary = terms = vectors = None
    if "vocabulary" in facts:
        weights, documents = (
            arrays[f"terms.{name}"].astype(np.float32) for name in ("weights", "documents")
        )
        vocabulary = Vocabulary(arrays["terms.keys"], weights, documents, **facts["vocabulary"])
        terms = table("terms")
    if "vectors" in facts:
        keys, centre = arrays["vectors.keys"], arrays["vectors.centre"]
        vectors = FrozenVectors(keys, table("vectors"), centre=centre, **facts["vectors"])
    layers = {name[4:]: array for name, array in arrays.items() if name.startswith("mlp.")}
    return Model(
        task=facts["task"],
        labels=facts["labels"],
        vocabulary=vocabulary,
        table=terms,
        vectors=vectors,
        mlp=MLP(layers, facts["activation"]),
        priors=arrays["priors"],
        threshold=facts["threshold"],
        fingerprints=arrays.get("fingerprints"),
        about=facts["about"],
    )
