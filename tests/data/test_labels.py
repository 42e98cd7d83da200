"""Labels as tools export them: the reader finds them, or stops with a remedy that works."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import label_rows

from textnn.data.gathering import gather
from textnn.data.suspicions import joined_lists
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.errors import TextnnError

TEXTS = [
    "I was charged twice for one order",
    "The link to sign in is gone",
    "The invoice shows the wrong sum",
    "It says that my password is wrong",
    "Please send me the last receipt",
    "I cannot sign in since Monday",
]
SINGLE = ["billing", "login"] * 3
SEVERAL = [("billing",), ("login",), ("billing", "login")] * 2
ROWS = [((label,), text) for label, text in zip(SINGLE, TEXTS, strict=True)]
RECORDS = [{"text": text, "label": label} for (label,), text in ROWS]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, columns):
    """Write a mapping of column to values in the format that the name's ending says."""
    path, rows = Path(name), list(zip(*columns.values(), strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.table(columns), path)
    elif name.endswith(".csv"):
        text = io.StringIO()
        csv.writer(text).writerows([list(columns), *rows])
        path.write_text(text.getvalue())
    else:
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def batches(*paths, notes=None, trained=((), ()), **options):
    reading = {n: options.pop(n) for n in ("text_column", "sheet", "input_format") if n in options}
    with Reader(ReadOptions(**reading), ([] if notes is None else notes).append) as reader:
        return list(reader.labelled(paths, LabelOptions(**options), *trained))


def rows(*paths, **options):
    writing = {n: options[n] for n in ("label_separator", "labels_as_written") if n in options}
    return label_rows(batches(*paths, **options), LabelOptions(**writing))


def labels(*paths, **options):
    return [found for found, _ in rows(*paths, **options)]


def gathered(path, **options):
    """Each row's labels, once gathering has seen that the columns make one multi-label task."""
    examples = gather(batches(path, **options), None, labelling=LabelOptions(**options))
    assert examples.task.is_multilabel
    return [{examples.labels[at] for at in row} for row in examples.targets.tolil().rows]


def advised(path, flag):
    """The values that the last line of the stop gives for a flag."""
    with pytest.raises(TextnnError) as stop:
        rows(path)
    words = shlex.split(re.search(rf"{flag} .*", str(stop.value).splitlines()[-1])[0])
    return words[1::2]


def flags(row, on=1, off=0):
    return {name: on if name in row else off for name in ("billing", "login")}


SPELLINGS = {
    "list.jsonl": list,
    "list.parquet": list,
    "python.csv": lambda row: repr(list(row)),
    "json.csv": json.dumps,
    "numpy.csv": lambda row: repr(list(row)).replace(",", ""),
    "tuple.csv": repr,
    "set.csv": lambda row: repr(set(row)),
    "choices.csv": lambda row: json.dumps({"choices": row}) if row[1:] else row[0],
    "cats.jsonl": lambda row: flags(row, 1.0, 0.0),
    "cats.csv": lambda row: repr(flags(row, True, False)),
    "cats.parquet": lambda row: flags(row, True, None),
    "only_the_true.jsonl": lambda row: dict.fromkeys(row, "yes"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_several_labels(name):
    save(name, {"text": TEXTS, "cats": list(map(SPELLINGS[name], SEVERAL))})
    assert labels(name) == labels(name, label_separator=",") == SEVERAL


def test_a_parquet_map():
    cells = [list(flags(row).items()) for row in SEVERAL]
    save("a.parquet", {"text": TEXTS, "label": pa.array(cells, pa.map_(pa.string(), pa.int8()))})
    assert labels("a.parquet") == SEVERAL


def test_brackets_that_are_no_list_stay():
    written = ["[BUG]", "(none)", "(0, 10]", "(1, 5)", "{x}", "[a, b]"]
    save("a.csv", {"text": TEXTS, "label": written})
    assert labels("a.csv") == [(label,) for label in written]
    assert labels("a.csv", label_separator=",")[-1] == ("a", "b")


def test_labels_as_written():
    save("a.csv", {"text": TEXTS[:2], "label": ["[0, 5]", "[5, 9]"]})
    assert labels("a.csv", labels_as_written=True) == [("[0, 5]",), ("[5, 9]",)]


@pytest.mark.parametrize("spell", [list, repr, lambda row: repr(row).replace(",", ".")[:-1] + ".]"])
def test_positions_in_a_list_of_flags_are_the_labels(spell):
    save("a.jsonl", {"text": TEXTS[:3], "labels": map(spell, [[1, 0, 1], [0, 1, 0], [0, 0, 0]])})
    assert labels("a.jsonl") == [("0", "2"), ("1",), ()]


def test_lists_of_class_numbers_are_not_flags():
    save("a.jsonl", {"text": TEXTS[:3], "labels": [[0, 1], [1], [0]]})
    assert labels("a.jsonl") == [("0", "1"), ("1",), ("0",)]


@pytest.mark.parametrize("cell", [[0.2, 0.8], [[0, 4, "NAME"]]])
def test_scores_and_spans_are_no_labels(cell):
    with pytest.raises(TextnnError, match=r"line 2: 'label' holds"):
        rows(save("a.jsonl", {"text": TEXTS[:2], "label": [["a"], cell]}))


@pytest.mark.parametrize(("name", "spell"), [("a.jsonl", dict), ("a.csv", json.dumps)])
def test_a_label_that_is_a_record_needs_its_path(name, spell):
    save(name, {"text": TEXTS, "label": [spell({"id": 7, "name": label}) for label in SINGLE]})
    with pytest.raises(TextnnError, match=r"label\.name: 'billing'"):
        rows(name)
    assert rows(name, label_column="label.name") == ROWS


def test_an_empty_list_is_judged_unless_it_is_to_be_skipped():
    save("a.jsonl", {"text": TEXTS[:3], "label": [["a"], [], None]})
    assert labels("a.jsonl") == [("a",), (), None]
    for empty, kept in (None, 2), ("skip", 1), ("none-applies", 3):
        assert len(gather(batches("a.jsonl"), None, None, LabelOptions(empty_label=empty))) == kept


@pytest.mark.parametrize(("on", "off"), [(1, 0), ("TRUE", "FALSE"), (1.0, 0.0), ("x", "")])
def test_a_column_of_flags_for_each_label(on, off):
    columns = {name: [flags(row, on, off)[name] for row in SEVERAL] for name in flags(())}
    save("a.csv", {"id": range(6), "comment_text": TEXTS} | columns)
    [batch] = batches("a.csv", label_column=advised("a.csv", "--label-column"))
    assert batch.label_columns == ("billing", "login")
    assert [own for own, _ in label_rows([batch])] == SEVERAL
    assert labels("a.csv", trained=((), batch.label_columns)) == SEVERAL
    with pytest.raises(TextnnError, match="the model reads billing and refund"):
        rows("a.csv", trained=((), ("billing", "refund")))


def test_flags_that_are_all_off_all_blank_or_not_judged():
    save("a.csv", {"text": TEXTS[:4], "a": [1, 0, "", -1], "b": [0, 0, "", -1]})
    with pytest.raises(TextnnError, match=r"line 5: 'a' holds '-1'.*--where"):
        gathered("a.csv", label_column=("a", "b"))
    found = labels("a.csv", label_column=("a", "b"), where=("a=0", "a=1", "a="))
    assert found == [("a",), (), None]


def test_a_second_label_column_is_named_and_can_be_read():
    first, second = zip(*((*row, "NONE")[:2] for row in SEVERAL), strict=True)
    save("a.csv", {"text": TEXTS, "label": first, "label2": second})
    notes = []
    rows("a.csv", notes=notes)
    assert "--label-column label --label-column label2" in notes[1]
    assert gathered("a.csv", label_column=("label", "label2")) == list(map(set, SEVERAL))


def test_the_trained_label_column_wins_where_the_file_has_it():
    save("a.csv", {"text": TEXTS, "category": ["x"] * 6, "Priority": SINGLE})
    assert rows("a.csv", trained=((), ("priority",))) == ROWS
    assert labels("a.csv", trained=((), ("queue",))) == [("x",)] * 6


@pytest.mark.parametrize("prefix", ["", "old_"])
def test_predictions_are_never_taken_for_labels(prefix):
    ours = {f"{prefix}prediction": SINGLE, f"{prefix}probability": [0.9] * 6}
    save("a.csv", {"text": TEXTS, "channel": ["mail"] * 6} | ours)
    assert rows("a.csv", label_column=advised("a.csv", "--label-column")) == ROWS
    assert labels(save("b.csv", {"text": TEXTS, "topic": "aabbcc"} | ours))[0] == ("a",)


def test_groups_and_hard_rows():
    marks = ["true", "1", "Yes", "", "false", "0"]
    save("a.csv", {"x_least_sure": marks, "queue": SINGLE, "text": TEXTS, "thread": "aa bb "})
    [batch] = batches("a.csv", group_column="thread")
    assert (label_rows([batch]), batch.groups) == (ROWS, ["a", "a", "", "b", "b", ""])
    assert batch.marks == [True] * 3 + [False] * 3
    some = batch.select([2, 3])
    assert (some.marks, some.groups) == ([True, False], ["", "b"])


def test_positions_meant_for_the_training_file_do_not_reach_our_predictions():
    ours = {"prediction": "aabbcc", "probability": [0.5] * 6, "least_sure": [1] * 6}
    save("a.csv", {"label": SINGLE, "text": TEXTS} | ours)
    save("b.csv", {"id": range(6), "text": TEXTS, "queue": SINGLE})
    assert rows("b.csv", "a.csv", label_column="3") == ROWS * 2
    with pytest.raises(TextnnError, match="Positions do not apply"):
        rows("a.csv", label_column="3")


def test_where():
    meta = [{"tags": ["a", "b"], "ok": number < 4} for number in range(6)]
    save("a.jsonl", {"text": TEXTS, "queue": SINGLE, "n": [1.0, 1, 2, 3, 3, 3], "meta": meta})
    chosen = {"label_column": "queue"}
    assert rows("a.jsonl", **chosen, where=("n=1", "n=3", "meta.ok=True")) == [*ROWS[:2], ROWS[3]]
    assert rows("a.jsonl", **chosen, where="meta.tags=b") == ROWS
    with pytest.raises(TextnnError, match="no row meets --where n=4"):
        rows("a.jsonl", **chosen, where="n=4")
    with pytest.raises(TextnnError, match="nothing for --where m"):
        rows("a.jsonl", **chosen, where="m=4")
    with pytest.raises(TextnnError, match="COLUMN=VALUE"):
        LabelOptions(where="n")


def test_a_rejected_label_stops_however_late_it_comes():
    answers = ["accept"] * 5999 + ["reject"]
    save("a.jsonl", {"text": TEXTS * 1000, "label": SINGLE * 1000, "answer": answers})
    assert rows("a.jsonl", where=advised("a.jsonl", "--where")) == (ROWS * 1000)[:-1]
    assert labels("a.jsonl", label_column="answer")[-1] == ("reject",)


def test_a_nested_export():
    def annotated(label):
        return [{"by": 1, "result": [{"type": "choices", "value": {"choices": [label]}}]}]

    columns = {
        "id": range(7),
        "annotations": [*map(annotated, SINGLE), []],
        "data": [{"text": text, "thread": text[0]} for text in [*TEXTS, "Not yet labelled"]],
        "project": [3] * 7,
    }
    for name in (save("a.jsonl", columns), save("a.parquet", columns)):
        [batch] = batches(name, group_column="data.thread")
        assert label_rows([batch]) == [*ROWS, (None, "Not yet labelled")]
        assert batch.groups[:2] == ["I", "T"]
        assert rows(name, trained=(batch.text_columns, batch.label_columns))[:6] == ROWS
        assert rows(name, label_column="annotations.0.result.value.choices")[:6] == ROWS
        assert next(Reader(ReadOptions(), print).texts([name], ("data.text",))).texts[:6] == TEXTS
        with pytest.raises(TextnnError, match=r"(?s)nothing for --text-column.*data\.text"):
            rows(name, text_column="data.txet")


def test_a_path_through_a_list_joins_texts_and_tokens_stay_one_row():
    chats = [[{"content": text}, {"content": "Thanks"}] for text in TEXTS]
    save("a.jsonl", {"turns": chats, "label": SINGLE})
    assert rows("a.jsonl")[0][1] == f"{TEXTS[0]} Thanks"
    save("b.jsonl", {"text": [text.split() for text in TEXTS], "label": "abcdef"})
    assert len(rows("b.jsonl")) == 6


BY_LABEL = {"billing": TEXTS[::2], "login": TEXTS[1::2]}
DOCUMENTS = {
    "wrapped": {"description": "Tickets", "authors": ["me"], "data": RECORDS},
    "deeper": {"nlu": {"synonyms": [], "regexes": [{"name": "zip"}], "examples": RECORDS}},
    "parallel": {"x": TEXTS, "y": SINGLE},
    "by_label": BY_LABEL,
    "intents": {"intents": [{"tag": tag, "patterns": texts} for tag, texts in BY_LABEL.items()]},
    "pandas": {"text": dict(enumerate(TEXTS)), "label": dict(enumerate(SINGLE))},
    "pandas_index": dict(enumerate(RECORDS)),
    "pandas_split": {"columns": ["text", "label"], "data": [list(r.values()) for r in RECORDS]},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_records_inside_a_json_document(name, indent):
    Path("a.json").write_text(json.dumps(DOCUMENTS[name], indent=indent))
    assert sorted(rows("a.json")) == sorted(ROWS)


def test_json_documents_that_need_a_choice_or_are_records():
    Path("a.json").write_text(json.dumps({"train": RECORDS, "test": RECORDS[:2]}))
    with pytest.raises(TextnnError, match=r"train, test.*--sheet"):
        rows("a.json")
    assert rows("a.json", sheet="test") == ROWS[:2]
    Path("a.json").write_text(json.dumps(RECORDS[0] | {"replies": RECORDS}, indent=1))
    assert rows("a.json") == ROWS[:1]
    Path("a.json").write_text("\n".join(json.dumps(record, indent=1) for record in RECORDS))
    assert rows("a.json") == ROWS
    Path("a.json").write_text(json.dumps({"data": RECORDS}, indent=0)[:-9])
    with pytest.raises(TextnnError, match=r"line \d\d: not valid JSON"):
        rows("a.json")


@pytest.mark.parametrize("format", ["tsv", "csv", "jsonl", "parquet", "xlsx"])
def test_long_integers_stay_exact(cli, model_path, format):
    ids = [2**64, 2**64 + 1, -(2**63) - 1, 2**63, 7]
    save("a.jsonl", {"id": ids, "text": TEXTS[:5]})
    cli("predict", "a.jsonl", "-m", model_path, "-o", f"out.{format}")
    assert labels(f"out.{format}", label_column="id") == [(str(number),) for number in ids]


def test_partitioned_folders():
    for label, texts in BY_LABEL.items():
        save(f"spark/day=1/label={label}/part-0.parquet", {"text": texts})
        save(f"queues/queue={label}/part-0.jsonl", {"text": texts})
        save(f"days/day={len(label)}/part-0.csv", {"text": texts, "topic": [label] * 3})
    for marker in ("_SUCCESS", "day=1/label=login/_committed_1", "_temporary/0/part"):
        Path("spark", marker).parent.mkdir(parents=True, exist_ok=True)
        Path("spark", marker).write_text("{}")
    for folder in ("spark", "queues", "days"):
        assert sorted(rows(folder)) == sorted(ROWS)
    assert rows("days", where="day=5") == rows("spark/day=1/label=login") == ROWS[1::2]


def test_names_of_class_folders():
    for name in ("a/label=a%2Fb", "a/label=__HIVE_DEFAULT_PARTITION__", "b/_other", "b/spam"):
        Path(name).mkdir(parents=True)
        Path(name, "1.txt").write_text("some text")
    assert labels("a") == [None, ("a/b",)]
    assert labels("b") == [("_other",), ("spam",)]


def test_options_as_older_models_store_them():
    assert LabelOptions(label_column=None).label_column == ()
    assert LabelOptions(label_column="queue").label_column == ("queue",)


@pytest.mark.parametrize(
    ("one", "both", "separator"),
    [
        ("[np.str_('{}')]", "[np.str_('billing'), np.str_('login')]", None),
        ("array(['{}'], dtype=object)", "array(['billing', 'login'],\n dtype='<U7')", None),
        ("{}", 'c("billing", "login")', None),
        ("__label__{}", "__label__billing __label__login", None),
        ("\u200b{}", '["billing", "login"]', None),
        ("<{}>", "<billing><login>", "><"),
        ("|{}|", "|billing|login|", "|"),
    ],
)
def test_lists_as_other_tools_print_them(one, both, separator):
    cells = [one.format("billing"), one.format("login"), both] * 2
    path = save("a.csv", {"text": TEXTS, "label": cells})
    assert labels(path, label_separator=separator) == SEVERAL


@pytest.mark.parametrize(
    "form", ["{} {} {}", "{},{},{}", "({}, {}, {})", "[np.int64({}), np.int64({}), np.int64({})]"]
)
def test_rows_of_flags_in_any_dress(form):
    cells = [form.format(1, 0, 1), form.format(0, 1, 0)] * 3
    assert labels(save("a.csv", {"text": TEXTS, "label": cells})) == [("0", "2"), ("1",)] * 3


def test_a_closed_range_beside_half_open_ones_is_no_list():
    ranges = ["[0,10]", "(10,20]"] * 3
    assert labels(save("a.csv", {"text": TEXTS, "label": ranges})) == [(x,) for x in ranges]


def test_marks_of_a_missing_value_are_no_labels():
    path = save("a.csv", {"text": TEXTS, "label": ["NA", "#N/A", "\\N", "<NA>", "#REF!", "a"]})
    assert labels(path) == [("NA",), None, None, None, None, ("a",)]
    assert labels(path, labels_as_written=True)[1] == ("#N/A",)


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("✓", "")])
def test_flags_as_spreadsheets_have_them(yes, no):
    columns = {"text": TEXTS, "billing": [yes, no, yes] * 2, "login": [no, yes, yes] * 2}
    assert labels(save("a.csv", columns), label_column=("billing", "login")) == SEVERAL


@pytest.mark.parametrize("scale", [(0, 2, 3), (0.0, 0.5, 0.25), ("ja", "nein", "nein")])
def test_columns_that_share_a_scale_stop(scale):
    path = save("a.csv", {"text": TEXTS, "rude": scale * 2, "urgent": scale + scale[::-1]})
    with pytest.raises(TextnnError, match="which column is meant"):
        labels(path, label_column=("rude", "urgent"))
    assert gathered(path, label_column=("rude", "urgent"), labels_as_written=True)[0] == {
        str(scale[0])
    }


def test_columns_of_class_numbers_share_no_scale():
    path = save("a.csv", {"text": TEXTS, "main": [3, 4, 5] * 2, "other": [4, 5, 3] * 2})
    assert gathered(path, label_column=("main", "other"))[0] == {"3", "4"}


@pytest.mark.parametrize("format", ["text", "fasttext"])
def test_plain_lines_have_no_labels_in_any_format(format):
    Path("a.txt").write_text("\n".join(TEXTS))
    with pytest.raises(TextnnError, match=r"no labels were found\. Line 1 is 'I was charged"):
        rows("a.txt", input_format=format)


def test_the_items_of_an_array_on_one_line_are_numbered():
    Path("a.json").write_text(json.dumps(RECORDS))
    assert [line for batch in batches("a.json") for line in batch.lines] == [1, 2, 3, 4, 5, 6]


def test_quote_marks_after_backslashes_are_named():
    Path("a.csv").write_text('text,label\n"the \\"new\\" invoice, again",billing\n')
    with pytest.raises(TextnnError, match=r"option\('escape'"):
        rows("a.csv")


def test_a_spaced_header_is_no_plain_line():
    Path("a").write_text("id, text\n1, hello\n")
    Path("b").write_text("call, text\nhello\n")
    with Reader(ReadOptions(), print) as reader:
        assert list(next(reader.texts(["b"], ("text",))).texts) == ["call, text", "hello"]
        with pytest.raises(TextnnError, match="--input-format csv"):
            next(reader.texts(["a"], ("text",)))


@pytest.mark.parametrize("form", ["<{}>", "<{}> ", "[{}]"])
def test_the_advised_separator_leaves_no_bracket(form):
    cells = ["".join(map(form.format, row)).strip() for row in SEVERAL]
    advised = shlex.split(joined_lists(cells, cells))[-1]
    for separator in advised, form[0], form.strip()[-1]:
        path = save("a.csv", {"text": TEXTS, "label": cells})
        assert labels(path, label_separator=separator) == SEVERAL
