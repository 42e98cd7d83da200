import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA
from scipy import sparse

import textnn
from textnn.data.examples import Examples
from textnn.evaluation import uncertainty
from textnn.evaluation.attribution import Word
from textnn.evaluation.report import confusion, mistakes
from textnn.evaluation.scores import Judged
from textnn.tasks import MultiClass, Regression

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

TEST = DATA / "test.tsv"
MARKUP = "\"'></td><script>alert(1)</script><img src=x>&amp;{{7*7}}$\\frac$退款"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = path.read_text("utf-8"), [], [], ""
        self.feed(self.source)
        self.figures = re.findall(r'<figure id="(\w+)"', self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(cli, tmp_path):
    """Evaluate a file, or (label, text) pairs; return the page and the JSON results."""

    def make(model, rows):
        if not isinstance(model, Path):
            model.save(tmp_path / "model.textnn")
            model = tmp_path / "model.textnn"
        if not isinstance(rows, Path):
            lines = [json.dumps({"label": label, "text": text}) + "\n" for label, text in rows]
            rows = tmp_path / "rows.jsonl"
            rows.write_text("".join(lines))
        page = tmp_path / "report.html"
        result = cli("evaluate", rows, "-m", model, "--json", "--report", page)
        return Page(page), json.loads(result.stdout)

    return make


def judged_from(actual, predicted, labels=None):
    """Answers without a model: label numbers, or plain numbers if there are no labels."""
    rows = len(actual)

    def indicator(columns):
        return sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)), (rows, labels))

    task, targets = (MultiClass(), indicator(actual)) if labels else (Regression(), actual[:, None])
    examples = Examples(task, None, targets, list(range(labels or 0)), None, None, None, [])
    if labels:
        return Judged(examples, predicted, np.ones(rows), indicator(predicted), np.ones(rows, bool))
    return Judged(examples, np.zeros(rows, int), predicted, predicted[:, None], np.ones(rows, bool))


def test_command_writes_the_page_and_no_warnings(run, model_path, tmp_path):
    done = run("evaluate", TEST, "-m", model_path, "--json", "--report", "r.html", "--quiet")
    found, page = json.loads(done.stdout), Page(tmp_path / "r.html")
    assert done.stderr == ""
    assert f"<strong>{found['accuracy']:.1%}</strong>" in page.source
    assert page.figures == ["coverage", "calibration", "loss", "score"]
    places = [page.source.index(mark) for mark in ('id="labels"', "<article", "<figure")]
    assert places == sorted(places)
    assert page.tags.count("article") == min(round(found["rows"] * (1 - found["accuracy"])), 25)
    assert "test.tsv, line " in page.text


def test_markup_stays_text(report, model_path):
    model = textnn.load(model_path)
    model = replace(model, labels=[f"{MARKUP}{label}" for label in model.labels])
    page, _ = report(model, [(MARKUP, f"refund {MARKUP} my password"), (model.labels[0], "")])
    assert page.tags.count("script") == 1
    assert "img" not in page.tags
    assert f"refund {MARKUP} my password" in page.text
    assert ("title", MARKUP) in page.attributes
    assert "1 row with a label that the model never saw" in page.text
    assert "1 row with no text" in page.text


def test_mistakes_come_most_confident_first_with_their_lines(report, model_path):
    model, texts = textnn.load(model_path), ["the", "I forgot my password", "a late parcel"]
    page, _ = report(model_path, [*(("new", text) for text in texts), ("account", "")])
    lines = np.argsort(-model.predict_proba(texts).max(1)) + 1
    assert re.findall(r"line (\d+)</cite>", page.source) == list(map(str, lines))
    assert re.search(r'<mark class="for"[^>]*>password</mark>', page.source)


def test_one_right_row_and_no_validation(report, model_path):
    model = textnn.load(model_path)
    model = replace(model, about=replace(model.about, history=({"epoch": 1, "loss": 0.5},)))
    page, _ = report(model, [(model.predict(["my password"])[0], "my password")])
    assert "No mistakes." in page.text
    assert "95% interval 20.7% to 100.0%" in page.text
    assert page.figures == ["coverage", "calibration", "loss"]


def test_only_empty_texts(report, model_path):
    page, _ = report(model_path, [("account", ""), ("account", " ")])
    assert "No mistakes among the rows with a text." in page.text
    assert page.figures == ["loss", "score"]


