import random

import numpy as np
import pytest
from conftest import sample

from textnn.data.groups import near_duplicates
from textnn.text.texts import Texts

NAMES = ["Ann Lee", "Bo Diaz", "Cy Moss", "Di Khan", "Ed Wong", "Flo Berg", "Gus Roy"]
REPLIES = ["Any update?", "Still waiting, please reply.", "Hello? Is anybody there?"]
COPIES = {
    "exact": lambda text, draw: text.upper(),
    "reference": lambda text, draw: f"{text} ref {draw.randrange(10**6)}",
    "letters": lambda text, draw: f"{''.join(draw.choices('abcdefgh', k=9))} {text}",
    "template": lambda text, draw: (
        f"Hi, this is {draw.choice(NAMES)}. {text} 3/{draw.randrange(9)}"
    ),
    "reply": lambda text, draw: f"{draw.choice(REPLIES)} > {text}",
}


def groups(texts):
    return near_duplicates(Texts.of(texts))


def prose(draw, words):
    return " ".join(
        f"w{draw.choice('abcdefghijklmnop')}{draw.choice('qrstuvwxyz')}" for _ in range(words)
    )


def assert_grouped_by_column(rows):
    """Each row is a copy of the same messages, in the same order."""
    found = groups([text for row in rows for text in row]).reshape(len(rows), -1)
    assert (found == found[0]).all(0).mean() > 0.95
    assert len(set(found[0])) > 0.95 * found.shape[1]


@pytest.mark.parametrize("kind", COPIES)
@pytest.mark.parametrize("copies", [2, 20])
def test_copies_of_a_message_form_one_group(kind, copies):
    draw, (texts, _) = random.Random(0), sample()
    assert_grouped_by_column([[COPIES[kind](text, draw) for text in texts] for _ in range(copies)])


@pytest.mark.parametrize("chained", [False, True])
def test_replies_with_words_of_their_own_join_what_they_quote(chained):
    draw, rows = random.Random(0), [sample()[0]]
    for _ in range(3):
        rows.append([f"{prose(draw, 15)} > {text}" for text in rows[-1 if chained else 0]])
    assert_grouped_by_column(rows)


def test_long_texts_are_matched_through_edits_and_cuts():
    draw = random.Random(0)
    texts = [prose(draw, 2000) for _ in range(30)]
    edited = [" ".join(word for word in text.split() if draw.random() > 0.03) for text in texts]
    assert_grouped_by_column([texts, edited, [text[:2000] for text in texts]])


def test_unspaced_scripts_are_matched():
    draw = random.Random(0)
    texts = ["".join(chr(0x4E00 + draw.randrange(200)) for _ in range(12)) for _ in range(100)]
    assert_grouped_by_column(
        [[f"{text}单号{draw.randrange(999)}" for text in texts] for _ in "abc"]
    )


@pytest.mark.parametrize(("signatures", "words"), [(1, 400), (5, 60), (15, 30)])
def test_a_shared_signature_does_not_join_different_messages(signatures, words):
    draw, (texts, _) = random.Random(0), sample()
    endings = [prose(draw, words) for _ in range(signatures)]
    found = groups([f"{text} -- {draw.choice(endings)}" for text in texts])
    assert len(set(found)) > 0.9 * len(texts)
    assert np.bincount(found).max() < 0.03 * len(texts)


def test_different_messages_stay_apart():
    texts, _ = sample()
    assert len(set(groups(texts))) > 0.97 * len(texts)
    few = ["please cancel my order", "please track my order", "hello", "thanks", "good bye"]
    assert groups(few).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [([], []), ([""], [0]), (["", " ", "a"], [0, 0, 1]), (["12", "13", "12", "x"], [0, 1, 0, 2])],
)
def test_texts_without_phrases_group_only_with_their_copies(texts, expected):
    assert groups(texts).tolist() == expected
