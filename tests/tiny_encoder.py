"""A tiny sentence encoder with random weights, in the files that a real one has."""

import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

MARKS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
CHARACTERS = string.ascii_lowercase + string.digits


def write_tiny_encoder(
    folder, words, *, seed=0, width=32, layers=2, heads=4, max_tokens=64, kind="bert"
):
    """Write the encoder into `folder`, and return that. Other words are split into letters."""
    folder = Path(folder)
    endings = [f"##{character}" for character in CHARACTERS]
    pieces = [*MARKS, *(word.lower() for word in words), *CHARACTERS, *string.punctuation, *endings]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    positions = max_tokens + (0 if kind in ("bert", "modernbert") else 2)
    files = {
        "config.json": {
            "architectures": ["BertModel"],
            "model_type": kind,
            "hidden_act": "gelu",
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "layer_norm_eps": 1e-12,
            "max_position_embeddings": positions,
            "num_attention_heads": heads,
            "num_hidden_layers": layers,
            "vocab_size": len(vocabulary),
        },
        "modules.json": [
            {
                "idx": at,
                "name": str(at),
                "path": path,
                "type": f"sentence_transformers.models.{kind}",
            }
            for at, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": width,
            "pooling_mode_cls_token": False,
            "pooling_mode_mean_tokens": True,
        },
        "sentence_bert_config.json": {"max_seq_length": max_tokens, "do_lower_case": False},
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer"},
        "tokenizer.json": _tokeniser(vocabulary),
    }
    if kind == "modernbert":
        files["config.json"] |= {"local_attention": 16, "global_attn_every_n_layers": 2}
        files["config.json"]["pad_token_id"] = vocabulary["[PAD]"]
        files["tokenizer_config.json"] = {"tokenizer_class": "PreTrainedTokenizerFast"}
        files["tokenizer_config.json"]["pad_token"] = "[PAD]"
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    weights = _weights(np.random.default_rng(seed), len(vocabulary), width, layers, positions)
    if kind == "mpnet":
        weights = _as_mpnet(weights, np.random.default_rng(seed), heads)
    if kind == "modernbert":
        weights = _as_modernbert(weights, np.random.default_rng(seed), layers)
    save_file(weights, folder / "model.safetensors")
    return folder


def change(folder, file, **changes):
    """Change some settings in one of an encoder's files."""
    path = folder / file
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def _weights(random, tokens, width, layers, positions):
    weights = {}

    def draw(name, shape, spread, mean=0):
        weights[name] = random.normal(mean, spread, shape).astype(np.float32)

    def norm(name):
        draw(f"{name}.LayerNorm.weight", width, 0.1, mean=1)
        draw(f"{name}.LayerNorm.bias", width, 0.1)

    def dense(name, inputs, outputs):
        draw(f"{name}.weight", (outputs, inputs), 0.7 / inputs**0.5)
        draw(f"{name}.bias", outputs, 0.1)

    draw("embeddings.word_embeddings.weight", (tokens, width), 1)
    draw("embeddings.position_embeddings.weight", (positions, width), 0.2)
    draw("embeddings.token_type_embeddings.weight", (2, width), 0.2)
    norm("embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            dense(f"{layer}.attention.{part}", width, width)
        norm(f"{layer}.attention.output")
        dense(f"{layer}.intermediate.dense", width, 4 * width)
        dense(f"{layer}.output.dense", 4 * width, width)
        norm(f"{layer}.output")
    return weights


def _as_mpnet(weights, random, heads):
    names = {"self.query": "attn.q", "self.key": "attn.k", "self.value": "attn.v"}
    names |= {"output.dense": "attn.o", "output.LayerNorm": "LayerNorm"}
    for old, new in names.items():
        weights = {k.replace(f"attention.{old}", f"attention.{new}"): v for k, v in weights.items()}
    del weights["embeddings.token_type_embeddings.weight"]
    bias = random.normal(0, 2, (32, heads)).astype(np.float32)
    return weights | {"encoder.relative_attention_bias.weight": bias}


def _as_modernbert(bert, random, layers):
    """It has biases too, which count only if its config.json asks for them."""
    weights = {"embeddings.tok_embeddings.weight": bert["embeddings.word_embeddings.weight"]}
    sources = {"embeddings.norm": ["embeddings.LayerNorm"]}
    for layer in range(layers):
        old, new = f"encoder.layer.{layer}", f"layers.{layer}"
        following = f"layers.{layer + 1}.attn_norm" if layer + 1 < layers else "final_norm"
        sources |= {
            f"{new}.attn.Wqkv": [f"{old}.attention.self.{x}" for x in ("query", "key", "value")],
            f"{new}.attn.Wo": [f"{old}.attention.output.dense"],
            f"{new}.mlp_norm": [f"{old}.attention.output.LayerNorm"],
            f"{new}.mlp.Wi": [f"{old}.intermediate.dense"] * 2,
            f"{new}.mlp.Wo": [f"{old}.output.dense"],
            following: [f"{old}.output.LayerNorm"],
        }
    for name, parts in sources.items():
        for kind in ("weight", "bias"):
            whole = np.concatenate([bert[f"{part}.{kind}"] for part in parts])
            # Shuffled, so that the gate differs from its twin. Doubled, so that positions matter.
            weights[f"{name}.{kind}"] = random.permutation(whole) * (2 if "qkv" in name else 1)
    return {f"model.{name}": array for name, array in weights.items()}


def _tokeniser(vocabulary):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": vocabulary[mark], "content": mark, "special": True, **flags} for mark in MARKS
        ],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", vocabulary["[CLS]"]],
            "sep": ["[SEP]", vocabulary["[SEP]"]],
        },
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
