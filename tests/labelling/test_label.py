"""Labelling through a pseudo-terminal, and the session behind it."""

import csv
import json
import os
import pty
import select
import subprocess
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyte
import pytest
from conftest import COMMAND, sample, write_table

import textnn
from textnn.api import label
from textnn.api.inputs import Files
from textnn.labelling.advice import RANDOM_SHARE, Advice, mean_chances, rows_needed
from textnn.labelling.answers import AnswerTable
from textnn.labelling.lines import record_lines
from textnn.labelling.screen import matches
from textnn.support.progress import SILENT

TEXTS, LABELS = sample()
QUICK = {"epochs": 1, "holdout": 0}
UNDO, SKIP, QUIT, UP, PAGE_DOWN = "\x1a", "\t", "\x03", "\x1b[A", "\x1b[6~"


class Terminal:
    def __init__(self, *arguments, size=(30, 120)):
        self.screen, (self._ours, theirs) = pyte.Screen(*reversed(size)), pty.openpty()
        self._stream, self.raw = pyte.ByteStream(self.screen), b""
        termios.tcsetwinsize(theirs, size)
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        env = os.environ | {"TERM": "xterm"}
        self.process = subprocess.Popen([*COMMAND, "label", *arguments], env=env, **streams)

    def type(self, keys, until):
        """Press keys, wait for the screen to show something and to settle, and return its lines."""
        os.write(self._ours, keys.encode())
        deadline = time.monotonic() + 120
        while (is_ready := select.select([self._ours], [], [], 0.1)[0]) or until not in self.shown:
            assert time.monotonic() < deadline, self.shown
            if is_ready:
                self.raw += (data := os.read(self._ours, 65536))
                self._stream.feed(data)
        return [line.rstrip() for line in self.screen.display]

    @property
    def shown(self):
        return "\n".join(self.screen.display)


@pytest.fixture
def terminal(cli):
    started = []
    yield lambda *arguments, **size: started.append(Terminal(*arguments, **size)) or started[-1]
    for one in started:
        one.process.kill()
        one.process.wait()


def answers(path="labels.tsv"):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def offered(lines):
    return [
        line.split()[-1]
        for line in lines
        if line[1:2].isdigit() and line[2] == " " and "%" in line[:8]
    ]


