"""An encoder's folder: what its settings say, and whether we can run it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors import SafetensorError, safe_open

from textnn.encoder import pieces
from textnn.encoder.architecture import Json, Unsupported, architecture, context, require_usual
from textnn.encoder.encoder import Encoder
from textnn.encoder.facts import Facts
from textnn.encoder.settings import (
    OLDER_NAMES,
    TOKENISER_CONFIG,
    TRANSFORMER,
    configured,
    overruled,
)
from textnn.encoder.weights import Weights, renamed, rounded
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

WEIGHTS, TOKENISER = "model.safetensors", "tokenizer.json"
CONFIG, MODULES, POOLING = "config.json", "modules.json", "1_Pooling/config.json"
PROMPTS, ADAPTER, README = "config_sentence_transformers.json", "adapter_config.json", "README.md"
REQUIRED = (CONFIG, TOKENISER, WEIGHTS)
SETTINGS = (CONFIG, MODULES, POOLING, TRANSFORMER, *OLDER_NAMES, PROMPTS, TOKENISER_CONFIG, ADAPTER)
_USUAL_MODULES = [("Transformer", ""), ("Pooling", "1_Pooling")]  # with their folders

# Older files have a flag for each pooling, and newer ones its name.
POOLING_NAMES = {
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",
    "cls": "first",
    "cls_token": "first",
    "max": "max",
    "max_tokens": "max",
    "lasttoken": "last",
}


def refusal(name: str, reason: str) -> TextnnError:
    return TextnnError(
        f"cannot use {name} as an encoder: {reason}. Name a sentence-transformers model of the "
        f"BERT, ModernBERT, MPNet, RoBERTa or XLM-R type, or use {Option('encoder', 'english')} or "
        f"{Option('encoder', 'multilingual')}"
    )


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        raise refusal(name, str(reason)) from None


def settings(name: str, folder: Path, files: set[str], to_tune: bool) -> Json:
    """Read the small files, and refuse what we cannot run. `files` are all that the model has."""
    with _refusing(name):
        return _facts(name, folder, files, to_tune)


def _configs(folder: Path, files: set[str]) -> tuple[Json, Json, Json]:
    """Return the settings of the layers, of the tokeniser and of the Transformer module."""
    config, tokeniser = (_first(folder, files, file) for file in (CONFIG, TOKENISER_CONFIG))
    transformer = _first(folder, files, TRANSFORMER, *OLDER_NAMES)
    return *overruled(config, tokeniser, transformer), transformer


def _facts(name: str, folder: Path, files: set[str], to_tune: bool) -> Json:
    if CONFIG not in files:
        raise Unsupported(f"it has no {CONFIG}")
    config, tokeniser, transformer = _configs(folder, files)
    modules, pooling, prompts = (
        _first(folder, files, file) for file in (MODULES, POOLING, PROMPTS)
    )
    layers = architecture(config)
    if missing := [file for file in REQUIRED if file not in files]:
        raise Unsupported(f"it has no {missing[0]}")
    if ADAPTER in files:
        raise Unsupported("its adapter is not merged into its weights")
    require_usual(prompts, {"truncate_dim": None}, PROMPTS)
    if reason := _no_sentence_encoder(config, modules, files):
        if not to_tune:
            raise TextnnError(
                f"cannot use {name} as it is: {reason}. Add {Option('fine_tune', True)} to train "
                f"it on your labels, or use {Option('encoder', 'english')}"
            )
        pooling = {"pooling_mode": "mean"}
    prefix = _prefix(prompts) or ("query: " if _is_e5(name, folder) else "")
    if prefix and not pooling.get("include_prompt", True):
        raise Unsupported("it leaves its prefix out of its pooling")
    longest = tokeniser.get("model_max_length") or tokeniser.get("max_len") or context(config)
    return {
        **layers,
        "pooling": _pooling(pooling),
        "prefix": prefix,
        "lower_case": bool(transformer.get("do_lower_case")),
        "max_tokens": int(min(longest, context(config))),
        # Only BERT sentence encoders stay accurate with int8 products. Other models have a few huge
        # activations, which set the scale so that the rest round to zero.
        "float_products": bool(reason) or config["model_type"] != "bert",
    }


def read(name: str, revision: str, folder: Path, to_tune: bool, segments: bool) -> Encoder:
    """Read a folder that has all of its files."""
    found = settings(name, folder, files_in(folder), to_tune)
    facts = Facts(name, revision, **found, segments=segments)
    config, tokeniser, _ = _configs(folder, files_in(folder))
    with _refusing(name):
        description = configured(_json(folder / TOKENISER), tokeniser, config["model_type"])
    checkpoint = partial(_weights, folder / WEIGHTS, facts, config)
    arrays = rounded(checkpoint()) | {"tokeniser": pieces.packed(description)}
    encoder = Encoder(facts, arrays, checkpoint)
    if len(pieces.splitter(arrays["tokeniser"], False)([""])[0]) < 2:
        raise refusal(name, "its tokeniser does not mark the start and the end of a text")
    encoder.encode([""])  # weights that do not fit together fail now, and not in training
    return encoder


def files_in(folder: Path) -> set[str]:
    return {file for file in (*REQUIRED, *SETTINGS) if (folder / file).is_file()}


def _first(folder: Path, files: set[str], *names: str) -> Any:
    """Read the first of these files that the model has. With none, it has no such settings."""
    return next((_json(folder / name) for name in names if name in files), {})


def _json(path: Path) -> Any:
    try:
        return orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, error: object) -> TextnnError:
    return TextnnError(f"{path} is damaged ({error}): delete it, and download it again")


def _no_sentence_encoder(config: Json, modules: list[Any], files: set[str]) -> str:
    """Say why its pooled token states do not stand for a text's meaning, if they do not."""
    if any("ForSequenceClassification" in head for head in config.get("architectures") or []):
        return "it is a cross-encoder or a classifier, not a sentence encoder"
    if missing := [file for file in (MODULES, POOLING) if file not in files]:
        return f"it has no {missing[0]}, so it was not trained as a sentence encoder"
    found = [
        (re.sub(r"^sentence_transformers\..*\.", "", module["type"]), module.get("path"))
        for module in modules
    ]
    for kind, _ in found:
        if kind not in ("Transformer", "Pooling", "Normalize"):
            return f"it has a {kind} module"
    if found[:2] != _USUAL_MODULES or any(kind != "Normalize" for kind, _ in found[2:]):
        return f"its {MODULES} does not have the usual order and folders"
    return ""


