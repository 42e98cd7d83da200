"""Several label columns, each with one answer a row."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import invoke

import textnn
from textnn.data.checks import checked_for_training
from textnn.data.gathering import gather
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.progress import SILENT

WORDS = ["".join(random.Random(n).choices("abcdefghij", k=6)) for n in range(300)]
TREE = [("pay", "card"), ("pay", "other"), ("ship", "late"), ("ship", "other"), ("spam", "")]
TARGETS = ["team", "topic", "priority"]
FLAGS = [word for name in TARGETS for word in ("--label-column", name)]


def tickets(rows, seed):
    """The text always gives the team and the priority, and half of the time the topic."""
    draw, records = random.Random(seed), []
    for _ in range(rows):
        (team, topic), priority = draw.choice(TREE), draw.choice(["high", "low"])
        words = [*draw.sample(WORDS, 4), team, priority, topic * (draw.random() < 0.5)]
        records.append(
            {"text": " ".join(words), "team": team, "topic": topic, "priority": priority}
        )
    return pd.DataFrame(records)


NEW = tickets(200, 1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("targets"), tickets(800, 0)
    rows.loc[::4, "priority"] = ""  # nobody has judged these
    rows = rows[(rows.team != "spam") | (rows.priority != "high")]
    rows.to_csv(folder / "train.csv", index=False)
    invoke("train", folder / "train.csv", *FLAGS, "--holdout", 0.4, "-o", folder / "model.textnn")
    return folder / "model.textnn"


@pytest.fixture(scope="module")
def model(path):
    return textnn.load(path)


def gathered(tmp_path, table, task=None):
    (tmp_path / "rows.csv").write_text("text,a,b\n" + "".join(f"hi,{row}\n" for row in table * 5))
    options = LabelOptions(label_column=("a", "b"))
    batches = Reader(ReadOptions(), print).labelled([tmp_path / "rows.csv"], options)
    return checked_for_training(gather(batches, task), task, options, SILENT)


@pytest.mark.parametrize(
    ("table", "named", "task", "labels"),
    [
        (["x,p", "y,q", "x,q"], None, "multitarget", "xypq"),
        (["x,x", "x,p", "y,q", "y,r"], None, "multitarget", "xypqrx"),
        (["x,1", "y,0", "z,1"], None, "multitarget", "xyz01"),
        (["x,y", "y,z", "z,none", "y,"], None, "multilabel", "xyz"),
        (["1,0", "0,1", "1,1"], None, "multilabel", "ab"),
        (["1,0", "0,1", "1,1"], "multitarget", "multitarget", "0101"),
        (["u,p", "v,q", "u,q"], "multilabel", "multilabel", "pquv"),
    ],
)
def test_which_label_columns_are_targets(tmp_path, table, named, task, labels):
    found = gathered(tmp_path, table, named)
    assert (found.task.name, "".join(found.labels)) == (task, labels)


def test_paths_end_early_even_where_only_one_parent_has_children(tmp_path):
    found = gathered(tmp_path, ["u,p", "u,q", "v,", "w,"])
    paths = [[found.labels[at] for at in path] for path in found.task.hierarchies[0].paths]
    assert paths == [["u", "p"], ["u", "q"], ["v", ""], ["w", ""]]


def test_each_target_has_its_spellings_checked(tmp_path):
    with pytest.raises(textnn.TextnnError, match="letter case"):
        gathered(tmp_path, ["x,p", "y,q", "x,Q"])


def test_a_hierarchy_gives_only_its_paths_and_other_targets_combine_freely(model):
    answers = model.predict([*NEW.text, "pay late", "spam card", ""])
    assert {(team, topic or "") for team, topic, _ in answers} == set(TREE)
    assert model.predict(["spam high"]).tolist() == [["spam", None, "high"]]
    assert [own.shape[1] for own in model.predict_proba(["pay"])] == [3, 4, 2]


def test_lines_and_tables_have_a_pair_for_each_target(cli, path):
    predict, texts = (
        ("predict", "-m", path, "--precision", 0.97),
        "pay card low\npay low\nspam low\n\n",
    )
    rows = [line.split("\t") for line in cli(*predict, input=texts).stdout.splitlines()]
    shown = [["pay", "card", "low"], ["pay", "", "low"], ["spam", "", "low"], ["", "", ""]]
    assert [row[::2] for row in rows] == shown
    assert [list(map(bool, row[1::2])) for row in rows] == [list(map(bool, row)) for row in shown]
    second = json.loads(cli(*predict, "--format", "jsonl", input=texts).stdout.splitlines()[1])
    assert [second[f"prediction_{name}"] for name in TARGETS] == ["pay", None, "low"]
    assert second["probability_team"] == float(rows[1][1]) and second["probability_topic"] is None
    assert "leave out -k" in cli(*predict[:3], "-k", 2, status=1).stderr
    assert cli(*predict[:3], "--score", "topic=late", input="pay\n").stdout.startswith("late\t0.0")


def test_each_target_keeps_its_own_promise(model):
    answers = model.top(NEW, precision=0.9)
    for at, name in enumerate(TARGETS):
        pairs = zip(answers, NEW[name], strict=True)
        right = [own[at][0] == truth for own, truth in pairs if own[at][0]]
        assert np.mean(right) >= 0.9 and (len(right) < 150) == (name == "topic")


def test_the_headline_counts_rows_that_are_right_for_every_target(cli, path, model):
    rows = NEW.copy()
    rows.loc[0, "topic"], rows.loc[1, "priority"] = "unheard", ""
    rows[["priority", "text", "topic", "team"]].to_csv("new.csv", index=False)
    right = pd.DataFrame(model.predict(rows)).fillna("").to_numpy() == rows[TARGETS].to_numpy()
    right[1, 2] = True
    reordered = [word for name in TARGETS[::-1] for word in ("--label-column", name)]
    for flags in [], reordered:
        found = json.loads(cli("evaluate", "new.csv", "-m", path, "--json", *flags).stdout)
        assert found["accuracy"] == right.all(1).mean() < 0.9
        assert found["targets"]["topic"]["accuracy"] == right[:, 1].mean()
        assert found["targets"]["priority"]["rows"] == 199
        assert found["unseen_labels"] == {"topic=unheard": 1}
    cli("evaluate", "new.csv", "-m", path, "--against", path, "--report", "page.html")
    assert Path("page.html").read_text("utf-8").count('<table id="labels">') == 3


def test_explain_least_sure_and_shrink(cli, path, model):
    found = textnn.explain(model, ["ship late high"], top=1)
    assert [(one["target"], one["words"][0]["word"]) for one in found] == [
        ("team", "ship"),
        ("topic", "late"),
        ("priority", "high"),
    ]
    (record,) = textnn.least_sure(model, ["pay card low", "pay low"], 1)
    assert (record["text"], record["topic"], record["prediction_team"]) == ("pay low", None, "pay")
    small = textnn.shrink(model, 40_000, valid=NEW)
    assert small.top(["pay card low"], precision=0.9)[0][0][0] == "pay"


def test_a_survey_has_shares_for_each_target():
    """The intervals are of 95%, and assume that only the mix of labels has changed."""
    held = []
    for seed in 10, 20, 30:
        model = textnn.train(tickets(800, seed), label_column=TARGETS, valid=tickets(400, seed + 1))
        rows = tickets(200, seed + 2).query("topic != 'card'")
        shares = textnn.survey(model, rows).shares
        assert "topic=" not in shares and shares["topic=card"]["share"] < 0.05
        for name, own in shares.items():
            target, label = name.split("=")
            held.append(own["interval"][0] <= (rows[target] == label).mean() <= own["interval"][1])
    assert len(held) == 24 and np.mean(held) > 0.9


def test_a_renamed_label_is_renamed_in_the_old_models_answers(model):
    new = replace(model, labels=["slow" if label == "late" else label for label in model.labels])
    found = textnn.evaluate(new, NEW, against=model, rename_label={"late": "slow"})
    assert found.against["old"] == found.accuracy == textnn.evaluate(model, NEW).accuracy


def test_the_estimator_keeps_each_targets_type():
    rows = tickets(200, 2)
    y = pd.DataFrame({"team": rows.team, "level": 1 + (rows.priority == "high")})
    fitted = textnn.TextClassifier(holdout=0).fit(rows.text, y)
    assert fitted.predict(["ship high"]).tolist() == [["ship", 2]]
    assert fitted.score(rows.text, y) == 1 and fitted.classes_[1].tolist() == [1, 2]


def test_refit_learns_new_labels_and_paths_beside_a_corpus():
    more = pd.DataFrame(
        [{"text": f"{w} pay tax", "team": "pay", "topic": "tax"} for w in WORDS[:20]]
    )
    given = {"valid": pd.concat([NEW, more]), "refit": True, "corpus": tickets(300, 3).text}
    model = textnn.train(tickets(40, 2), label_column=TARGETS, **given)
    assert model.predict(["pay tax low"]).tolist() == [["pay", "tax", "low"]]
    assert textnn.survey(model, more.text).shares["topic=tax"]["share"] > 0.5


def test_audit_names_the_target_that_is_wrong():
    rows = tickets(200, 2)
    rows.loc[7, ["text", "team", "topic", "priority"]] = "pay card high", "pay", "card", "low"
    worst = textnn.audit(rows.text, rows[TARGETS], epochs=15)[0]
    assert (worst["line"], worst["suggested"]) == (7, worst["label"] | {"priority": "high"})


def test_a_parent_is_as_likely_as_its_children_together(model):
    scores = np.random.default_rng(0).normal(size=(300, len(model.labels)))
    scores *= np.repeat([1, 10, 1000], 100)[:, None]  # the last flatly contradict each other
    found = dict(zip(model.names, model.task.link(scores.astype(np.float32)).T, strict=True))
    pay, ship = found["team=pay"], found["team=ship"]
    children = found["topic=card"] + found["topic=late"] + found["topic=other"]
    assert np.allclose(pay + ship, children, atol=1e-6)
    assert np.allclose(children + found["team=spam"], 1, atol=1e-6)
    assert (found["topic=card"] <= pay).all() and (found["topic=late"] <= ship).all()


def test_a_labels_promise_counts_only_the_rows_that_have_its_target(model):
    promise = model.promise("priority=high", precision=0.9)  # a quarter of the rows lack it
    kept = list(map(bool, model.top(NEW.text, only="priority=high", precision=0.9)))
    assert promise["recall"] > 0.9 and np.mean(NEW.priority[kept] == "high") >= 0.9
