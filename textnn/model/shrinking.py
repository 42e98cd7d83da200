"""Prunes a model to a size: fewer columns in its table, and only the rows that matter most."""

from dataclasses import replace
from math import ceil

import numpy as np

from textnn.averages.base import Average
from textnn.averages.columns import ColumnAverage
from textnn.averages.learned import LearnedAverage, Vocabulary
from textnn.averages.table import NARROW_WIDTH, StoredTable
from textnn.averages.word_vectors import VectorAverage
from textnn.compiled import Floats
from textnn.model.model import Model, dumps
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_TERM_BYTES, _VECTOR_BYTES = 16, 12  # a row's key, scale and so on, beside its numbers
_HEADER_SLACK = 256  # the header's offsets grow by some digits
# If the encoder would leave the fast model fewer bytes than this, the encoder is dropped. So small
# a fast model would send it every text.
_LEAST_BESIDE_ENCODER = 1_000_000
_MIN_ROWS = 100
_VECTOR_SHARE, _COLUMNS_SHARE = 0.6, 0.3
_KEPT_ENERGY = 0.97
_SAMPLE_ROWS = 50_000


def shrink(model: Model, size: int, reserved: int = 0) -> Model:
    """Return a model whose file has at most `size` bytes, with room for `reserved` more in it."""
    if (whole := len(dumps(model)) + reserved) <= size:
        return model
    before = model.about.validation_before_shrinking or model.about.validation
    if model.second:
        fast = model.using_encoder("never")
        fast_bytes = len(dumps(fast))
        if size < whole - fast_bytes + min(fast_bytes, _LEAST_BESIDE_ENCODER):
            model, whole = fast, fast_bytes + reserved
    # The scores no longer hold for the smaller model, so they are kept under another name.
    about = replace(
        model.about, validation=None, validation_before_shrinking=before, shrunk_to=size
    )
    model = replace(model, promises=None, reference=None, about=about)
    model = replace(model, fingerprints=None, corpus_fingerprints=None)
    if whole + _HEADER_SLACK <= size:  # dropping the encoder was enough
        return model
    if columns := model.average(ColumnAverage):
        model = _with(model, _with_categories(columns, int(size * _COLUMNS_SHARE)))
    order, term_bytes = np.empty(0, int), 1
    if learned := model.average(LearnedAverage):
        uses = _uses(learned.vocabulary, about.rows)
        model, table = _narrowed(model, learned, uses)
        lengths = np.einsum("ij,ij->i", table.codes, table.codes, dtype=np.float32)
        order = np.argsort(-uses * lengths * table.scales**2, kind="stable")
        term_bytes = table.codes.shape[1] + _TERM_BYTES
    least = len(dumps(_pruned(model, order[:_MIN_ROWS], _MIN_ROWS))) + _HEADER_SLACK + reserved
    if least > size:
        raise TextnnError(
            f"this model cannot get below {min(least, whole):,} bytes: give a larger "
            f"{Option('size')}"
        )
    spare, vectors = size - least, 0
    if frozen := model.average(VectorAverage):
        row_bytes = frozen.width + _VECTOR_BYTES
        share = max(spare * _VECTOR_SHARE, spare - len(order) * term_bytes)
        vectors = min(len(frozen.keys), int(share) // row_bytes)
        spare -= vectors * row_bytes
    return _pruned(model, order[: _MIN_ROWS + spare // term_bytes], _MIN_ROWS + vectors)


def _uses(vocabulary: Vocabulary, rows: int) -> Floats:
    """Estimate how much of each term's row goes into the average of a new text."""
    # Good-Turing: a term seen once turns up less often than once in as many new texts.
    shares = np.maximum(vocabulary.documents - 0.7 / rows, 0.1 / rows)
    shares[vocabulary.words + vocabulary.pairs :] *= 0.01  # n-grams serve only unseen words
    shares[vocabulary.words : vocabulary.words + vocabulary.pairs] *= 0.3
    return shares * vocabulary.weights**2


def _with(model: Model, changed: Average) -> Model:
    averages = (changed if one.kind == changed.kind else one for one in model.averages)
    return replace(model, averages=tuple(averages))


def _with_categories(average: ColumnAverage, size: int) -> ColumnAverage:
    """Keep the categories that differ most from an unseen one, in about so many bytes."""
    values, columns = average.stored.values(), average.vocabulary.columns
    tables = np.split(values, np.cumsum([column.rows for column in columns])[:-1])
    pairs = list(zip(columns, tables, strict=True))
    gaps = [np.zeros(0) if c.is_number else np.square(own[2:] - own[1]).sum(1) for c, own in pairs]
    most = max(size // (average.width + _VECTOR_BYTES), _MIN_ROWS)
    if len(ranked := np.sort(np.concatenate(gaps))[::-1]) <= most:
        return average
    kept, rows = [], []
    for (column, own), gap in zip(pairs, gaps, strict=True):
        stays = gap > ranked[most]
        kept.append(column if column.is_number else column._replace(points=column.points[stays]))
        rows.append(own if column.is_number else own[np.append([True, True], stays)])
    vocabulary = replace(average.vocabulary, columns=tuple(kept))
    return ColumnAverage(vocabulary, StoredTable.of(np.concatenate(rows)))


def _narrowed(model: Model, learned: LearnedAverage, uses: Floats) -> tuple[Model, StoredTable]:
    """Project the table onto its principal components, and adjust the MLP's inputs to match."""
    sample = np.argsort(-uses, kind="stable")[:_SAMPLE_ROWS]
    rows = learned.stored.values(sample) * np.sqrt(uses[sample])[:, None]
    energies, directions = np.linalg.eigh((rows.T @ rows).astype(float))
    needed = np.searchsorted(np.cumsum(energies[::-1]), _KEPT_ENERGY * energies.sum()) + 1
    width = ceil(needed / NARROW_WIDTH) * NARROW_WIDTH  # fills whole SIMD registers
    basis = directions[:, ::-1][:, :width].astype(np.float32)
    arrays = dict(model.mlp.arrays)
    first = "hidden0.kernel" if "hidden0.kernel" in arrays else "output.kernel"
    for name in {first, "bypass.kernel"} & arrays.keys():
        own, others = np.split(arrays[name], [len(basis)])  # the learned average comes first
        arrays[name] = np.vstack([basis.T @ own, others])
    narrow = StoredTable.of(learned.stored.values() @ basis)
    model = replace(model, mlp=replace(model.mlp, arrays=arrays))
    return _with(model, replace(learned, table=narrow)), narrow


def _pruned(model: Model, terms: np.ndarray, vectors: int) -> Model:
    if learned := model.average(LearnedAverage):
        model = _with(model, _with_terms(learned, np.sort(terms), model.about.rows))
    if frozen := model.average(VectorAverage):
        table = StoredTable(frozen.table.codes[:vectors], frozen.table.scales[:vectors])
        model = _with(model, replace(frozen, keys=frozen.keys[:vectors], table=table))
    return model


def _with_terms(learned: LearnedAverage, kept: np.ndarray, rows: int) -> LearnedAverage:
    old, table = learned.vocabulary, learned.stored
    words, end = np.searchsorted(kept, [old.words, old.words + old.pairs]).tolist()
    # A text's pairs are normalised together, so pruning some would inflate the rest. Lower the
    # weight of pairs to make up for that.
    uses = _uses(old, rows)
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
    return LearnedAverage(vocabulary, StoredTable(table.codes[kept], table.scales[kept]))
