import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, sample, write_table
from gensim.models import KeyedVectors, Word2Vec

import textnn
from textnn.support.options import EmbedOptions
from textnn.training import word_vectors
from textnn.vectors.formats import read_vectors
from textnn.vectors.word2vec import embed

FRUIT = ["apple", "pear", "plum", "mango", "melon", "kiwi"]
TOOLS = ["hammer", "saw", "drill", "wrench", "chisel", "pliers"]


def write_corpus():
    draw = random.Random(0)
    eating = ["ripe", "sweet", "juicy", "peel", "eat", "fresh", "slice"]
    working = ["steel", "rusty", "heavy", "grip", "fix", "bolt", "nail"]
    topics = [FRUIT + eating, TOOLS + working]
    lines = [" ".join(draw.choices(topics[line % 2], k=8)) for line in range(2000)]
    Path("corpus.txt").write_text("\n".join(lines))


@pytest.mark.parametrize("algorithm", ["cbow", "skipgram"])
def test_neighbors_and_gensim_read_the_vectors(cli, algorithm):
    write_corpus()
    cli("embed", "corpus.txt", "--algorithm", algorithm, "--width", 20, "--seed", 1, "--epochs", 20)
    vectors = KeyedVectors.load_word2vec_format("vectors.bin", binary=True)
    assert vectors.vectors.shape == (26, 20)
    assert vectors.similarity("apple", "pear") > vectors.similarity("apple", "saw") + 0.3
    nearest = cli("neighbors", "APPLE", "-k", 12).stdout.split()[::2]
    assert set(FRUIT[1:]) <= set(nearest)
    analogy = cli("neighbors", "apple", "hammer", "--minus", "pear", "-k", 12).stdout.split()[::2]
    assert set(TOOLS[1:]) <= set(analogy)
    assert "no vector for 'zebra'" in cli("neighbors", "zebra", status=1).stderr
    facts = json.loads(cli("info", "vectors.bin", "--json").stdout)
    assert (facts["corpus_words"], facts["options"]["algorithm"]) == (16_000, algorithm)


@pytest.mark.parametrize("preset", ["default", "textbook"])
def test_a_word_seen_only_in_the_corpus_is_classified_like_its_neighbours(cli, preset):
    write_corpus()
    cli("embed", "corpus.txt", "--seed", 1)
    write_table(Path("labels.tsv"), FRUIT[:5] + TOOLS[:5], ["fruit"] * 5 + ["tool"] * 5)
    assert (
        "Word vectors: vectors.bin"
        in cli("train", "labels.tsv", "--preset", preset, "--epochs", 40).stderr
    )
    answers = cli("predict", input="kiwi\npliers\n").stdout.split()
    assert answers[::2] == ["fruit", "tool"]
    assert min(map(float, answers[1::2])) > 0.7


def test_textbook_input_is_the_plain_mean(cli):
    cli("embed", DATA / "corpus.txt", "--epochs", 5)
    cli("train", DATA / "labels.tsv", "--preset", "textbook", "--epochs", 1)
    model, vectors = textnn.load("model.textnn"), read_vectors("vectors.bin")
    rows = vectors.table[[vectors.words.index(word) for word in ("my", "my", "order")]]
    mean = model.transform(["My my zzzz order"])[0]
    assert np.allclose(mean, rows.mean(0), atol=np.abs(rows).max() / 100)
    assert "bypass.kernel" not in model.mlp.arrays


def test_the_weighted_mean_plays_down_common_words(cli):
    cli("embed", DATA / "corpus.txt", "--epochs", 5, "--seed", 1)
    moved = {}
    for mean in ("weighted", "plain"):
        cli(
            "train", DATA / "labels.tsv", "--features", "none", "--vector-mean", mean, "--epochs", 1
        )
        rare, common, both = textnn.load("model.textnn").transform(["refund", "the", "the refund"])
        moved[mean] = np.linalg.norm(both - rare) / np.linalg.norm(common - rare)
    assert moved["weighted"] < 0.25
    assert moved["plain"] == pytest.approx(0.5, abs=0.01)


def test_a_seed_makes_the_same_file(cli):
    for name in ("a.bin", "b.bin"):
        cli("embed", DATA / "corpus.txt", "-o", name, "--seed", 3, "--epochs", 3)
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_gensim_trains_on_every_word_of_a_long_line_once(monkeypatch, threads):
    trained, original = [], Word2Vec.train
    monkeypatch.setattr(Word2Vec, "train", lambda *a, **k: trained.append(original(*a, **k)[0]))
    line = " ".join(f"w{number % 997}" for number in range(75_123))
    embed([[line, "w1 w2"]], EmbedOptions(sample=0, epochs=2, threads=threads, width=8))
    assert sum(trained) == 2 * 75_125


def test_too_few_words_is_an_error(cli):
    assert "too few words" in cli("embed", "-", input="a b c\n", status=1).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("content", [b"", b"hello there\n", b"3 2\na 1 2\n", b"2 4\na \0\0\0\0"])
def test_bad_vector_files_are_named(cli, content):
    Path("bad.bin").write_bytes(content)
    result = cli("train", DATA / "labels.tsv", "--vectors", "bad.bin", status=1)
    assert "bad.bin: cannot read word vectors" in result.stderr


def test_vectors_of_another_language_are_refused(cli):
    Path("de.txt").write_text(". 1 2\n, 1 3\n? 2 2\nhund 1 2\nkatze 2 1\n")
    result = cli("train", DATA / "labels.tsv", "--vectors", "de.txt", status=1)
    assert "shares almost no words" in result.stderr


def test_a_huge_vector_file_gives_its_commonest_and_the_training_words(cli, monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_SPARE_NUMBERS", 100 * 2)
    words = [f"w{number}" for number in range(30_000)] + ["my", "i", "the"]
    Path("big.txt").write_text("".join(f"{w} {n % 7} {n % 5}\n" for n, w in enumerate(words)))
    cli("train", DATA / "labels.tsv", "--vectors", "big.txt", "--epochs", 1)
    assert len(textnn.load("model.textnn").averages[1].keys) == 103


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_the_rate_falls_evenly_to_nothing_with_any_number_of_threads(monkeypatch, threads):
    """Fails if gensim changes how its workers decay the rate, which `embed` corrects for."""
    original = Word2Vec.train

    def train_from_a_known_state(model, **settings):
        # Each use of a word now moves it by the rate times (1/2 - 1/2 for each negative).
        model.wv.vectors[:], model.syn1neg[:] = 0, 1
        original(model, **settings)

    monkeypatch.setattr(Word2Vec, "train", train_from_a_known_state)
    uses, rate = 500, 1e-6
    lines = [f"a{number} b{number}" for number in range(400) for _ in range(uses)]
    options = {"sample": 0, "epochs": 1, "width": 2, "window": 1, "negatives": 2}
    vectors = embed([lines], EmbedOptions(**options, rate=rate, threads=threads))
    shares = -2 * vectors.table[:, 0] / uses / rate
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.12)


def test_embedding_gives_back_the_hook_that_it_borrows():
    hook = sys.unraisablehook
    embed([sample()[0]], EmbedOptions(epochs=1, width=2))
    assert sys.unraisablehook is hook
