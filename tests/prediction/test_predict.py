import csv
import io
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from conftest import COMMAND, DATA, sample, write_table
from hypothesis import given
from hypothesis import strategies as st

import textnn
from textnn.cli import COMMANDS
from textnn.tasks.decisions import rounded

BILL = "I was charged twice"


@pytest.fixture
def predict(cli, model_path):
    def predict(*args, input=None, model=model_path):
        lines = cli("predict", "-m", model, *args, input=input).stdout.split("\n")[:-1]
        return [line.split("\t") if line else [] for line in lines]

    return predict


@pytest.fixture(scope="module")
def model(model_path):
    return textnn.load(model_path)


def test_one_line_for_each_record(cli, model_path, model):
    result = cli("predict", "-m", model_path, input=f"{BILL}\n\n \n好好\n")
    first, empty, blank, unknown = result.stdout.splitlines()
    label, probability = first.split("\t")
    assert (label, empty, blank, unknown) == ("billing", "", "", "account\t0.166667")
    assert float(probability) == pytest.approx(model.predict_proba([BILL]).max(), abs=1e-5)
    assert "1 text had nothing" in result.stderr


def test_k_threshold_and_score(predict):
    (pairs,) = predict("-k", 99, input=BILL)
    shares = list(map(float, pairs[1::2]))
    assert (len(shares), sum(shares)) == (6, pytest.approx(1, abs=1e-5))
    assert shares == sorted(shares, reverse=True)
    assert predict("-k", 3, "--threshold", shares[1] * 0.999, input=BILL) == [pairs[:4]]
    assert predict("--threshold", 1, input=BILL) == [[]]
    assert predict("--threshold", 0, input="好好") == [[]]
    assert predict("--score", pairs[-2], input=BILL) == [pairs[-2:]]


def test_an_unknown_score_label_lists_the_labels(cli, model_path):
    result = cli("predict", "-m", model_path, "--score", "bills", status=1)
    assert "account, billing" in result.stderr


def test_tables_keep_their_columns(cli, model_path):
    Path("in.csv").write_text(f'id,text\n007,"{BILL},\nsadly"\n8,\n')
    cli("predict", "in.csv", "-m", model_path, "-k", 2, "-o", "out.csv")
    first, second = csv.DictReader(io.StringIO(Path("out.csv").read_text("utf-8-sig")))
    assert list(first)[2:] == ["prediction", "probability", "prediction_2", "probability_2"]
    assert (first["id"], first["prediction"], second["prediction"]) == ("007", "billing", "")
    again = ["predict", "out.csv", "-m", model_path, "--format", "jsonl"]
    assert "--prefix" in cli(*again, status=1).stderr
    assert '"new_prediction":"billing"' in cli(*again, "--prefix", "new_").stdout.replace(" ", "")


def test_multilabel(predict, cli, multilabel_path):
    text = "I was charged twice on my invoice and I forgot my password to log in"
    (pairs,) = predict(input=text, model=multilabel_path)
    assert sorted(pairs[::2]) == ["account", "billing"]
    assert len(predict("-k", 4, input=text, model=multilabel_path)[0]) == 8
    table = cli("predict", "-m", multilabel_path, "--format", "jsonl", input=text).stdout
    assert json.loads(table)["prediction"] == pairs[::2]
    found = cli("evaluate", multilabel_path.with_suffix(".tsv"), "-m", multilabel_path, "--json")
    assert json.loads(found.stdout)["micro_f1"] > 0.9


def test_regression(predict, cli, regression_path):
    low, empty, high = predict(
        input="reset my password\n\nthe app crashes\n", model=regression_path
    )
    assert (float(low[0]) < 115, empty, float(high[0]) > 135) == (True, [], True)
    found = cli("evaluate", regression_path.with_suffix(".tsv"), "-m", regression_path, "--json")
    scores = json.loads(found.stdout)
    assert scores["r2"] > 0.8
    assert 0 < scores["mae"] < scores["rmse"] < 8