def test_every_key_a_kill_and_a_second_run(terminal):
    write_table(Path("seed.tsv"), TEXTS[:60], LABELS[:60])
    with Path("corpus.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "body"), *enumerate(TEXTS[60:69])])
    given = "corpus.csv", "--from", "seed.tsv", "--seed", "0"
    first = terminal(*given)
    shown = [first.type("", "0 answers")]
    assert "accuracy" in first.shown and "A random text" in first.shown
    shown.append(first.type("\r", "1 answer"))
    shown.append(first.type("3", "2 answers"))
    assert first.type(UNDO, "1 answer")[1] == shown[1][1] and len(answers()) == 1
    first.type("2", "2 answers")
    first.type("DELIV\r", "3 answers")
    first.type(f"{SKIP}bill{UP}\r", "4 answers")  # past `billing`, to a new class
    first.type("0", "5 answers")
    first.process.kill()
    rows = answers()
    assert [row["label"] for row in rows] == [
        offered(shown[0])[0],
        offered(shown[1])[1],
        "delivery",
        "bill",
        "",
    ]
    assert [row["body"] for row in rows[:2]] == [lines[1] for lines in shown[:2]]
    assert all(TEXTS[60 + int(row["id"])] == row["body"] for row in rows)
    assert {row["least_sure"] for row in rows} == {"0", "1"}

    second = terminal(*given)
    best = offered(second.type("", "5 answers"))
    second.type("+12\r", "6 answers")
    second.type("\r\r\r", "No text of the corpus is left")
    assert second.process.wait(30) == 0
    assert json.loads(answers()[5]["label"]) == best[:2]
    assert sorted(row["body"] for row in answers()) == sorted(TEXTS[60:69])
    assert textnn.train([Path("seed.tsv"), Path("labels.tsv")], epochs=1).task.is_multilabel


def test_with_no_classes_and_control_characters(terminal):
    text = "pay \x1b]0;owned\x07 now \x9b2J \u202e back"
    Path("corpus.txt").write_text(f"{text}\n{text} again\n")
    one = terminal("corpus.txt")
    one.type("\r1", "no classes yet")
    assert r"pay \x1b]0;owned\x07 now \x9b2J \u202e back" in one.shown
    assert b"\x1b]0;" not in one.raw and not Path("labels.tsv").exists()
    one.type("spam\r", "1 answer")
    one.type(QUIT, "labels.tsv holds 1 answer")
    assert one.process.wait(30) == 0
    assert answers()[0]["text"].startswith(text)


@pytest.mark.parametrize(("size", "least_lines"), [((24, 80), 14), ((12, 50), 4)])
def test_a_long_text_fills_the_screen_in_whole_words(terminal, size, least_lines):
    words = [f"word{at}" for at in range(400)]
    Path("corpus.tsv").write_text(f"id\ttitle\tbody\tshop\n7\tNuts?\t{' '.join(words)}\tLeeds\n")
    one = terminal("corpus.tsv", "--text-column", "body", size=size)
    lines = one.type("", "more lines")
    assert lines[1] == "title: Nuts?" and all(lines) and "Ctrl-C quit" in one.shown
    shown = [line for line in lines if line.startswith("word")]
    assert len(shown) >= least_lines and " ".join(words).startswith(" ".join(shown) + " ")
    one.type(PAGE_DOWN * 20, "shop: Leeds")
    assert "word399" in one.shown and "more line" not in one.shown and "id: 7" not in one.shown


def test_wide_characters_take_two_columns():
    assert [line.text for line in record_lines("配送が遅いです", {}, 8)] == ["配送が遅", "いです"]


def test_a_slip_is_offered_the_class_that_it_resembles():
    classes = ["billing", "returns", "Allergens", "late_delivery"]
    assert matches("alergens", classes) == ["Allergens"]
    assert matches("late delivry", classes) == ["late_delivery"]
    assert matches("refunds", classes) == []
    assert matches("", classes) == classes


def test_a_new_class_is_suggested_while_the_thorough_model_still_trains(cli, monkeypatch):
    may_end = threading.Event()

    def train(*rows, corpus=None, **options):
        assert not corpus or may_end.wait(60)
        return textnn.train(*rows, **options)

    monkeypatch.setattr(label, "train", train)
    Path("corpus.txt").write_text("\n".join(f"has this nuts or gluten {at}" for at in "abcdefghi"))
    sources = [str(write_table(Path("seed.tsv"), TEXTS[:60], LABELS[:60]))]
    session = label.session(Files(["corpus.txt"]), sources, "labels.tsv", SILENT)
    session.answer(["allergens"])
    deadline = time.monotonic() + 50
    while not session.classes()["allergens"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert next(iter(session.classes())) == "allergens" and session.is_training
    may_end.set()
    session.wait()


def test_an_older_model_does_not_hold_down_a_class_that_it_lacks():
    old = Advice(["a", "b"], np.array([[1.0, 0.0]]), [0], "accuracy 80%", {0.9: 0.5}, {0.95: 400})
    new = Advice(["a", "b", "c"], np.array([[0.1, 0.3, 0.6]]), [0], None, {}, {})
    assert mean_chances([old, new], 0) == pytest.approx({"a": 0.25, "b": 0.15, "c": 0.6})
    start = "accuracy 80% | 90% precision covers 50% | 95% precision needs about"
    assert [old.status(rows) for rows in (100, 330)] == [f"{start} {n} more" for n in (300, 70)]


def test_columns_that_could_sway_an_answer_are_not_shown(cli):
    header = "text\tcategory\tllm_confidence\treason\tscore_spam\tchannel\n"
    Path("llm.tsv").write_text(f"{header}{TEXTS[0]}\tspam\t0.9\tIt is spam\t0.8\tmail\n")
    session = label.session(Files(["llm.tsv"]), (), "labels.tsv", SILENT)
    assert session.context() == {"channel": "mail"}


def test_without_a_terminal_it_names_the_other_way(cli):
    assert "--least-sure" in cli("label", "corpus.txt", status=1).stderr


def started(output="labels.tsv", sources=()):
    Path("corpus.txt").write_text("\n".join(TEXTS[60:]), "utf-8")
    return label.session(Files(["corpus.txt"]), sources, output, SILENT, seed=0)


def test_nobody_waits_for_training_and_only_random_texts_are_scored(cli, monkeypatch):
    models, may_end, truth = [], threading.Event(), dict(zip(TEXTS, LABELS, strict=True))

    def train(*rows, corpus=None, **options):
        assert not corpus or may_end.wait(60)
        model = textnn.train(*rows, **options, epochs=3)
        models.extend([model] * bool(corpus))
        return model

    monkeypatch.setattr(label, "train", train)
    names = sorted(set(LABELS))
    session = started(sources=[str(write_table(Path("classes.tsv"), names, names))])
    assert session.status() == "No score yet"
    for _ in range(120):
        session.answer([truth[session.corpus.texts.string(session.question.row)]])
    assert session.is_training
    may_end.set()
    session.wait()
    session.keep_up()
    session.wait()
    random = [row for row in answers() if row["least_sure"] == "0"]
    assert len(random) == 120 * RANDOM_SHARE
    assert 0.9 * len(random) < models[-1].about.validation.rows <= len(random)
    assert session.status().startswith(
        f"accuracy {models[-1].about.validation.scores['accuracy']:.0%}"
    )


def test_two_at_once_lose_nothing(tmp_path):
    def work(name):
        table = AnswerTable(str(tmp_path / "labels.tsv"), ["text"])
        for number in range(30):
            row = table.add({"text": f'"{name}"\t{number}\nmore'}, [name], False, False)
            if number % 3 == 0:
                table.remove(row)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, "ab"))
    assert sorted(row["text"] for row in answers(tmp_path / "labels.tsv")) == sorted(
        f'"{name}"\t{number}\nmore' for name in "ab" for number in range(30) if number % 3
    )