def _pooling(pooling: Json) -> str:
    flagged = [
        key.removeprefix("pooling_mode_")
        for key, chosen in pooling.items()
        if key.startswith("pooling_mode_") and chosen
    ]
    modes = pooling.get("pooling_mode") or flagged
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in POOLING_NAMES:
        raise Unsupported(f"its pooling is {mode or 'not stated'}")
    return POOLING_NAMES[mode]


def _prefix(prompts: Json) -> str:
    """Choose the model's prompt for classification, else its default one, else none."""
    offered = {key.lower(): text for key, text in (prompts.get("prompts") or {}).items()}
    for key in ("classification", (prompts.get("default_prompt_name") or "").lower()):
        if offered.get(key):
            return offered[key]
    return ""


def _is_e5(name: str, folder: Path) -> bool:
    """These models want a prefix for every task, and only their README says so."""
    if re.search(r"(?<![a-z0-9])e5(?![a-z0-9])", Path(name).name.lower()):
        return True
    readme = folder / README
    return readme.is_file() and b'should start with "query: "' in readme.read_bytes()


def _weights(path: Path, facts: Facts, config: Json) -> Weights:
    import ml_dtypes  # noqa: F401 (gives NumPy bfloat16)

    try:
        with safe_open(path, "numpy") as file:
            keys = {_usual_name(key): key for key in file.keys()}  # noqa: SIM118 (not a dict)

            def tensor(name: str) -> np.ndarray:
                if name not in keys:
                    raise refusal(facts.name, f"its weights lack {name}")
                return file.get_tensor(keys[name]).astype(np.float32, copy=False)

            yield from renamed(tensor, config, facts)
    except SafetensorError as error:
        raise _damaged(path, error) from None


def _usual_name(key: str) -> str:
    return (
        re.sub(r"^(bert|roberta|mpnet|model)\.", "", key)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias")
    )
