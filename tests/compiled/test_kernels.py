"""Each compiled kernel beside a plain version of it."""

import re
import unicodedata
from collections import Counter
from functools import reduce
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textnn.averages.learned import Vocabulary
from textnn.averages.table import NARROW_WIDTH, Bags, LearningTable, StoredTable
from textnn.averages.word_vectors import VectorAverage
from textnn.files.reading.scanning import scan
from textnn.model.mlp import MLP
from textnn.prediction.printing import Printer
from textnn.support.threads import Team
from textnn.tasks.decisions import Decisions, likeliest
from textnn.tasks.multiclass import MultiClass
from textnn.text.index import Index, Tally
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import VERSION, tokenize

START, END, GRAM = 0x51ED27A1, 0xA54FF53A, 0x3C6EF372
GOLDEN, BITS = 0x9E3779B97F4A7C15, 2**64 - 1
TEXTS = st.lists(st.text("abAB1 é́ßﬁЖ'’.!\t很好", max_size=40), min_size=1, max_size=5)


def plain_tokens(text):
    folded = unicodedata.normalize("NFKD", text.casefold()).replace("’", "'")
    letter = r"[^\W很好]"
    word = rf"(?:{letter}|\u0301)(?:{letter}|\u0301|'(?={letter}))*"
    return [token[:64] for token in re.findall(rf"{word}|\S\u0301*", folded)]


def plain_key(token):
    state = reduce(
        lambda s, char: (s ^ ord(char)) * 0x100000001B3 & BITS, token, 0xCBF29CE484222325
    )
    state = (state ^ state >> 32) * GOLDEN & BITS
    return (state ^ state >> 29) & ~1 | (token[0] in "很好")


def join(left, right):
    mixed = (left * GOLDEN + right) * 0xD6E8FEB86659FD93 & BITS
    return mixed ^ mixed >> 32


def plain_terms(keys, pairs):
    terms = list(keys)
    if pairs and keys:
        terms += [join(a, b) for a, b in pairwise([START, *keys, END])]
        triples = zip(keys, keys[1:], keys[2:], strict=False)
        terms += [join(a, join(b, c)) for a, b, c in triples if a & b & c & 1]
    return Counter(terms)


def plain_grams(token):
    codes = [] if token[0] in "很好" else [END, *map(ord, token), END]
    spans = [(at, at + size) for at in range(len(codes)) for size in (3, 4, 5)]
    return [reduce(join, codes[start:end], GRAM) for start, end in spans if end <= len(codes)]


def parts(offsets, values):
    return [values[start:end].tolist() for start, end in pairwise(offsets)]


@given(TEXTS)
def test_tokens(texts):
    tokens, expected = tokenize(Texts.of(texts)), [plain_tokens(text) for text in texts]
    assert tokens.words(np.arange(len(tokens.keys))) == [word for row in expected for word in row]
    keys = [[plain_key(word) for word in row] for row in expected]
    assert parts(tokens.offsets, tokens.keys) == keys
    mixed = [[key * (2 * place + 1) & BITS for place, key in enumerate(row)] for row in keys]
    assert tokens.fingerprints().tolist() == [sum(m ^ m >> 29 for m in row) & BITS for row in mixed]


PIECES = [*map(chr, range(128)), *" ''`" * 8, "é", "’", "\u0301", "好", "Word", "x" * 7, "Y1" * 15]


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=30).map("".join), max_size=3))
def test_windows_of_ascii_split_as_the_table_does(texts):
    # Full-width forms fold to ASCII, a character at a time. Each is three bytes for one.
    wide = {code: code + 0xFEE0 for code in range(33, 127) if chr(code) != "`"}
    twins = [text.translate(wide) for text in texts]
    found, expected = (tokenize(Texts.of(own), True) for own in (texts, twins))
    for name in ("offsets", "keys", "chars", "char_offsets"):
        assert getattr(found, name).tolist() == getattr(expected, name).tolist()
    spans = (parts(tokens.offsets, tokens.spans) for tokens in (found, expected))
    for text, twin, own, others in zip(texts, twins, *spans, strict=True):
        spelled = [text.encode()[start:end].decode().translate(wide) for start, end in own]
        assert spelled == [twin.encode()[start:end].decode() for start, end in others]


EDGES = bytes.fromhex("0a 41 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")


@pytest.mark.parametrize("lead", [0, 61, 62, 63])
def test_scanning_finds_the_faults_that_decoding_does(lead):
    for some in product(EDGES, EDGES, b"\x80A", b"\xbfA"):
        data = b"x" * lead + bytes(some) + "\né\n".encode()
        breaks, is_valid = scan(np.frombuffer(bytearray(data), np.uint8))
        assert is_valid == (data.decode(errors="ignore").encode() == data), data
        assert breaks.tolist() == [at for at, byte in enumerate(data) if byte == 10]