def test_a_table_that_a_spreadsheet_saved_is_added_to_and_any_other_is_left_alone(cli):
    saved = f'\ufeff"Text","notes",label ,least_sure\r\n"{TEXTS[60]}",checked,billing,0'
    Path("saved.csv").write_bytes(saved.encode())
    started("saved.csv").answer(["billing"])
    assert [(row.text in TEXTS, row.labels) for row in started("saved.csv").answers] == [
        (True, ("billing",))
    ] * 2
    assert Path("saved.csv").read_bytes().startswith(saved.encode())
    write_table(Path("labels.tsv"), TEXTS[:5], LABELS[:5])
    with pytest.raises(textnn.TextnnError, match=r"--from labels\.tsv"):
        started()
    with pytest.raises(textnn.TextnnError, match=r"in \.tsv or \.csv"):
        started("labels.xlsx")


def test_the_rows_that_a_precision_needs():
    # With no mistake, 0.95 to the power of the rows must fall below the 2% that the bound allows.
    assert rows_needed(np.ones(9), 0.95) == pytest.approx(np.log(0.02) / np.log(0.95), rel=0.11)
    assert rows_needed(np.full(9, 0.94), 0.95) is None


def test_a_shared_table_stays_the_same_file_with_no_lock_beside_it(cli):
    table = AnswerTable("labels.tsv", ["@id", "text"])
    first = table.add({"text": "=1+1"}, ["a"], as_list=False, is_hard=False)
    before = Path("labels.tsv").stat()
    AnswerTable("labels.tsv", ["@id", "text"]).add({"text": "@ann"}, ["b"], False, True)
    table.remove(first)
    assert os.path.samestat(before, Path("labels.tsv").stat())
    assert [path.name for path in Path().iterdir()] == ["labels.tsv"]
    assert [row["text"] for row in answers()] == ["'@ann"]


def test_a_weak_label_shows_only_on_the_least_sure_texts(cli, monkeypatch):
    monkeypatch.setattr(label, "train", lambda *_, **__: textnn.train(TEXTS, LABELS, **QUICK))
    weak = [f"**{LABELS[0]}**", "I cannot tell", *LABELS[2:]]
    Path("llm.tsv").write_text(
        write_table(Path("llm.tsv"), TEXTS, weak).read_text().replace("label", "category", 1)
    )
    session, titles = label.session(Files(["llm.tsv"]), (), "labels.tsv", SILENT, seed=0), []
    assert set(session.classes()) == set(LABELS)
    for number in range(12):
        titles.append(session.title())
        session.answer([sorted(set(LABELS))[number % 2]])
        session.wait()
    rows = answers()
    assert list(rows[0]) == ["label", "input_category", "text", "least_sure"]
    assert [row["input_category"] in title for row, title in zip(rows, titles, strict=True)] == [
        row["least_sure"] == "1" for row in rows
    ]
    assert rows[-1]["least_sure"] == "1"


@pytest.mark.parametrize("name", ["label", "Label", "label "])
def test_the_answers_replace_a_label_column_however_it_is_spelt(cli, name):
    table = write_table(Path("llm.tsv"), TEXTS, LABELS)
    table.write_text(table.read_text().replace("label", name, 1))
    label.session(Files(["llm.tsv"]), (), "labels.tsv", SILENT, seed=0).answer(["mine"])
    (row,) = answers()
    assert list(row) == ["label", "text", "least_sure"]
    assert row["label"] == "mine"


def test_an_audits_list_is_asked_worst_first_and_every_answer_is_marked(cli):
    rows = [f"{at}\ta\tb\t{doubt}\t{TEXTS[at]}\n" for at, doubt in enumerate([10, 9, 0.5])]
    Path("suspects.tsv").write_text("line\tlabel\tsuggested\tdoubt\ttext\n" + "".join(rows))
    session = label.session(Files(["suspects.tsv"]), (), "fixed.tsv", SILENT)
    while session.question:
        assert (session.title(), *session.classes()) == ("A doubtful row, labelled a", "a", "b")
        session.answer(["b"])
    found = [(row["text"], row["label"], row["least_sure"]) for row in answers("fixed.tsv")]
    assert found == [(text, "b", "1") for text in TEXTS[:3]]
