import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textnn import TextnnError
from textnn.text import characters, tokens
from textnn.text.index import MAX_KEYS, Index, Tally
from textnn.text.terms import distinct_terms
from textnn.text.texts import Texts
from textnn.text.tokens import split, tokenize, word_keys


def keys(text):
    return tokenize(Texts.of([text])).keys.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't STOP, 3x!", ["don't", "stop", ",", "3x", "!"]),
        ("'quoted'", ["'", "quoted", "'"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مَرْحَبًا بك", ["مَرْحَبًا", "بك"]),
        ("ที่นี่ดี", ["ที่", "นี่", "ดี"]),
        ("很好ok吃", ["很", "好", "ok", "吃"]),
        ("がっこう", ["が", "っ", "こ", "う"]),
        ("안녕 세상", ["안녕", "세상"]),
        ("ok👍🏽👨‍👩‍👧🇩🇪🇫🇷", ["ok", "👍🏽", "👨‍👩‍👧", "🇩🇪", "🇫🇷"]),
        ("a\0b\ud800c", ["a", "b", "c"]),
        ("x" * 100 + " y", ["x" * 64, "y"]),
    ],
)
def test_splits(text, expected):
    assert split(text) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café", "cafe\u0301"),
        ("STRASSE", "Straße"),
        ("ＡＢＣ ﬁn", "abc fin"),
        ("don’t “go” – now…", 'don\'t "go" - now...'),
        ("a\u00a0b\u2009c\u200bd", "a b c d"),
        ("soft\u00adware ❤️", "software ❤"),
        ("q\u0307\u0323", "q\u0323\u0307"),
        ("İstanbul ΟΔΟΣ", "istanbul οδος"),
    ],
)
def test_forms_of_one_text_are_equal(one, other):
    assert keys(one) == keys(other)


def test_keys_are_those_of_version_1():
    assert (tokens.VERSION, keys("word 好")) == (1, [13707820531206312610, 8045057600514540821])


@pytest.mark.skipif(unicodedata.unidata_version != characters.UNICODE_VERSION, reason="Unicode")
def test_stored_table_is_what_its_script_builds():
    with np.load(characters.TABLE_PATH) as stored:
        for name, array in characters.build().items():
            assert np.array_equal(stored[name], array)


@given(st.lists(st.text()))
def test_a_text_splits_the_same_alone_or_in_a_batch(texts):
    batch = tokenize(Texts.of(texts))
    parts = np.split(batch.keys, batch.offsets[1:])[:-1]
    assert [part.tolist() for part in parts] == [keys(text) for text in texts]


@given(st.text(st.characters(max_codepoint=0x3100, exclude_categories=["Cn", "Cs"])))
def test_words_written_to_a_vector_file_keep_their_keys(text):
    assert word_keys(split(text)).tolist() == keys(text)


def test_terms_are_words_pairs_and_unspaced_triples():
    terms = distinct_terms(tokenize(Texts.of(["a b a b", "", "很好吃"])), pairs=True)
    assert np.diff(terms.offsets).tolist() == [2 + 4, 0, 3 + 4 + 1]
    assert sorted(terms.counts[:6]) == [1, 1, 1, 2, 2, 2]


def test_index_finds_each_key_and_no_other():
    stored, others = np.random.default_rng(0).integers(0, 2**64, (2, 50_000), np.uint64)
    index = Index(stored)
    assert np.array_equal(index.find(stored), np.arange(len(stored)))
    assert (index.find(others) == -1).all()


def test_tally_refuses_more_keys_than_a_slot_can_number():
    with pytest.raises(TextnnError, match="split it"):
        Tally(10).add(np.zeros(MAX_KEYS + 1, np.uint64))


def test_tally_keeps_common_keys_in_bounded_memory():
    random, tally = np.random.default_rng(0), Tally(100)
    late = random.integers(0, 2**64, 10, np.uint64)
    for step in range(60):
        tally.add(random.integers(0, 2**64, 100, np.uint64))
        tally.add(np.repeat(late, 2 * (step >= 50)))
        assert len(tally.keys) < 400
    tally.prune(2)
    assert (set(tally.keys), set(tally.counts)) == (set(late), {20})