def test_threads_keep_the_order(predict):
    texts = sample("test.tsv")[0] * 200
    one, several = (predict("--threads", n, input="\n".join(texts)) for n in (1, 3))
    assert len(one) == len(texts)
    assert one == several


@given(texts=st.lists(st.text() | st.sampled_from(sample()[0]), min_size=1, max_size=8))
def test_any_text_gets_the_same_probabilities_alone_or_in_a_batch(model, texts):
    batch = model.predict_proba(texts)
    assert np.allclose(batch.sum(1), 1, atol=1e-5)
    assert np.allclose(batch, [model.predict_proba([text])[0] for text in texts], atol=1e-5)


def start(model_path, *args):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell has its background jobs ignore Ctrl-C, and children inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "predict", "-m", model_path, *args]
    return subprocess.Popen(command, bufsize=0, preexec_fn=heed_ctrl_c, **pipes)


def test_a_live_pipe_is_answered_line_by_line_and_ctrl_c_ends_it(model_path):
    with start(model_path) as process:
        for text, label in (BILL, b"billing"), ("reset my password", b"account"):
            process.stdin.write(text.encode() + b"\n")
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline().startswith(label)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()


def test_a_closed_pipe_is_silent(model_path, tmp_path):
    (tmp_path / "many.txt").write_text(f"{BILL}\n" * 100_000)
    with start(model_path, tmp_path / "many.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error(run, model_path):
    assert (
        "space" in run("predict", "-m", model_path, "-o", "/dev/full", input=BILL, status=1).stderr
    )


def imported(run, *args):
    said = run(*args, input=BILL, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.split("|")[-1].strip() for line in said.splitlines()}


def test_prediction_and_help_import_little(run, model_path):
    modules = imported(run, "predict", "-m", model_path)
    assert "numba" in modules
    assert not modules & {"keras", "tensorflow", "gensim", "sklearn"}
    assert not imported(run, "--help") & {"numpy", "numba"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"textnn {command}" in cli(command, "--help").stdout.split("Example:")[1]


def test_parallel_first_runs_with_bounds_checks_and_with_no_writable_cache(model_path, tmp_path):
    """Each process compiles for itself; two share a fresh cache, and one has none."""
    shutil.copytree(
        Path(textnn.__file__).parent, tmp_path / "textnn", ignore=shutil.ignore_patterns("__py*")
    )
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").write_text("a file, so that no folder can be made")
    noise = "".join(map(chr, np.random.default_rng(0).integers(1, 0x3000, 20_000)))
    (tmp_path / "in.txt").write_text(f"{BILL}\n{'ﷺ㌖' * 99}\n{noise}\n{'a ' * 9999}", "utf-8")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), "/dev/null")
    fresh = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "1"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "textnn", "predict", "in.txt", "-m", model_path],
            cwd=tmp_path,
            env=os.environ | env,
            stdout=subprocess.PIPE,
        )
        for env in (fresh, fresh, nowhere)
    ]
    for process in processes:
        assert process.communicate()[0].startswith(b"billing\t")
        assert process.returncode == 0
    assert list((tmp_path / "cache").rglob("*.nbi"))


def test_least_sure_gives_a_table_to_fill_in(cli, model_path):
    texts = sample("test.tsv")[0]
    pool = "\n".join([*texts, *texts, "", *sample()[0]])
    cli("predict", "-m", model_path, "--least-sure", 10, "-o", "next.tsv", input=pool)
    rows = [line.split("\t") for line in Path("next.tsv").read_text("utf-8").splitlines()[1:]]
    shares = np.sort(textnn.load(model_path).predict_proba(texts))
    closest = np.argsort(shares[:, -1] - shares[:, -2])[:10]
    assert [row[:2] for row in rows] == [["", texts[at]] for at in closest]
    Path("next.tsv").write_text(
        Path("next.tsv").read_text("utf-8").replace("\n\t", "\nnew\t"), "utf-8"
    )
    assert (
        "370 rows, 7 labels" in cli("train", DATA / "labels.tsv", "next.tsv", "--epochs", 1).stderr
    )


