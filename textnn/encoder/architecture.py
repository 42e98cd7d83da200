"""Reads a checkpoint's config.json as transformers does."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

FAMILIES = ("bert", "modernbert", "mpnet", "roberta", "xlm-roberta")
# A longer context is cut to this, since attention's time and memory grow with its square.
MOST_TOKENS = 1024
_LOCAL, _GLOBAL = "sliding_attention", "full_attention"
_ROTARY_BASES = {_LOCAL: ("local_rope_theta", 10_000), _GLOBAL: ("global_rope_theta", 160_000)}


class Unsupported(Exception):
    """A setting that would change the output, and that we cannot follow. Its text says which."""


def require_usual(settings: Json, usual: Mapping[str, Any], file: str) -> None:
    """Refuse a setting that is given, and has not its usual value."""
    for key, value in usual.items():
        if settings.get(key) not in (None, {}, value):
            raise Unsupported(f"its {file} sets {key} to {settings[key]}")


def architecture(config: Json) -> Json:
    """Return the `Facts` that describe the layers."""
    if (kind := config.get("model_type")) not in FAMILIES:
        raise Unsupported(f"its type is {kind}")
    if any(map(config.get, ("auto_map", "is_decoder", "is_causal"))):
        raise Unsupported(f"it is not a plain {kind} encoder")
    is_modern = kind == "modernbert"
    activation = config.get("hidden_activation" if is_modern else "hidden_act", "gelu")
    if activation != "gelu":
        raise Unsupported(f"its activation is {activation}, not gelu")
    usual = {"quantization_config": None, "relative_attention_num_buckets": 32}
    require_usual(config, usual, "config.json")
    sizes = {"layers": config["num_hidden_layers"], "heads": config["num_attention_heads"]}
    if is_modern:
        return sizes | _modern(config)
    if (positions := config.get("position_embedding_type", "absolute")) != "absolute":
        raise Unsupported(f"its positions are {positions}, not absolute")
    return sizes | {"epsilon": float(config.get("layer_norm_eps", 1e-12))}


def first_position(config: Json) -> int:
    """Return the row of the position embeddings that a text's first token gets."""
    if config["model_type"] in ("roberta", "xlm-roberta"):
        return config.get("pad_token_id", 1) + 1
    return 2 if config["model_type"] == "mpnet" else 0


def context(config: Json) -> int:
    """Return the most tokens that we let it read."""
    usual = 8192 if config["model_type"] == "modernbert" else 512
    return min(config.get("max_position_embeddings", usual) - first_position(config), MOST_TOKENS)


def _modern(config: Json) -> Json:
    every = config.get("global_attn_every_n_layers", 3)
    kinds = config.get("layer_types") or [
        _LOCAL if layer % every else _GLOBAL for layer in range(config["num_hidden_layers"])
    ]
    return {
        "epsilon": float(config.get("norm_eps", 1e-5)),
        "pre_norm": True,
        "gated": True,
        "rotary_bases": [_rotary_base(config, kind) for kind in kinds],
        "local_layers": [layer for layer, kind in enumerate(kinds) if kind == _LOCAL],
        "reach": config.get("sliding_window") or config.get("local_attention", 128) // 2,
    }


def _rotary_base(config: Json, kind: str) -> float:
    """transformers 5 writes `rope_parameters`, where 4 wrote a key for each kind of layer."""
    older_key, default = _ROTARY_BASES[kind]
    given = (config.get("rope_parameters") or {}).get(kind) or {}
    for scaling in given, config.get("rope_scaling") or {}:
        require_usual(scaling, {"rope_type": "default", "type": "default"}, "config.json")
    # A local base of null stands for the global one.
    base = given.get("rope_theta") or config.get(older_key, default) or config["global_rope_theta"]
    return float(base)
