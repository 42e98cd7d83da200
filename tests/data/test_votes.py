"""Raters' votes, labels that were not asked, and cells that only look like labels."""

import json

import numpy as np
import pytest
from conftest import examples_of, sample

import textnn
from textnn.data.checks import checked_for_scoring, checked_for_training
from textnn.data.gathering import gather
from textnn.estimators import TextClassifier
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.files.reading.frames import as_records
from textnn.support.errors import TextnnError
from textnn.support.progress import SILENT, Progress

VOTES = [["a", "a", "b"], ["b", "b", "b"], ["c", "a", "c"]]
SHARES = np.array([[2, 1, 0], [0, 3, 0], [1, 0, 2]]) / 3
RATERS = ("ann", "bob", "cy")


def read(rows, task=None, model=None, **options):
    rows = [{"text": f"text number {at}"} | own for at, own in enumerate(rows)]
    labelling, shapes = LabelOptions(**options), model and model.label_shapes
    batches = Reader(ReadOptions(), print).labelled(iter([as_records(rows)]), labelling)
    found = gather(batches, task, None, labelling, Progress(quiet=False), trained_shapes=shapes)
    if model:
        return checked_for_scoring(found, model.task, model.labels, labelling)
    return checked_for_training(found, task, labelling, SILENT)


def columns(rows):
    return [dict(zip(RATERS, own, strict=False)) for own in rows]


def label_studio(answers):
    results = [[{"value": {"choices": list(own)}}] for own in answers]
    kept = [{"completed_by": at, "result": own} for at, own in enumerate(results)]
    return {"id": 7, "annotations": [*kept, kept[0] | {"was_cancelled": True}]}


def responses(answers):
    return [{"user_id": at, "value": own} for at, own in enumerate(answers)]


EXPORTS = {
    "Label Studio": label_studio,
    "Argilla 1": lambda own: {"label": responses(own)},
    "Argilla 2": lambda own: {"responses": {"topic": responses(own)}},
    "Argilla, flat": lambda own: {
        "topic.responses": [*own, own[0]],
        "topic.responses.status": ["submitted"] * len(own) + ["discarded"],
    },
}


@pytest.mark.parametrize("form", [*EXPORTS, "columns", "list"])
def test_votes_are_learned_as_shares_and_scored_by_the_majority(form):
    if form == "columns":
        examples = read(columns(VOTES), "multiclass", label_column=RATERS)
    elif form == "list":
        examples = read([{"label": own} for own in VOTES], "multiclass")
    else:
        examples = read(map(EXPORTS[form], VOTES))
    assert (examples.task.name, examples.labels) == ("multiclass", ["a", "b", "c"])
    assert examples.dense_shares() == pytest.approx(SHARES)
    assert examples.first_classes().tolist() == [0, 1, 2]
    assert examples.agreement() == pytest.approx(7 / 9)


@pytest.mark.parametrize("form", EXPORTS)
def test_annotators_who_choose_several_labels(form):
    examples = read(map(EXPORTS[form], [[["a", "b"], ["a"], ["a"]], [["b"], ["b"], ["a"]]]))
    assert examples.task.is_multilabel
    assert examples.dense_shares() == pytest.approx(np.array([[3, 1], [1, 2]]) / 3)
    assert examples.dense_targets().tolist() == [[1, 0], [0, 1]]


def test_a_list_of_records_without_annotators_is_a_set_of_labels():
    rows = [{"tags": [{"name": x} for x in own]} for own in ("ab", "a", "b")]
    examples = read(rows, label_column="tags.name")
    assert examples.task.is_multilabel and examples.agreement() is None


def test_ties_go_to_no_rater_and_merged_labels_pool_their_votes():
    one, other = (read([{"label": list(own)}] * 200, "multiclass") for own in ("ab", "ba"))
    assert (one.targets != other.targets).nnz == 0 and 70 < one.targets[:, [0]].sum() < 130
    rows = [{"label": list(own)} for own in ("aaabbcc", "aaa")]
    assert read(rows, "multiclass", rename_label="c=b").first_classes().tolist() == [1, 0]


def test_flags_are_one_hot_or_else_raters_votes():
    one_hot, raters = columns([[1, 0, 0], [0, 1, 0], [0, 0, 1]]), columns([[1, 1, 0], [0, 0, 0]])
    assert read(one_hot, "multiclass", label_column=RATERS).labels == list(RATERS)
    assert read(raters, label_column=RATERS).task.is_multilabel
    trained = read(raters, "multiclass", label_column=RATERS)
    assert (trained.labels, trained.first_classes().tolist()) == (["0", "1"], [1, 0])
    tested = read(one_hot, "multiclass", trained, label_column=RATERS)
    assert tested.first_classes().tolist() == [0, 0, 0]


def test_a_test_files_lists_are_no_votes_unless_the_training_rows_were():
    trained = read([{"label": "a"}, {"label": "b"}])
    with pytest.raises(TextnnError, match="several labels where one is expected"):
        read([{"label": ["a", "b"]}], "multiclass", trained)


@pytest.mark.parametrize("rows", [VOTES, [["good", "bad"], ["good", "good"], ["bad", "good"]]])
def test_columns_that_repeat_a_value_stop(rows):
    message = stop(columns(rows), label_column=RATERS[: len(rows[0])])
    assert "--task multiclass" in message and "--task multitarget" in message