def test_multilabel(report, multilabel_path):
    model = textnn.load(multilabel_path)
    text = multilabel_path.with_suffix(".tsv").read_text().splitlines()[1]
    (labels,) = model.predict([text])
    page, found = report(multilabel_path, [(labels, text), ([*labels, "new"], text)])
    assert f"<h3>micro F1</h3>\n<strong>{found['micro_f1']:.1%}" in page.source
    assert re.findall(r"line (\d+)</cite>", page.source) == ["2"]


@pytest.mark.parametrize("numbers", [[70], [-500, 2000, 100]])
def test_regression(report, regression_path, numbers):
    page, _ = report(regression_path, [(number, "good") for number in numbers])
    assert page.figures[:2] == ["fit", "errors"]
    assert f"mean, {np.mean(numbers):.4g}." in page.text
    shown = re.findall(r"labelled ([-\d,]+)", page.text)
    assert shown == [f"{number:,}" for number in sorted(numbers, key=abs, reverse=True)]


def test_a_long_text_is_cut_around_its_strongest_word():
    text = "a " * 5000 + "awful fine" + " b" * 5000
    words = [Word(0, 1, 1.0), Word(10_000, 10_005, -4.0), Word(10_006, 10_010, 2.0)]
    pieces = list(mistakes.pieces(text, words))
    assert [piece for piece in pieces if piece[1]] == [("awful", -1), ("fine", 0.5)]
    assert "".join(piece for piece, _ in pieces) == f"… {text[9700:10_300]} …"


def test_baseline_is_the_commonest_label():
    guess, scores = uncertainty.baseline(judged_from(np.array([0, 1, 1, 1]), np.zeros(4, int), 2))
    assert (guess, scores["accuracy"], scores["macro_f1"]) == (1, 0.75, pytest.approx(3 / 7))


@pytest.mark.parametrize("rows", [1000, 50_000])
def test_bootstrap_agrees_with_formulas(rows):
    random = np.random.default_rng(1)
    actual = random.integers(2, size=rows)
    judged = judged_from(actual, actual ^ (random.random(rows) < 0.2), 2)
    bounds = uncertainty.intervals(judged, judged.summary())
    for name in ("micro_f1", "macro_f1"):  # both equal the accuracy here, or nearly
        assert np.ptp(bounds[name]) == pytest.approx(np.ptp(bounds["accuracy"]), rel=0.12)
    actual, errors = random.normal(size=rows), random.normal(size=rows) * 9
    judged = judged_from(actual, actual + errors)
    low, high = uncertainty.intervals(judged, judged.summary())["mae"]
    assert high - low == pytest.approx(2 * 1.96 * abs(errors).std() / rows**0.5, rel=0.12)


def test_matrix_is_bounded_and_confused_labels_are_neighbours():
    pairs = np.arange(50)
    actual = np.concatenate([np.arange(10_000), pairs])
    predicted = np.concatenate([np.arange(10_000), pairs + 9000])
    matrix = confusion.matrix(judged_from(actual, predicted, 10_000))
    assert (len(matrix.labels), matrix.left_out) == (200, 9800)
    for label in pairs:
        row, column = matrix.labels.index(label), matrix.labels.index(label + 9000)
        assert abs(row - column) == 1
        assert (matrix.counts[row][column], matrix.counts[column][row]) == (1, 0)


CLICKS = """<script>
const seen = [4, 4, 0].map((column) => {
  document.querySelectorAll("#labels button")[column].click();
  return [...document.querySelectorAll("#labels tbody tr")].map((row) => row.cells[0].textContent);
});
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_sorting_in_a_browser_with_no_outside_resources(report, model_path, tmp_path):
    sizes = {"account": 1000, "billing": 9, "delivery": 80}
    page, _ = report(model_path, [(name, "") for name, rows in sizes.items() for _ in range(rows)])
    links = [value for name, value in page.attributes if name.endswith(("src", "href"))]
    assert all(link.startswith("#") for link in links)
    assert not re.search(r"url\((?!#)|@import", page.source)
    (tmp_path / "clicked.html").write_text(page.source + CLICKS, "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command.append((tmp_path / "clicked.html").as_uri())
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    orders = json.loads(unescape(re.search(r"<body>(.*)</body>", shown.stdout, re.S)[1]))
    assert ["".join(name[0] for name in order) for order in orders] == ["bda", "adb", "abd"]
