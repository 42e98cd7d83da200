"""The test of whether these are labels: what stops, what its remedy gives, and what must pass."""

import json
from itertools import product
from pathlib import Path

import pytest
from conftest import sample, write_table

import textnn
from textnn.data import suspicions
from textnn.files.reading.nested import text_of

TEXTS, TOPICS = sample()
QUICK = ["--epochs", 1, "--holdout", 0]


def signs(labels, text_length=40):
    counts = {label: labels.count(label) for label in labels}
    found = [
        suspicions.structure(counts),
        suspicions.measurements(counts),
        suspicions.joined_lists(counts, counts),
        suspicions.nearly_all_different(counts, text_length),
    ]
    return next(filter(None, found), "")


def words(count):
    return ["".join(letters) for letters in product("ghijklmnop", repeat=3)][:count]


@pytest.mark.parametrize("separator", [*"|;,#+/&:_- ", "||", "###", " and ", "、"])
def test_labels_joined_by_any_separator(separator):
    labels = ["tax", "post", "login"]
    joined = [separator.join(pair) for pair in [labels[:2], labels[1:], labels[::-2]]]
    assert f"--label-separator '{separator}'" in signs([*labels, *joined] * 9)


@pytest.mark.parametrize(
    ("labels", "remedy"),
    [
        (["C++", "C#", "Go", "C++|Go"], "--label-separator '|'"),
        (["a;b", "b;c", "a;c"], "--label-separator ';'"),
        (["|a|", "|b|", "|a|b|"], "--label-separator '|'"),
        (["a;", "b;", "a;b;"], "--label-separator ';'"),
        (["<c++>", "<go>", "<c++><go>"], "--label-separator '><'"),
        (["Row(name='a')", "Row(name='b')"], "as JSON"),
        ([f"{n * 3.1:.1f}%" for n in range(40)] * 2, "like 3.5 and predict a number"),
        (["[a]", "[a, b]", "[b]"], "--label-separator ','"),
        (["[Row(name='a')]", "[Row(name='b')]"], "as JSON"),
        (["0.0", "0.333", "0.667", "1.0"] * 9, "--task regression"),
        ([f"{n / 5:.1f}" for n in range(26)] * 9, "--task regression"),
        ([str(n * 37) for n in range(60)], "--task regression"),
        ([f"T-{n}" for n in range(60)], "--label-column"),
        (TEXTS[:60], "--label-column"),
        (words(400), "--label-column"),
    ],
)
def test_signs_of_nonsense(labels, remedy):
    assert remedy in signs(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["C", "C++", "C#", "C/C++", "F#", ".NET", "Objective-C"],
        ["World", "Sci/Tech", "R&D", "Billing, refunds", "Billing"],
        ["1", "10", "1.1", "1.10", "1-10"],
        [f"{a}.{b}" for a in range(1, 6) for b in range(1, 12)] * 2,
        [f"{a}.{b}" for a in range(1, 6) for b in range(1, 7)] * 5,
        [f"{n / 2}" for n in range(11)],
        ["LOC", "LOC:city", "LOC:other", "HUM:other", "HUM"],
        ["cards", "cards|lost", "cards|new", "loans|new"],
        ["art", "history", "art history", "good", "very good"],
        ["[BUG]", "[UI]", "(0, 10]", "(10, 20]"],
        ["10%", "20%", "2.5%", "7.5%"] * 9,
        ["Other(s)", "f(x)", "A", "A+", "A-", "/Arts", "/Arts/Music", "<unk>"],
        words(150),
        [f"class_{n}" for n in range(300)] * 2,
    ],
)
def test_ordinary_labels_pass(labels):
    assert signs(labels) == ""


def test_likely_typos():
    counts = {"card_arrival": 100, "card_arival": 1, "tier_one1": 90, "tier_one2": 1, "cars": 2}
    said = suspicions.likely_typos(counts)
    assert said.endswith("rows: 'card_arival' (1) beside 'card_arrival' (100)")
    assert suspicions.likely_typos({"cards": 30, "carts": 20, "meat": 80, "malt": 1}) is None


def test_only_lists_of_texts_count_as_whole_files():
    assert "--input-format text" in suspicions.whole_files(["\n".join(TEXTS[:30])] * 2, 2)
    assert "a row of its own" in suspicions.whole_files([text_of(TEXTS[:30])] * 2, 2)
    assert suspicions.whole_files(["\n\n".join(TEXTS[:30])] * 2, 1) is None
    assert suspicions.whole_files([text_of(TEXTS[0].split())] * 2, 1) is None


def trained(cli, *options):
    cli("train", *options, *QUICK)
    return textnn.load("model.textnn")


def scored(cli, *options):
    return json.loads(cli("evaluate", "--json", *options).stdout)


def test_a_separator_or_labels_as_written(cli):
    write_table(Path("a.tsv"), TEXTS[:9], ["tax", "post", "tax#post"] * 3)
    said = cli("train", "a.tsv", status=1).stderr
    assert "--label-separator '#'" in said
    assert "--labels-as-written" in said
    assert trained(cli, "a.tsv", "--label-separator", "#").labels == ["post", "tax"]
    assert trained(cli, "a.tsv", "--labels-as-written").labels == ["post", "tax", "tax#post"]