@given(TEXTS, st.booleans())
def test_terms(texts, pairs):
    tokens = tokenize(Texts.of(texts))
    terms = distinct_terms(tokens, pairs)
    for text, keys in enumerate(parts(tokens.offsets, tokens.keys)):
        found, counts, sources = (parts(terms.offsets, column)[text] for column in terms[1:])
        assert sorted(zip(found, counts, strict=True)) == sorted(plain_terms(keys, pairs).items())
        for key, source in zip(found, sources, strict=True):
            if key in keys:
                assert source == tokens.offsets[text] + keys.index(key)
            else:
                assert tokens.offsets[text] <= ~source < tokens.offsets[text + 1]


@given(TEXTS)
def test_grams(texts):
    tokens = tokenize(Texts.of(texts))
    positions = np.arange(-1, len(tokens.keys), dtype=np.int32)
    expected = [[], *map(plain_grams, tokens.words(positions[1:]))]
    assert parts(*grams(tokens, positions)) == expected


def test_the_keys_of_pairs_triples_and_grams_are_those_of_version_1():
    tokens = tokenize(Texts.of(["很好吃 word"]))
    terms = distinct_terms(tokens, pairs=True)
    assert VERSION == 1
    assert terms.keys[terms.tokens < 0].tolist() == [
        16978739270456415996,
        7679774169163902706,
        7244345275016119073,
        125687275355022357,
        14998640738165680202,
        9413809154013563456,
    ]
    assert grams(tokens, np.array([3], np.int32))[1][:3].tolist() == [
        15965950553676415620,
        7379124254274748251,
        6540211437418062183,
    ]


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(0, 30)))
def test_index_and_tally(first, second):
    # These keys crowd into the last slots of any table, so that probing wraps round.
    keys = np.arange(1, 32, dtype=np.uint64) << np.uint64(40) | np.uint64(0xFFFFFC)
    tally, expected = Tally(100), Counter(keys[first + second].tolist())
    assert tally.add(keys[first]).tolist() == [first.index(n) for n in dict.fromkeys(first)]
    tally.add(keys[second])
    assert list(zip(tally.keys.tolist(), tally.counts, strict=True)) == list(expected.items())
    rows = {key: row for row, key in enumerate(expected)}
    assert Index(tally.keys).find(keys).tolist() == [rows.get(key, -1) for key in keys.tolist()]


def plain_bag(words, vocabulary):
    """Return the weight that a text gives to each row."""
    rows = {key: row for row, key in enumerate(vocabulary.keys.tolist())}
    word_share, pair_share, gram_share = vocabulary.group_weights
    spellings = {plain_key(word): word for word in words}
    weights = {
        key: (1 + np.log(count)) * (vocabulary.weights[rows[key]] if key in rows else 0.7)
        for key, count in plain_terms([plain_key(word) for word in words], True).items()
    }

    def unit(keys, weight):
        return [(key, weight(key) / np.linalg.norm([*map(weight, keys)])) for key in keys]

    bag = np.zeros(len(rows))
    for key, weight in unit(
        [key for key in weights if key in rows.keys() - spellings], weights.get
    ):
        bag[rows[key]] += pair_share * weight
    for key, weight in unit(spellings, weights.get):
        if key in rows:
            bag[rows[key]] += word_share * weight
        if rows.get(key, len(rows)) >= vocabulary.spelled_from:
            known = [rows[gram] for gram in plain_grams(spellings[key]) if gram in rows]
            for row, share in unit(known, vocabulary.weights.item):
                bag[row] += gram_share * weight * share
    return bag


@given(st.lists(st.lists(st.sampled_from(["aaaa", "ab", "abc", "b", "bab", "zz", "好"]))))
def test_bags(texts):
    words = [plain_key(word) for word in ("b", "ab", "好", "aaaa")]
    pairs = [join(words[0], words[1]), join(words[1], words[1]), join(START, words[3])]
    keys = [*words, *pairs, *dict.fromkeys(plain_grams("aaaa") + plain_grams("ab"))]
    weights = np.linspace(0.5, 2, len(keys), dtype=np.float32)
    vocabulary = Vocabulary(
        np.array(keys, np.uint64),
        weights,
        documents=weights,
        words=len(words),
        pairs=len(pairs),
        unseen_weight=0.7,
        group_weights=(1.0, 0.6, 0.3),
        spelled_from=2,
    )
    bags = vocabulary.bags(tokenize(Texts.of([" ".join(text) for text in texts])))
    for text, (start, end) in zip(texts, pairwise(bags.offsets), strict=True):
        found = np.bincount(bags.rows[start:end], bags.weights[start:end], len(keys))
        assert found == pytest.approx(plain_bag(text, vocabulary), abs=1e-5)


