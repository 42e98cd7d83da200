"""Which row gives way where several have the same input."""

import numpy as np
import pytest
from conftest import sample

import textnn
from textnn.api.learning import training_examples
from textnn.data.from_python import Labels
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress

OTHERS = [{"text": "sign in", "label": "a"}, {"text": "pay now", "label": "b"}]


def read(rows, corrections=None, labels=None, **options):
    with Reader(ReadOptions(), print) as reader:
        given = TrainOptions(), reader, LabelOptions(**options), Progress(quiet=False)
        return training_examples(rows, labels, *given, corrections=corrections)


def row(label, **marks):
    return {"text": "my parcel", "label": label, **marks}


def outcome(examples):
    """The labels of the parcel's rows, in capitals where they are never scored."""
    marks = np.zeros(len(examples)) if examples.never_scored is None else examples.never_scored
    rows = zip(examples.first_classes(), marks, examples.texts.strings(), strict=True)
    return "".join(
        examples.labels[at].upper() if mark else examples.labels[at]
        for at, mark, text in rows
        if text == "my parcel"
    )


@pytest.mark.parametrize(
    ("rows", "corrections", "expected"),
    [
        ([row("a")] * 5, "b", "BBBBB"),
        ([row("a")], "bc", "C"),
        ([], "bc", "C"),
        ([row("a")], ["b", ""], "B"),
        ([row("a")], "a", "a"),
        ([row("a", least_sure=1), row("a", never_scored=1)], "b", "B"),
        ([row("a")] * 3 + [row("b", least_sure=1)], "", "BBB"),
        ([row("a")] * 4 + [row("b", least_sure=1)], "", "aaaaB"),
        ([row("a"), row("b", least_sure=1), row("c", least_sure=1)], "", "CB"),
        ([row("a"), row("", least_sure=1)], "", "a"),
        ([row("a"), row("b")], "", "ab"),
        ([row("a", never_scored=1), row("b")], "", "b"),
    ],
)
def test_who_gives_way(rows, corrections, expected):
    given = (["My  parcel" if rows else "my parcel"] * len(corrections), list(corrections))
    assert outcome(read(OTHERS + rows, given if corrections else None)) == expected


def test_train_counts_what_it_replaced_and_what_still_disagrees(capsys):
    rows = [*OTHERS, row("typo"), {"text": "sign in", "label": "b"}]
    examples = read(rows, (["my parcel", "pay now", "a new text"], list("aba")))
    said = capsys.readouterr().err
    assert "replaced the label of 1 row, confirmed 1 and added 1" in said
    assert "Kept 1 row with the input of an earlier row and another label" in said
    assert examples.labels == ["a", "b"]


def test_a_blank_target_and_an_unasked_label_replace_nothing():
    rows = [{"text": f"text {n}", "x": "ab"[n % 2], "y": "cd"[n // 2]} for n in range(4)]
    examples = read(rows, [{"text": "text 0", "y": "d"}], label_column=("x", "y"))
    assert examples.dense_targets()[0].tolist() == [1, 0, 0, 1]
    rows = [row({"a": 1, "b": 1}), {"text": "pay", "label": {"a": 0, "c": 1}}]
    examples = read([*rows, {"text": "x", "label": {"b": 1}}], [row({"b": 0})])
    np.testing.assert_equal(examples.dense_targets()[0], [1, 0, np.nan])


def test_an_audits_list_corrects_without_the_option_or_the_named_columns(tmp_path):
    paths = tmp_path / "rows.csv", tmp_path / "suspects.tsv"
    paths[0].write_text("text,tags,w\nsign in,a;b,1\npay now,b,1\n" + "my parcel,a,2\n" * 4)
    paths[1].write_text("line\tlabel\tsuggested\tdoubt\ttext\n4\ta|b\tb\t2.5\tmy parcel\n")
    examples = read(paths, label_column="tags", label_separator=";", weight_column="w")
    assert examples.dense_targets()[2:].all() and examples.never_scored[2:].all()
    assert examples.weights.tolist() == [1, 1, 2, 2, 2, 2]


def test_a_correction_outweighs_votes():
    labels = Labels.of([["a", "a", "b"], ["b", "b", "a"]])
    with Reader(ReadOptions(), print) as reader:
        given = TrainOptions(task="multiclass"), reader, LabelOptions(), Progress(quiet=True)
        examples = training_examples(["x", "y"], labels, *given, corrections=(["x"], ["b"]))
    assert examples.dense_shares() == pytest.approx(np.array([[0, 1], [1 / 3, 2 / 3]]))


def test_corrected_texts_get_their_new_label_and_valid_keeps_its_own():
    texts, labels = sample()
    names = sorted(set(labels))
    new = [names[names.index(label) - 1] for label in labels[:20]]
    valid = sample("test.tsv")
    given = texts[:20] + valid[0][:1], [*new, "unheard of"]
    model = textnn.train(texts, labels, corrections=given, valid=valid, epochs=4)
    assert np.mean(model.predict(texts[:20]) == np.array(new)) >= 0.9
    assert (model.about.rows, model.about.validation.rows) == (len(texts) + 1, len(valid[0]) - 1)
    with pytest.raises(textnn.TextnnError, match="corrections must be a pair"):
        textnn.train(texts, labels, corrections=texts)
