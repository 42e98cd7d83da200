"""explain, audit and shrink."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, sample, write_table

import textnn
from textnn.cli.explain import for_terminal
from textnn.evaluation.attribution import attribute
from textnn.evaluation.explanations import explanations
from textnn.files.reading import Batch
from textnn.text.texts import Texts


def test_a_words_weight_is_what_deleting_it_costs(cli, model_path):
    text = "Héllo 👋 my Password is gone"
    found, empty = map(
        json.loads,
        cli("explain", "-m", model_path, "--json", input=text + "\n\n").stdout.splitlines(),
    )
    top = found["words"][0]
    assert (found["prediction"], top["word"], top["spans"]) == ("account", "Password", [[11, 19]])
    shares = textnn.load(model_path).predict_proba([text, text.replace("Password", "")])[:, 0]
    assert top["weight"] == pytest.approx(-np.diff(np.log(shares / (1 - shares)))[0], abs=0.01)
    assert (empty["prediction"], empty["words"]) == (None, [])


def test_long_texts_are_explained_in_pieces(model_path):
    text = "and so " * 600 + "password"
    words = attribute(textnn.load(model_path), Texts.of([text]), 0)
    assert len(words) == 1201
    assert max(words, key=lambda word: word.weight) == words[-1]


def test_a_text_is_explained_alike_alone_and_among_others(model_path):
    model = textnn.load(model_path)
    texts = ["", "Card card CARD café cafe\u0301", "?", " ", "and so " * 300 + "refund", "退款 👋"]
    together = textnn.explain(model, texts, top=9)
    assert together == [textnn.explain(model, [text], top=9)[0] for text in texts]
    spans = {word["word"]: word["spans"] for word in together[1]["words"] + together[1]["against"]}
    assert spans == {
        "Card": [[0, 4], [5, 9], [10, 14]],
        "café": [[15, 19]],
        "cafe\u0301": [[20, 25]],
    }


def test_a_character_of_several_tokens_keeps_the_weight_of_each(model_path):
    model, text = textnn.load(model_path), "refund ½ or ½"
    (found,) = textnn.explain(model, [text], label=model.labels[0], top=9)
    halves = [word for word in found["words"] + found["against"] if word["word"] == "½"]
    weights = [word.weight for word in attribute(model, Texts.of([text]), 0)[1:4]]
    assert sorted(word["weight"] for word in halves) == pytest.approx(sorted(weights), abs=1e-4)
    assert [word["spans"] for word in halves] == [[[7, 8], [12, 13]]] * 3


def test_the_terminal_gets_our_colours_and_not_the_texts(model_path):
    found = explanations(
        textnn.load(model_path), Batch("texts", [0], ["password \x1b[2J"]), "account", 5
    )
    (shown,) = for_terminal(found, coloured=True)
    assert "\x1b[32m\x1b[1mpassword" in shown
    assert "\x1b[2J" not in shown


def test_audit_finds_what_was_planted(cli):
    texts, labels = sample()
    changed = [row for row, text in enumerate(texts) if "my password" in text.lower()][:2]
    for row in changed:
        labels[row] = "delivery"
    days = ["monday", "tuesday", "today", "tonight", "sunday", "friday"]
    starts = [
        "weather forecast for",
        "any clouds or weather",
        "forecast: clouds",
        "weather up north",
    ]
    twins = [f"{start} {day}" for day in days for start in starts]
    extra = [
        "returns" if labels[0] != "returns" else "billing",
        "lonely",
        *np.random.default_rng(0).permutation(["sun", "rain"] * 12),
    ]
    table = write_table(Path("rows.tsv"), [*texts, texts[0], "zebra", *twins], labels + extra)
    before = table.read_bytes()
    said = cli("audit", table).stdout
    with Path("suspects.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    worst = {int(row["line"]): row for row in rows[:20]}
    for row in changed:
        assert [worst[row + 2][key] for key in ("label", "suggested")] == ["delivery", "account"]
    assert next(row for row in rows if row["line"] == "362")["conflicts_with"] == "2"
    assert "conflicting labels: 1" in said
    assert "lonely: 1 row" in said
    assert "rain and sun" in said
    assert table.read_bytes() == before


@pytest.mark.parametrize("with_vectors", [False, True])
def test_shrink_fits_the_size_and_keeps_most_answers(cli, model_path, with_vectors):
    if with_vectors:
        cli("embed", DATA / "corpus.txt", "--seed", 1)
        cli("train", DATA / "labels.tsv", "-o", model_path := "big.textnn", "--epochs", 8)
    cli("shrink", "-m", model_path, "--size", "250kB")
    assert 200_000 < Path("small.textnn").stat().st_size <= 250_000
    big, small = (
        textnn.load(p).predict(sample("test.tsv")[0]) for p in (model_path, "small.textnn")
    )
    assert np.mean(big == small) > 0.9
    assert "cannot get below" in cli("shrink", "-m", model_path, "--size", "1kB", status=1).stderr