def random_bags(random, rows):
    """Return bags of every size up to 9, and the same as a matrix."""
    offsets = np.cumsum([0, *random.permutation(10)])
    entries = random.integers(0, rows, offsets[-1], np.int32)
    bags = Bags(offsets, entries, random.normal(size=len(entries)).astype(np.float32))
    matrix = np.zeros((10, rows))
    np.add.at(matrix, (np.repeat(np.arange(10), np.diff(offsets)), entries), bags.weights)
    return bags, matrix


@pytest.mark.parametrize("width", [1, 3, NARROW_WIDTH, 24, 33, 100, 128, 300])
def test_averages_are_a_matrix_product(width):
    random = np.random.default_rng(0)
    (bags, matrix), table = random_bags(random, 20), LearningTable(20, width)
    table.values[:] = random.normal(size=(20, width))
    stored = StoredTable.of(table.values)
    assert table.average(bags) == pytest.approx(matrix @ table.values, abs=1e-5)
    assert stored.average(bags) == pytest.approx(matrix @ stored.values(), abs=1e-5)
    assert stored.average(bags.part(3, 7)) == pytest.approx(matrix[3:7] @ stored.values(), abs=1e-5)
    assert stored.values() == pytest.approx(table.values, abs=float(stored.scales.max()) / 2)


@pytest.mark.parametrize("weighted", [False, True])
def test_word_vectors_are_a_centred_mean_of_the_known_words(weighted):
    random = np.random.default_rng(0)
    centre, *rows = random.normal(size=(3, 37)).astype(np.float32)
    table, keys = StoredTable.of(np.array(rows)), np.array([*map(plain_key, "ab")], np.uint64)
    texts = Texts.of(["a z b a", "z", "", "b"])
    means, known = VectorAverage(keys, table, weighted, centre, 1.5)(texts, tokenize(texts))
    sums = np.array([[2, 1], [0, 1]]) @ table.values()
    sizes = np.linalg.norm(sums, axis=1) if weighted else np.array([3, 1])
    assert known.tolist() == [True, False, False, True]
    assert means[known] == pytest.approx(1.5 * sums / sizes[:, None] - centre, abs=1e-5)
    assert not means[~known].any()


def test_thinning_drops_its_shares_and_keeps_the_expected_sums():
    rows = np.tile(np.arange(10, dtype=np.int32), 20_000)
    bags = Bags(np.arange(20_001) * 10, rows, np.ones(len(rows), np.float32))
    thinned = bags.thinned(0.4, 0.25, np.random.default_rng(0))
    sizes = np.diff(thinned.offsets)
    assert np.mean(sizes == 0) == pytest.approx(0.25, abs=0.01)
    assert sizes[sizes > 0].var() == pytest.approx(10 * 0.4 * 0.6, rel=0.05)  # each on its own
    assert np.bincount(thinned.rows, thinned.weights) == pytest.approx(15_000, rel=0.03)
    assert np.array_equal(bags.part(3, 5).thinned(0, 0, np.random.default_rng(0)).rows, rows[:20])


@pytest.mark.parametrize("width", [5, 24, 64])
def test_threads_that_share_a_table_change_no_bit(monkeypatch, width):
    monkeypatch.setattr("textnn.averages.table._NUMBERS_A_THREAD", 1)
    random, alone, shared = np.random.default_rng(0), *(LearningTable(5000, width) for _ in "ab")
    with Team(3) as team:
        for rows in 5000, 40, 1:
            bags, gradients = random_bags(random, rows)[0], random.random((10, width), np.float32)
            alone.step(bags, gradients, 0.1)
            shared.step(bags, gradients, 0.1, team)
            assert np.array_equal(alone.average(bags), shared.average(bags, team))
    assert alone.values.any() and np.array_equal(alone.values, shared.values)


@pytest.mark.parametrize("width", [5, 24, 64])
def test_steps_are_adagrad_with_a_rate_for_each_row(width):
    random, table = np.random.default_rng(0), LearningTable(20, width, start=0.005)
    values, squares = np.zeros((20, width)), np.full(20, 0.005)
    for _ in range(3):
        bags, gradients = random_bags(random, 20)[0], random.normal(size=(10, width)).astype("f4")
        table.step(bags, gradients, 0.1)
        texts = np.repeat(np.arange(10), np.diff(bags.offsets))
        for text, row, weight in zip(texts, bags.rows, bags.weights, strict=True):
            squares[row] += np.mean((weight * gradients[text]) ** 2)
            values[row] -= 0.1 * weight * gradients[text] / (np.sqrt(squares[row]) + 1e-3)
    assert table.values == pytest.approx(values, abs=1e-5)