def stop(rows, task=None, **options):
    with pytest.raises(TextnnError) as raised:
        read(rows, task, **options)
    return raised.value.in_shell


@pytest.mark.parametrize("task", [None, "multiclass", "multilabel"])
@pytest.mark.parametrize("counts", [[[3, 0], [1, 2], [0, 3]], [[1, 0], [0, 0], [0, 3], [0, 2]]])
def test_counts_of_votes_are_no_labels(task, counts):
    assert "counts of votes" in stop(columns(counts * 10), task, label_column=RATERS[:2])


def test_lists_that_repeat_a_value_stop():
    assert "--task multiclass" in stop([{"label": own} for own in VOTES])
    assert "counts of votes" in stop(
        [{"label": [3, 0, 0]}, {"label": [0, 1, 2]}] * 10, "multiclass"
    )


def test_the_estimator_takes_a_table_as_targets_or_as_votes():
    texts, labels = (column[:120] for column in sample())
    codes = np.unique(labels, return_inverse=True)[1]
    table = np.column_stack([codes, codes // 3])
    assert TextClassifier(epochs=30, holdout=0).fit(texts, table).score(texts, table) > 0.9
    votes = [[label, label, "unsure"] for label in labels]
    voted = TextClassifier(task="multiclass", epochs=30, holdout=0).fit(texts, votes)
    assert voted.score(texts, votes) > 0.9
    assert voted.predict_proba(texts)[:, -1].mean() == pytest.approx(1 / 3, abs=0.07)
    assert voted.model_.about.agreement == pytest.approx(2 / 3)


def test_an_absent_key_is_unknown_only_where_a_file_writes_zeros(capsys):
    trained = read([{"cats": own} for own in ({"a": 1}, {"b": 1, "c": 0}, {"a": 0, "c": True})])
    nan = np.nan
    np.testing.assert_equal(trained.dense_targets(), [[1, nan, nan], [nan, 1, 0], [0, nan, 1]])
    assert "was not asked" in capsys.readouterr().err
    assert trained.means().tolist() == [0.5, 1, 0.5]
    tested = read([{"cats": {"a": 1, "c": 0, "z": 0}}], "multilabel", trained)
    np.testing.assert_equal(tested.dense_targets(), [[1, nan, 0]])
    listed = read([{"cats": {"a": 1}}, {"cats": {"a": 1, "b": 1}}])
    assert listed.dense_targets().tolist() == [[1, 0], [1, 1]]
    assert "means no" in capsys.readouterr().err


def test_one_hot_mappings_stay_one_label_a_text_beside_a_file_with_another_class(tmp_path, capsys):
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    rows = [{"text": f"text {on}", "label": {"a": on, "b": 1 - on}} for on in (0, 1)]
    paths[0].write_text("\n".join(map(json.dumps, rows)))
    paths[1].write_text('{"text": "three", "label": "c"}')
    batches = Reader(ReadOptions(), print).labelled(paths, LabelOptions())
    assert gather(batches, None, progress=Progress(quiet=False)).task.name == "multiclass"
    assert "mappings" not in capsys.readouterr().err


def test_unasked_labels_neither_teach_nor_are_scored():
    texts, labels = sample()
    names, random = sorted(set(labels)), np.random.default_rng(0)
    rows = [
        {"text": text, "cats": {x: int(x == label) for x in random.permutation(names)[:3].tolist()}}
        for text, label in zip(texts, labels, strict=True)
    ]
    model = textnn.train(rows, holdout=0.3)
    # Were the unasked half of the labels taught as no, the probabilities would add up to a half.
    assert model.predict_proba(sample("test.tsv")[0]).sum(1).mean() > 0.75
    found = textnn.evaluate(model, rows)["per_label"]
    assert min(own["precision"] for own in found.values()) > 0.8


def paths(rows):
    given = [{"team": team, "dept": dept} for team, dept in rows]
    examples = examples_of([f"text {at}" for at in range(len(rows))], given, "multitarget")
    examples = checked_for_training(examples, None, LabelOptions(), SILENT)
    [(_, found)] = examples.task.hierarchies
    return {tuple(examples.labels[at] for at in path) for path in found}


def test_a_blank_parent_is_unknown_and_a_blank_child_ends_the_path():
    whole = [("a", "x"), ("b", "x"), ("c", "y"), ("d", "y")]
    rows = (whole + [(team, None) for team in "abcde"] + [(None, "x")]) * 10
    assert paths(rows) == {*whole, ("", "x"), ("e", "x"), ("e", "y")}


@pytest.mark.parametrize("untidy", ["**spam**", '"spam"', "spam.", "Label - spam", "Topic: Spam"])
def test_untidy_spellings_stop_and_the_remedy_merges_them(untidy):
    rows = [{"label": label} for label in (untidy, untidy, "spam", "ham")]
    assert "--label-case fold" in stop(rows)
    assert read(rows, label_case="fold").labels == ["ham", "spam"]


def test_classes_that_only_look_untidy_stay():
    names = ["C", "C++", "C#", ".NET", "NET", "not billing", "billing", "DESC:manner", "manner"]
    names += ["HUM:manner", "hardware: other", "hardware: disk", "other", "*", "***"]
    assert read([{"label": name} for name in names * 2], "multiclass").labels == sorted(names)