def test_vectorize_writes_a_row_for_each_text(cli, model_path, model):
    texts, labels = sample("test.tsv")
    cli("vectorize", write_table(Path("in.tsv"), texts, labels), "-m", model_path)
    assert np.array_equal(np.load("texts.npy"), model.transform(texts))
    assert np.load("texts.npy").shape == (90, model.averages[0].width)


def test_least_sure_keeps_a_tables_columns(cli, model_path):
    Path("in.csv").write_text("id,text\n007,is this thing on\n")
    table = cli("predict", "in.csv", "-m", model_path, "--least-sure", 5).stdout
    assert table.startswith(
        "label\tid\ttext\tprediction\tprobability\tprediction_2\tprobability_2\tleast_sure\n"
        "\t007\tis this thing on\t"
    )


def test_an_outputs_ending_is_honoured_or_refused(cli, model_path):
    cli("predict", "-m", model_path, "-o", "out.json", input=BILL)
    assert json.loads(Path("out.json").read_text())[0]["prediction"] == "billing"
    assert ".xlsx" in cli("predict", "-m", model_path, "-o", "out.xls", status=1).stderr
    assert ".npy" in cli("vectorize", "-m", model_path, "-o", "out.csv", status=2).stderr


def test_least_sure_neither_overwrites_a_column_nor_ignores_the_prefix(cli, model_path):
    Path("in.csv").write_text("prediction,text\nmine,is this thing on\n")
    least = "predict", "in.csv", "-m", model_path, "--least-sure", 5, "--format", "jsonl"
    assert "--prefix" in cli(*least, status=1).stderr
    record = json.loads(cli(*least, "--prefix", "new_").stdout)
    best = textnn.load(model_path).top(["is this thing on"], k=2)[0]
    assert (record["prediction"], record["new_least_sure"]) == ("mine", 1)
    assert [record["new_prediction"], record["new_prediction_2"]] == [label for label, _ in best]


def test_the_least_sure_workbook_offers_the_labels(cli, model_path):
    cli("predict", "-m", model_path, "--least-sure", 5, "-o", "next.xlsx", input="is this on")
    with ZipFile("next.xlsx") as book:
        assert b'<dataValidation type="list"' in book.read("xl/worksheets/sheet1.xml")
        assert any(b"product_question" in book.read(name) for name in book.namelist())


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("digits", [5, 6, 9])
def test_rounding_is_that_of_printing(kind, digits):
    draw = np.random.default_rng(0)
    near_tens = np.outer(10.0 ** -np.arange(12), [1, 1 - 6e-8, 1 + 1e-7, -1]).ravel()
    parts = np.exp(draw.uniform(-25, 3, 20_000)), np.arange(1025) / 1024, near_tens
    values = np.concatenate(parts).astype(kind)
    assert rounded(values, digits) == [float(f"{value:.{digits}g}") for value in values.tolist()]


def test_table_output_keeps_label_tokens_in_the_text(cli, model_path, predict):
    line = f"__label__login {BILL} __label__x"
    for how in ("--format", "jsonl"), ("--format", "jsonl", "--least-sure", 1):
        assert json.loads(cli("predict", "-m", model_path, *how, input=line).stdout)["text"] == line
    assert predict(input=line) == predict(input=BILL)


@pytest.mark.parametrize(("name", "empty"), [("a.csv", '""'), ("a.csv", ""), ("a.tsv", '""')])
def test_an_empty_record_of_one_column_keeps_its_place(predict, name, empty):
    Path(name).write_text(f"text\n{empty}\n{BILL}\n{empty}\nreset my password\n\n")
    assert [pairs[:1] for pairs in predict(name)] == [[], ["billing"], [], ["account"]]