def test_a_step_follows_the_numerical_gradient():
    random, table = np.random.default_rng(0), LearningTable(20, 3, start=0.005)
    bags, targets = random_bags(random, 20)[0], random.normal(size=(10, 3))
    table.values[:] = random.normal(size=(20, 3))

    def loss(at, change):
        table.values[at] += change
        errors = table.average(bags) - targets
        table.values[at] -= change
        return (errors**2).sum() / 2

    numerical = [(loss(at, 0.1) - loss(at, -0.1)) / 0.2 for at in np.ndindex(20, 3)]
    gradients, before = (table.average(bags) - targets).astype(np.float32), table.values.copy()
    # Tiny gradients leave Adagrad's divisor where it starts.
    table.step(bags, gradients * np.float32(1e-9), 1e9 * (0.005**0.5 + 1e-3))
    assert (before - table.values).ravel() == pytest.approx(numerical, abs=0.01)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("widths", [(3, 1), (8, 64, 2), (100, 33, 16, 77)])
def test_the_mlp_is_its_matrix_products_whatever_the_batch(widths, activation):
    random, arrays = np.random.default_rng(0), {}
    inputs = expected = random.normal(size=(53, widths[0])).astype(np.float32)
    names = [*(f"hidden{depth}" for depth in range(len(widths) - 2)), "output"]
    for name, shape in zip(names, pairwise(widths), strict=True):
        arrays[f"{name}.kernel"] = random.normal(size=shape).astype(np.float32) / 4
        arrays[f"{name}.bias"] = random.normal(size=shape[1]).astype(np.float32)
        expected = expected @ arrays[f"{name}.kernel"].astype(float) + arrays[f"{name}.bias"]
        if name != "output":
            expected = expected.clip(0) if activation == "relu" else np.tanh(expected)
    arrays["bypass.kernel"] = random.normal(size=(widths[0], widths[-1])).astype(np.float32)
    mlp = MLP(arrays, activation)
    assert mlp(inputs) == pytest.approx(expected + inputs @ arrays["bypass.kernel"], abs=3e-5)
    assert np.array_equal(mlp(inputs), np.vstack([mlp(row[None]) for row in inputs]))
    assert mlp(inputs[:0]).shape == (0, widths[-1])
    assert np.isnan(mlp(inputs * np.nan)).all()


@pytest.mark.parametrize("labels", [2, 16, 17, 77, 3000])
def test_softmax(labels):
    random, link = np.random.default_rng(0), MultiClass().link
    scores = (random.normal(size=(40, labels)) * np.arange(40)[:, None] - 200).astype(np.float32)
    powers = np.exp(np.maximum(scores - scores.max(1)[:, None], -80).astype(float))
    np.testing.assert_allclose(link(scores), powers / powers.sum(1)[:, None], 2e-6)
    assert np.array_equal(link(scores), np.vstack([link(row[None]) for row in scores]))


@pytest.mark.parametrize("labels", [2, 16, 77])
def test_the_likeliest_is_the_first_of_equals(labels):
    values = np.random.default_rng(0).integers(0, labels, (200, labels)).astype(np.float32)
    values[0] = np.nan
    np.testing.assert_equal(likeliest(values), (values.argmax(1), values.max(1)))


def test_lines_are_printed_as_python_formats_them():
    random, labels = np.random.default_rng(0), ["", "好", "long " * 20]
    tens = 10.0 ** -np.arange(46)
    edges = np.concatenate([tens, tens * (1 - 1e-7), tens * (1 - 5e-7), tens / 4, [0, 1e-45]])
    ties = np.arange(2**12) / 2**12
    anything = random.integers(0, 0x3F800000, 20_000, np.int32).view(np.float32)
    values = np.concatenate([edges, ties, anything]).astype(np.float32)
    ends = np.append(np.sort(random.integers(0, len(values), len(values))), len(values))
    columns = random.integers(0, len(labels), len(values))
    decisions = Decisions(np.diff(ends, prepend=0), columns, values, 0)
    cells = [f"{labels[at]}\t{p:.6g}" for at, p in zip(columns, values.tolist(), strict=True)]
    lines = bytes(Printer(labels, 6)(decisions)).decode().split("\n")
    assert lines == [*map("\t".join, decisions.split(cells)), ""]
