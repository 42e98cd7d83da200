"""Prunes a model to a size: fewer columns in its table, and only the rows that matter most."""

from dataclasses import replace

import numpy as np

from textnn.averages.features import Vocabulary
from textnn.averages.table import StoredTable
from textnn.compiled import Floats
from textnn.errors import TextnnError
from textnn.model.file import dumps
from textnn.model.mlp import MLP
from textnn.model.model import Model

_TERM_BYTES, _VECTOR_BYTES = 16, 12  # a row's key, scale and so on, beside its numbers
_HEADER_SLACK = 256  # the header's offsets grow by some digits
_MIN_ROWS = 100
_VECTOR_SHARE = 0.6
_KEPT_ENERGY = 0.97
_SAMPLE_ROWS = 50_000


def shrink(model: Model, size: int) -> Model:
    """Return a model whose file has at most `size` bytes."""
    if (whole := len(dumps(model))) <= size:
        return model
    # The scores stay for the record, under a name that does not vouch for the smaller model.
    about = model.about | {"validation": None, "shrunk_to": size}
    about.setdefault("validation_before_shrinking", model.about["validation"])
    model = replace(model, fingerprints=None, about=about)
    order = np.empty(0, int)
    if model.vocabulary and model.table:
        uses = _uses(model.vocabulary, model.about["rows"])
        model = _narrowed(model, model.table, uses)
        order = np.argsort(-uses * _squared_lengths(model.table), kind="stable")
    least = len(dumps(_pruned(model, order[:_MIN_ROWS], _MIN_ROWS))) + _HEADER_SLACK
    if least > size:
        raise TextnnError(
            f"this model cannot get below {min(least, whole):,} bytes: give a larger --size"
        )
    spare, vectors = size - least, 0
    term_bytes = model.table.codes.shape[1] + _TERM_BYTES if model.table else 1
    if model.vectors:
        row_bytes = len(model.vectors.centre) + _VECTOR_BYTES
        share = max(spare * _VECTOR_SHARE, spare - len(order) * term_bytes)
        vectors = min(len(model.vectors.keys), int(share) // row_bytes)
        spare -= vectors * row_bytes
    terms = spare // term_bytes
    return _pruned(model, order[: _MIN_ROWS + terms], _MIN_ROWS + vectors)


def _uses(vocabulary: Vocabulary, rows: int) -> Floats:
    """Estimate how much of each term's row goes into the average of a new text."""
    # Good-Turing: a term seen once turns up less often than once in as many new texts.
    shares = np.maximum(vocabulary.documents - 0.7 / rows, 0.1 / rows)
    shares[vocabulary.words + vocabulary.pairs :] *= 0.01  # n-grams serve only unseen words
    shares[vocabulary.words : vocabulary.words + vocabulary.pairs] *= 0.3
    return shares * vocabulary.weights**2


def _squared_lengths(table: StoredTable | None) -> Floats:
    assert table is not None
    return np.einsum("ij,ij->i", table.codes, table.codes, dtype=np.float32) * table.scales**2


def _narrowed(model: Model, table: StoredTable, uses: Floats) -> Model:
    """Keep the table's principal directions, and turn the MLP's first layers to match."""
    sample = np.argsort(-uses, kind="stable")[:_SAMPLE_ROWS]
    rows = table.values(sample) * np.sqrt(uses[sample])[:, None]
    energies, directions = np.linalg.eigh((rows.T @ rows).astype(float))
    needed = np.searchsorted(np.cumsum(energies[::-1]), _KEPT_ENERGY * energies.sum()) + 1
    basis = directions[:, ::-1][:, : -(-needed // 8) * 8].astype(np.float32)  # 8 fill a register
    arrays = dict(model.mlp.arrays)
    first = "hidden0.kernel" if "hidden0.kernel" in arrays else "output.kernel"
    for name in {first, "bypass.kernel"} & arrays.keys():
        learned, frozen = np.split(arrays[name], [len(basis)])
        arrays[name] = np.vstack([basis.T @ learned, frozen])
    narrow = StoredTable.of(table.values() @ basis)
    return replace(model, table=narrow, mlp=MLP(arrays, model.mlp.activation))


def _pruned(model: Model, terms: np.ndarray, vectors: int) -> Model:
    if (old := model.vocabulary) and model.table:
        kept = np.sort(terms)
        words, end = np.searchsorted(kept, [old.words, old.words + old.pairs]).tolist()
        # Pairs are scaled to one length together, so those left must not grow to fill it.
        uses = _uses(old, model.about["rows"])
        left = uses[kept[words:end]].sum() / max(uses[old.words :][: old.pairs].sum(), 1e-30)
        word_share, pair_share, gram_share = old.group_weights
        vocabulary = replace(
            old,
            keys=old.keys[kept],
            weights=old.weights[kept],
            documents=old.documents[kept],
            words=words,
            pairs=end - words,
            spelled_from=words,
            group_weights=(word_share, pair_share * float(np.sqrt(left)), gram_share),
        )
        table = StoredTable(model.table.codes[kept], model.table.scales[kept])
        model = replace(model, vocabulary=vocabulary, table=table)
    if frozen := model.vectors:
        table = StoredTable(frozen.table.codes[:vectors], frozen.table.scales[:vectors])
        model = replace(model, vectors=replace(frozen, keys=frozen.keys[:vectors], table=table))
    return model
