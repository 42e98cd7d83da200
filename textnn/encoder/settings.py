"""Reads the settings of a sentence encoder and its tokeniser as sentence-transformers does.

A setting that would change the output is either followed or refused.
"""

from textnn.encoder.architecture import Json, Unsupported, require_usual

TRANSFORMER, TOKENISER_CONFIG = "sentence_bert_config.json", "tokenizer_config.json"
# Early releases named the first file after the family.
OLDER_NAMES = "sentence_roberta_config.json", "sentence_xlm-roberta_config.json"

_TEXT_OUTPUT = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
_USUAL_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": _TEXT_OUTPUT,
    "module_output_name": "token_embeddings",
    "tokenizer_name_or_path": None,
}
# These change only the speed, the precision or the padding, of which we have none.
_IDLE_FOR_MODEL = {
    "add_pooling_layer",
    "attn_implementation",
    "dtype",
    "torch_dtype",
    "trust_remote_code",
}
_IDLE_FOR_TEXTS = {"pad_to_multiple_of", "padding", "padding_side", "return_tensors", "truncation"}
# The keys of tokenizer_config.json that overrule BERT's normaliser, with their defaults.
_NORMALISER_KEYS = {
    "lowercase": ("do_lower_case", True),
    "strip_accents": ("strip_accents", None),
    "handle_chinese_chars": ("tokenize_chinese_chars", True),
}


def overruled(config: Json, tokeniser: Json, transformer: Json) -> tuple[Json, Json]:
    """Return config.json and tokenizer_config.json, as the Transformer module changes them."""

    def arguments(older: str, newer: str) -> Json:
        return transformer.get(older) or transformer.get(newer) or {}

    require_usual(transformer, _USUAL_TRANSFORMER, TRANSFORMER)
    _require_idle(arguments("model_args", "model_kwargs"), _IDLE_FOR_MODEL)
    if longest := transformer.get("max_seq_length"):
        tokeniser = tokeniser | {"model_max_length": longest}
    tokeniser = tokeniser | arguments("tokenizer_args", "processor_kwargs")
    processing = transformer.get("processing_kwargs") or {}
    for_texts = (processing.get("text") or {}) | (processing.get("common") or {})
    if longest := for_texts.pop("max_length", None):
        tokeniser["model_max_length"] = longest
    _require_idle(for_texts, _IDLE_FOR_TEXTS)
    usual = {"truncation_side": "right", "split_special_tokens": False}
    require_usual(tokeniser, usual, "tokeniser")
    return config | arguments("config_args", "config_kwargs"), tokeniser


def _require_idle(arguments: Json, idle: set[str]) -> None:
    require_usual(arguments, dict.fromkeys(arguments.keys() - idle), TRANSFORMER)


def configured(description: Json, tokeniser: Json, family: str) -> Json:
    """Return tokenizer.json as the tokeniser's class changes it, by its own settings."""
    side = (description.get("truncation") or {}).get("direction", "right").lower()
    require_usual({"truncation_side": side} | tokeniser, {"truncation_side": "right"}, "tokeniser")
    _require_same_marks(description, tokeniser)
    kind = (tokeniser.get("tokenizer_class") or family).lower().replace("-", "")
    normaliser, splitter = (description.get(key) or {} for key in ("normalizer", "pre_tokenizer"))
    changes: Json = {"model": description["model"]}
    if description["model"].get("dropout"):  # it would split a text differently each time
        changes["model"] = description["model"] | {"dropout": None}
    is_wordpiece = kind.startswith(("bert", "distilbert", "electra", "mpnet"))
    if is_wordpiece and normaliser.get("type") == "BertNormalizer":
        given = {own: tokeniser.get(*key) for own, key in _NORMALISER_KEYS.items()}
        changes["normalizer"] = normaliser | given
    if kind.startswith("roberta") and splitter.get("type") == "ByteLevel":
        given = {"add_prefix_space": bool(tokeniser.get("add_prefix_space"))}
        changes["pre_tokenizer"] = splitter | given
    if kind.startswith("xlmroberta"):
        require_usual(tokeniser, {"add_prefix_space": True}, "tokeniser")
    return description | changes


def _require_same_marks(description: Json, tokeniser: Json) -> None:
    """transformers would add the tokens that only its own settings name."""
    known = {token["content"] for token in description.get("added_tokens") or []}
    named = [
        *(tokeniser.get("added_tokens_decoder") or {}).values(),
        *(tokeniser.get("additional_special_tokens") or []),
        *(extra if isinstance(extra := tokeniser.get("extra_special_tokens"), list) else []),
    ]
    for token in named:
        if (text := token if isinstance(token, str) else token["content"]) not in known:
            raise Unsupported(f"its {TOKENISER_CONFIG} adds {text!r}, which tokenizer.json lacks")
