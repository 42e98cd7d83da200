"""Categories and numbers beside the text, through every interface."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import invoke
from sklearn.base import clone

import textnn
from textnn.model import file
from textnn.model.model import dumps

WORDS = ["".join(random.Random(n).choices("abcdefghij", k=6)) for n in range(300)]
COLUMNS = {"category_column": "tier", "number_column": "amount"}
FLAGS = "--category-column", "tier", "--number-column", "amount"


def tickets(rows, seed):
    """A ticket is urgent if it says so, or is for over 1,000 from a gold customer."""
    draw = random.Random(seed)
    for _ in range(rows):
        amount, tier = round(draw.lognormvariate(7, 2), 2), draw.choice(["gold", "basic"])
        says = draw.random() < 0.2
        text = " ".join(draw.sample(WORDS, 4) + ["fire"] * says)
        label = "urgent" if says or (amount > 1000 and tier == "gold") else "normal"
        yield {"text": text, "amount": amount, "tier": tier, "label": label}


def write(path, records, separator=","):
    with Path(path).open("w", newline="", encoding="utf-8") as table:
        writer = csv.DictWriter(table, list(records[0]), delimiter=separator)
        writer.writeheader()
        writer.writerows(records)
    return path


def in_german(record):
    amount = f"{record['amount']:,.2f} €".translate(str.maketrans(".,", ",."))
    return record | {"amount": amount}


TRAIN, NEW = list(tickets(600, 0)), list(tickets(200, 1))
TRUTH = [record["label"] for record in NEW]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    table = write(folder / "train.csv", list(map(in_german, TRAIN)), ";")
    invoke("train", table, *FLAGS, "-o", folder / "model.textnn", "--holdout", 0.3)
    return folder / "model.textnn"


@pytest.fixture(scope="module")
def model(path):
    return textnn.load(path)


def test_every_kind_of_table_gets_the_same_answers(cli, path, model):
    answers, frame = model.predict(NEW).tolist(), pd.DataFrame(NEW)
    assert np.mean(np.array(answers) == TRUTH) > 0.95
    for table in frame, pa.Table.from_pylist(NEW), list(map(in_german, NEW)):
        assert model.predict(table).tolist() == answers
    frame.rename(columns=str.upper).iloc[:, ::-1].to_csv("new.csv", index=False, decimal=",")
    frame.to_json("new.jsonl", orient="records", lines=True)
    frame.to_parquet("new.parquet")
    for name in "new.csv", "new.jsonl", "new.parquet":
        assert cli("predict", name, "-m", path).stdout.split()[::2] == answers
    cli("predict", "new.csv", "-m", path, "-o", "out/")
    assert pd.read_csv("out/new.csv").prediction.tolist() == answers
    cli("vectorize", "new.csv", "-m", path)
    assert np.array_equal(np.load("texts.npy"), model.transform(frame))


def test_the_model_keeps_its_decimal_mark_and_older_releases_refuse_it(model):
    records = [{"text": "", "tier": "Gold ", "amount": amount} for amount in ("9.000", "9,000")]
    assert model.predict(records).tolist() == ["urgent", "normal"]
    assert file.unpacked(dumps(model), "model").facts["format"] == 5
    assert b"gold" not in dumps(model)


def test_a_file_in_the_other_decimal_mark_stops_and_names_the_remedy(cli, path, model):
    write("new.csv", NEW)
    assert "give --decimal-mark '.'" in cli("predict", "new.csv", "-m", path, status=1).stderr
    answers = cli("predict", "new.csv", "-m", path, "--decimal-mark", ".").stdout.split()[::2]
    assert answers == model.predict(NEW).tolist()


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_a_model_holds_no_number_that_identifies_a_row(step):
    salaries = [30_000 + step * n for n in random.Random(0).sample(range(150), 100)]
    records = [record | {"amount": n} for record, n in zip(TRAIN, salaries, strict=False)]
    labels = [n > np.median(salaries) for n in salaries]
    model = textnn.train(records, labels, number_column="amount", holdout=0)
    stored = file.unpacked(dumps(model), "model").arrays
    [points] = [array for name, array in stored.items() if name.endswith("points")]
    assert len(points) > 8 and set(points).isdisjoint(salaries)
    assert np.mean(model.predict(records) == labels) > 0.95


def test_gaps_and_unseen_categories_are_ordinary(model):
    records = [
        {"text": "fire", "tier": "tin", "amount": "n/a"},
        {"text": "fire"},
        {"amount": 5},
        {},
    ]
    assert [[x for x, _ in pairs] for pairs in model.top(records)] == [
        ["urgent"],
        ["urgent"],
        ["normal"],
        [],
    ]


@pytest.mark.parametrize("lacking", ["tier", "amount", "text"])
def test_a_column_that_the_whole_input_lacks_is_named(cli, path, model, lacking):
    frame = pd.DataFrame(list(map(in_german, NEW)) * 100).drop(columns=lacking)
    frame.to_csv("new.csv", index=False)
    frame.to_json("new.jsonl", orient="records", lines=True)
    for name in "new.csv", "new.jsonl":
        said = cli("predict", name, "-m", path, status=1).stderr
        assert f"no column {lacking!r}" in said or f"the model reads {lacking}." in said
    with pytest.raises(textnn.TextnnError, match=lacking):
        model.predict(frame)


def test_bare_texts_are_refused(cli, path, model):
    assert "no column 'tier'" in cli("predict", "-m", path, input="fire\n", status=1).stderr
    with pytest.raises(textnn.TextnnError, match="no column 'tier'"):
        model.predict(["fire"])


def test_a_json_key_may_first_come_late(cli, path):
    lines = [json.dumps({"text": "x" * 100, "amount": 1})] * 20_000 + [json.dumps(NEW[0])]
    Path("late.jsonl").write_text("\n".join(lines))
    assert len(cli("predict", "late.jsonl", "-m", path).stdout.splitlines()) == len(lines)


def test_a_cell_that_is_no_number_stops_or_is_set_aside(cli, path):
    write("new.csv", [in_german(NEW[0]), NEW[1] | {"amount": "lots"}])
    assert "line 3: 'amount' holds 'lots'" in cli("predict", "new.csv", "-m", path, status=1).stderr
    assert len(cli("predict", "new.csv", "-m", path, "--rejects", "bad").stdout.splitlines()) == 1


def test_explain_and_the_report_weigh_the_columns(model, tmp_path):
    (found,) = textnn.explain(model, [{"text": WORDS[0], "tier": "gold", "amount": 9000}])
    assert {(c["column"], c["value"]) for c in found["columns"] if c["weight"] > 1} == {
        ("tier", "gold"),
        ("amount", "9000"),
    }
    textnn.evaluate(model, NEW, TRUTH[::-1]).report(tmp_path / "page.html")
    assert "<span>amount " in (tmp_path / "page.html").read_text("utf-8")


def test_a_survey_may_go_by_a_column_that_the_model_reads(model):
    rows = pd.DataFrame(tickets(400, 5))
    found = textnn.survey(model, rows, by="tier").by
    for tier, actual in (rows.label == "urgent").groupby(rows.tier).mean().items():
        assert found[tier]["shares"]["urgent"]["share"] == pytest.approx(actual, abs=0.05)


def test_least_sure_keeps_one_text_with_other_values(model):
    records = [{"text": "hm", "tier": "gold", "amount": amount} for amount in (1, 1, 1000)]
    assert [record["amount"] for record in textnn.least_sure(model, records, 5)] == [1000, 1]


def test_shrink_drops_the_least_telling_of_many_categories():
    records = [record | {"shop": str(at % 1500)} for at, record in enumerate(TRAIN * 5)]
    labels = [int(record["shop"]) < 50 for record in records]
    whole = textnn.train(records, labels, category_column="shop", holdout=0, epochs=2)
    small = textnn.shrink(whole, 30_000)
    assert len(dumps(small)) <= 30_000 and small.predict(records).tolist() == labels


def test_noise_gets_no_weight_but_columns_that_act_together_do(capsys):
    draw = random.Random(1)
    records = [r | {"a": draw.randrange(2), "b": draw.random()} for r in TRAIN]
    given = {"category_column": "a", "number_column": "b", "holdout": 0.3, "verbose": True}
    noisy = textnn.train(records, ["fire" in r["text"] for r in records], **given)
    assert "Gave no weight to 'a', 'b'" in capsys.readouterr().err
    assert [average.kind for average in noisy.averages] == ["learned"]
    paired = textnn.train(records, [r["a"] == (r["b"] > 0.5) for r in records], **given)
    assert paired.about.validation.scores["accuracy"] > 0.9


def test_spare_columns_are_mentioned_and_a_leak_is_named(cli):
    rated = [r | {"confidence": n % 3 / 2, "llm_rater": "ab"[n % 2]} for n, r in enumerate(TRAIN)]
    write("rows.csv", [r | {"id": n, "team": r["label"][0]} for n, r in enumerate(rated)])
    train = "train", "rows.csv", "--epochs", 1, "--holdout", 0
    assert "from 'amount', 'tier', 'team' too, give --category-column" in cli(*train).stderr
    assert textnn.load("model.textnn").inputs is None
    said = cli(*train, *FLAGS, "--category-column", "team").stderr
    assert said.count("nearly settles the label") == 1 and "'team' alone" in said
    assert "one role" in cli(*train, *FLAGS, "--label-column", "tier", status=1).stderr


def test_the_estimator_audit_and_a_corpus_take_records(tmp_path):
    frame = pd.DataFrame(TRAIN)
    given = COLUMNS | {"corpus": list(tickets(300, 2)), "holdout": 0}
    fitted = clone(textnn.TextClassifier(**given)).fit(frame.drop(columns="label"), frame.label)
    assert fitted.score(pd.DataFrame(NEW), TRUTH) > 0.85 and fitted.model_.about.corpus.used
    fitted.save(tmp_path / "model")
    assert textnn.TextClassifier.load(tmp_path / "model").number_column == ["amount"]
    wrong = {"text": WORDS[0], "amount": 9e4, "tier": "gold", "label": "normal"}
    found = textnn.audit([wrong, *TRAIN], **COLUMNS, epochs=4)
    assert 0 in [record["line"] for record in found[:3]]


def test_regression_targets_are_read_as_spreadsheets_write_them(cli):
    train = "train", "rows.csv", "--task", "regression", "--epochs", 1, "--holdout", 0
    write("rows.csv", [{"text": w, "label": f"1,{n:03}"} for n, w in enumerate(WORDS)])
    assert "--decimal-mark" in cli(*train, status=1).stderr
    cli(*train, "--decimal-mark", ".")
    assert textnn.load("model.textnn").task.mean == 1149.5
    write("rows.csv", [{"text": w, "label": f"{n % 2},5%"} for n, w in enumerate(WORDS)])
    cli(*train)
    write("new.csv", [{"text": WORDS[0], "label": "1,000"}])
    assert json.loads(cli("evaluate", "new.csv", "--json").stdout)["mae"] < 1


def test_a_promise_leaves_out_categories_that_validation_lacked(cli, path, model):
    records = [*NEW[:100], *(x | {"tier": tier} for x in NEW[:20] for tier in ("Golden", ""))]
    answered = np.array(list(map(bool, model.top(records, precision=0.8))))
    assert answered[:100].mean() > 0.8 and not answered[100:].any()
    assert not any(model.top(records[100:], only="urgent", precision=0.8))
    assert all(model.top(records[100:], only="urgent", recall=0.8))
    write("new.csv", list(map(in_german, records)), ";")
    for output in "answers.csv", "out/":
        said = cli("predict", "new.csv", "-m", path, "--precision", 0.8, "-o", output).stderr
        assert "40 records had an unseen or blank category in 'tier'" in said
    assert "'tier' is unseen in 14%" in textnn.survey(model, records).warning
    assert textnn.survey(model, NEW).changed_columns == []


def test_a_promise_covers_blank_categories_where_validation_had_many():
    records = [x | {"tier": ""} if x["tier"] == "basic" else x for x in TRAIN]
    model = textnn.train(records, label_column="label", **COLUMNS, holdout=0.3)
    blank, unseen = ([x | {"tier": tier} for x in NEW] for tier in ("", "Golden"))
    assert np.mean(list(map(bool, model.top(blank, precision=0.8)))) > 0.8
    assert not any(model.top(unseen, precision=0.8))