def test_a_number_beside_itself_as_a_float(cli):
    write_table(Path("old.tsv"), TEXTS[:4], [0, 1, 0, 1])
    write_table(Path("new.tsv"), TEXTS[4:10], [0.0, 1.0] * 3)
    said = cli("train", "old.tsv", "new.tsv", status=1).stderr
    assert "new.tsv, line 2: the labels '0' and '0.0'" in said
    assert trained(cli, "old.tsv", "new.tsv", "--label-case", "fold").labels == ["0", "1"]
    assert scored(cli, "new.tsv")["unseen_labels"] == {}


def test_true_beside_1(cli):
    write_table(Path("a.tsv"), TEXTS[:8], [0, 1, True, False, True, False, True, False])
    assert "--label-case fold" in cli("train", "a.tsv", status=1).stderr
    assert trained(cli, "a.tsv", "--label-case", "fold").labels == ["0", "1"]


def test_the_parts_of_a_data_set_are_no_classes(cli):
    for number, (part, label) in enumerate(product(["train", "test"], ["tax", "post"])):
        Path("data", part, label).mkdir(parents=True)
        Path("data", part, label, "1.txt").write_text(TEXTS[number])
    assert "the training part's folder" in cli("train", "data", status=1).stderr
    assert trained(cli, "data/train").labels == ["post", "tax"]


def test_every_label_on_every_row(cli):
    write_table(Path("a.tsv"), TEXTS[:4], [["tax", "post"]] * 4)
    assert "every row has every label" in cli("train", "a.tsv", status=1).stderr


def test_likely_gaps():
    assert "'nan' is learned" in suspicions.likely_gaps({"tax": 9, "post": 9, "nan": 3})
    assert "'-1' is learned" in suspicions.likely_gaps(dict.fromkeys(["-1", "0", "1", "2"], 9))
    assert suspicions.likely_gaps(dict.fromkeys(["-1", "0", "1", "NA", "none"], 9)) is None


def test_empty_lists_beside_single_labels(cli):
    labels = [["tax"], ["post"], []] * 3
    rows = [json.dumps({"text": t, "label": x}) for t, x in zip(TEXTS, labels, strict=False)]
    Path("a.jsonl").write_text("\n".join(rows))
    assert "line 3: no label is marked in 3 rows" in cli("train", "a.jsonl", status=1).stderr
    for answer, task in [("skip", "6 rows, 2 labels, multiclass"), ("none-applies", "multilabel")]:
        assert task in cli("train", "a.jsonl", "--empty-label", answer, *QUICK).stderr


def test_a_mapping_of_one_label_is_read_by_its_path(cli):
    rows = [json.dumps({"text": TEXTS[n], "cats": {"SPAM": n % 2}}) for n in range(6)]
    Path("a.jsonl").write_text("\n".join(rows))
    assert "--label-column cats.SPAM" in cli("train", "a.jsonl", status=1).stderr
    assert trained(cli, "a.jsonl", "--label-column", "cats.SPAM").labels == ["0", "1"]


def test_a_file_of_texts_for_each_label(cli):
    for label, texts in [("tax", TEXTS[:12]), ("post", TEXTS[12:24])]:
        Path("data", label).mkdir(parents=True)
        Path("data", label, "all.txt").write_text("\n".join(texts))
    assert "--input-format text" in cli("train", "data", status=1).stderr
    assert "24 rows, 2 labels" in cli("train", "data", "--input-format", "text", *QUICK).stderr


def test_a_typo_is_reported_and_trains(cli):
    write_table(Path("a.tsv"), TEXTS[:25], ["billing", "login"] * 12 + ["biling"])
    assert "'biling' (1) beside 'billing' (12)" in cli("train", "a.tsv", *QUICK).stderr


def test_scoring_stops_if_no_label_is_the_models(cli, model_path):
    write_table(Path("a.tsv"), TEXTS[:4], ["high", "low"] * 2)
    said = cli("evaluate", "a.tsv", "-m", model_path, status=1).stderr
    assert "none of its labels, such as 'high', 'low'" in said


def test_nested_columns_of_flags_are_remembered(cli):
    def record(text, topic):
        marks = {"billing": int(topic == "billing"), "long": int(len(text) > 50)}
        return json.dumps({"data": {"body": text}, "is": marks, "category": "mail"})

    Path("a.jsonl").write_text("\n".join(map(record, TEXTS, TOPICS)))
    columns = ["--label-column", "is.billing", "--label-column", "is.long"]
    assert trained(cli, "a.jsonl", *columns).labels == ["is.billing", "is.long"]
    assert list(scored(cli, "a.jsonl")["per_label"]) == ["is.billing", "is.long"]
    assert len(cli("predict", "a.jsonl").stdout.splitlines()) == len(TEXTS)


@pytest.mark.parametrize("usual", [{"objective": 6}, {"pos": 300}])
def test_a_lone_label_with_a_full_stop_is_named(usual):
    (name,) = usual
    assert f"'{name}.' (1) beside '{name}'" in suspicions.likely_typos(usual | {f"{name}.": 1})
    assert suspicions.likely_typos({"C": 9, "C++": 1, "C#": 1, ".": 1, "!": 1}) is None


def test_labels_that_often_differ_in_punctuation_stop():
    labels = [f"{topic}," if at % 2 else topic for at, topic in enumerate(TOPICS)]
    with pytest.raises(textnn.TextnnError, match=r"only in punctuation.*label_case='fold'"):
        textnn.train(TEXTS, labels)
    model = textnn.train(TEXTS, labels, label_case="fold", epochs=1, holdout=0)
    assert model.labels == sorted(set(TOPICS))
