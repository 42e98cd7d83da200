"""How a source is read is decided once. A record that contradicts that stops the run."""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import label_rows, sample

import textnn
from textnn.data.gathering import gather
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.errors import TextnnError

TEXTS, LABELS = (column[:60] for column in sample())
ROWS = [((label,), text) for label, text in zip(LABELS, TEXTS, strict=True)]
RECORDS = [{"label": label, "text": text} for (label,), text in ROWS]
QUICK = {"epochs": 1, "holdout": 0}
FAR = 60  # so many copies of the rows fill several batches


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("textnn.files.reading.source._READ_SIZE", 1 << 16)


def jsonl(records, name="a.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def table(*parts, name="a.csv"):
    """Each part is a separator and its rows."""
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        for separator, rows in parts:
            csv.writer(file, delimiter=separator).writerows(rows)
    return name


def cells(*names):
    return [[record[name] for name in names] for record in RECORDS]


def batches(*paths, reading=None, **options):
    with Reader(reading or ReadOptions(), print) as reader:
        return list(reader.labelled(paths, LabelOptions(**options)))


def texts(path, trained=(), **options):
    with Reader(ReadOptions(**options), print) as reader:
        return [text for batch in reader.texts([path], trained) for text in batch.texts]


@pytest.mark.parametrize("step", [1, -1])
def test_marked_rows_may_come_late_and_lack_the_named_columns(step):
    usual = [record | {"split": "train", "w": 2} for record in RECORDS * FAR]
    others = [RECORDS[0] | {"split": "test", "w": 2}]
    path = jsonl([*usual, *others, RECORDS[1] | {"least_sure": 1}][::step])
    rows = gather(batches(path, where="split=train", weight_column="w"), None)[::step]
    assert rows.never_scored.tolist() == [False] * len(usual) + [True]
    assert rows.weights.tolist() == [2] * len(usual) + [1]


def test_a_named_key_may_come_late_but_must_come():
    path = jsonl([{"text": text} for text in TEXTS * FAR] + RECORDS)
    assert label_rows(batches(path, label_column="label"))[-60:] == ROWS
    with pytest.raises(TextnnError, match="nothing for --label-column lable"):
        batches(path, label_column="lable")


def test_a_late_key_that_would_have_been_chosen_stops():
    early = [{"text": text, "channel": "ab"[len(text) % 2]} for text in TEXTS * FAR]
    with pytest.raises(TextnnError, match="labels in 'channel', and later ones have 'label'"):
        batches(jsonl(early + RECORDS))


@pytest.mark.parametrize("copies", [1, FAR])
@pytest.mark.parametrize("later", [lambda x: {"body": x}, lambda x: {"data": {"what": x}}])
def test_a_text_key_that_changes_stops(copies, later):
    path = jsonl(RECORDS * copies + [later(TEXTS[0])])
    with pytest.raises(TextnnError, match=rf"line {60 * copies + 1}: .* in place of 'text'"):
        texts(path, ("text",))


def test_a_record_may_lack_its_text_and_is_counted(cli, model_path):
    path = jsonl(
        [{"text": "hi", "note": "a b c"}, {"note": "a b c"}, {"text": None, "why": "a b c"}]
    )
    done = cli("predict", path, "-m", model_path)
    assert done.stdout.splitlines()[1:] == ["", ""] and "2 records had no text" in done.stderr


def test_each_record_may_spell_a_key_in_its_own_case(model_path):
    model = textnn.load(model_path)
    records = [{key: text} for key, text in zip(["text", "Text", "TEXT"], TEXTS, strict=False)]
    assert model.top(records) == model.top(TEXTS[:3])
    assert texts(jsonl({"Data": record} for record in records), ("data.text",)) == TEXTS[:3]
    assert texts(jsonl({("body", "Body")[len(text) % 2]: text} for text in TEXTS)) == TEXTS
    assert texts(jsonl([{"a": "one", "A": "two"}]), text_column="A") == ["two"]


@pytest.mark.parametrize("copies", [1, FAR])
@pytest.mark.parametrize(
    "second",
    [["text", "label"], ["\ufeffText", "Label"], [" TEXT ", "label "], ["message", "category"]],
)
def test_a_second_header_stops_even_with_rejects(copies, second):
    rows = [["label", "text"], *cells("label", "text") * copies, second, *cells("text", "label")]
    with pytest.raises(TextnnError, match=rf"line {60 * copies + 2}: .* is a second header"):
        batches(table((",", rows)), reading=ReadOptions(rejects="bad"))


def test_a_header_that_comes_again_is_not_taken_for_data():
    first, second = (
        [[at, *row] for at, row in enumerate(cells(*names))]
        for names in (("text", "label"), ("label", "text"))
    )
    rows = [["id", "Anliegen", "Abteilung"], *first, ["id", "Abteilung", "Anliegen"], *second]
    with pytest.raises(TextnnError, match=r"line 62: .* is a second header"):
        batches(table((",", rows)), label_column="3")
    with pytest.raises(TextnnError, match=r"line 1: cannot tell whether .* is a header"):
        batches(table((",", [["Abteilung", "Anliegen"], *cells("label", "text")] * 2)))


@pytest.mark.parametrize("second", [[], [["Complaint", "Queue"]]])
def test_columns_that_change_places_unannounced_stop_training(second):
    rows = [["label", "text"], *cells("label", "text"), *second, *cells("text", "label")[:9]]
    with pytest.raises(TextnnError, match=rf"line {62 + len(second)} have a label for their text"):
        textnn.train(Path(table((",", rows))), **QUICK)


def test_a_repeated_header_is_skipped_and_values_like_names_are_kept():
    rows = [["intent", "description"]] * 3 + cells("label", "text")
    found = label_rows(batches(table((",", [["label", "text"], *rows, ["Label", "Text"], *rows]))))
    assert found == ([(("intent",), "description")] * 3 + ROWS) * 2


@pytest.mark.parametrize("names", [("label", "text"), ("text", "label")])
@pytest.mark.parametrize(("first", "later"), [(",", ";"), (",", "\t"), ("\t", ","), (";", "|")])
def test_a_separator_that_changes_stops(names, first, later):
    plain = [row for row in cells(*names) if {*',;"'}.isdisjoint("".join(row))]
    with pytest.raises(TextnnError, match=r"line 62: the cells are no longer separated"):
        texts(table((first, [names, *cells(*names)]), (later, plain)), ("text",))


def test_a_short_row_of_prose_is_no_other_separator():
    rows = [["text", "label"], *cells("text", "label"), ["I paid 1,500;)"]]
    assert texts(table(("\t", rows), name="a.tsv"))[-1] == "I paid 1,500;)"


@pytest.mark.parametrize("header", [[], [["Queue", "Complaint"]]])
@pytest.mark.parametrize("separator", ",;|")
def test_a_tsv_file_that_is_csv_is_read_as_a_table(header, separator):
    assert texts(table((separator, header + cells("label", "text")), name="a.tsv")) == TEXTS


def test_a_tsv_file_of_prose_is_one_column():
    lines = [f"Hello number {word}, {word} again" for word in "abcdef"]
    Path("a.tsv").write_text("\n".join(lines))
    assert texts("a.tsv") == lines


def test_further_rows_of_a_header():
    header = [["StartDate", "Q1", "Q2"], ["Start Date", "Which area?", "What went wrong?"]]
    ids = [json.dumps({"ImportId": name}) for name in header[0]]
    body = [["2026-01-05 10:00", *row] for row in cells("label", "text")]
    named = {"reading": ReadOptions(text_column="Q2"), "label_column": "Q1"}
    assert label_rows(batches(table((",", [*header, ids, *body] * 2)), **named)) == ROWS * 2
    with pytest.raises(TextnnError, match=r"line 2: .* second row of the header"):
        batches(table((",", header + body)), **named)
    rows = [["id", "price", "text"], ["", "$", ""], *([7, 1.5, text] for text in TEXTS)]
    assert texts(table((",", rows))) == TEXTS


def test_a_first_record_with_blanks_is_no_row_of_the_header():
    rows = [["text", "prediction", "probability"], ["hm", "", ""], *([t, 1, 0.5] for t in TEXTS)]
    assert texts(table((",", rows))) == ["hm", *TEXTS]


@pytest.mark.parametrize(
    "option", ["where", "group_column", "label_column", "weight_column", "text_column"]
)
def test_some_input_must_have_a_named_column(option):
    marked = table((",", [["label", "text", "least_sure"], *([*r, 1] for r in cells(*RECORDS[0]))]))
    value = {"where": "x=1"}.get(option, "x")
    with pytest.raises(TextnnError, match=f"nothing for {option}='x'"):
        textnn.train(Path(marked), **{option: value}, **QUICK)
    other = jsonl(r | {"x": 1, "text": f"{r['text']} again"} for r in RECORDS)  # no copies
    assert textnn.train([Path(marked), Path(other)], **{option: value}, **QUICK).about.rows == 120


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_a_text_in_pieces_is_joined(format):
    pieces = [
        [{"type": "bold", "text": "Where"}, " is my ", {"type": "link", "text": "parcel"}],
        "It is late",
        [{"type": "text", "text": "Look"}, {"type": "image_url"}, {"type": "text", "text": "here"}],
        ["in", "tokens"],
        [{"text": "with no"}, {"text": "type", "bold": True}],
    ]
    jsonl({"from": "Ann Lee", "text": text} for text in pieces)
    pd.read_json("a.jsonl", lines=True).to_csv("a.csv", index=False)
    joined = ["Where is my parcel", "It is late", "Look here", "in tokens", "with no type"]
    assert texts(f"a.{format}") == joined


@pytest.mark.parametrize("state", [lambda _: "chat.completion", lambda at: "ab"[at % 2] * 9])
def test_a_constant_or_a_state_is_not_guessed_as_the_text(state):
    path = jsonl({"reply": {"object": state(at), "team": x}} for at, x in enumerate(LABELS))
    with pytest.raises(TextnnError, match="cannot tell which column holds the text"):
        batches(path, label_column="reply.team")
    prompted = ({"prompt": "Name the team for this. " * 9, "what": text} for text in TEXTS)
    assert texts(jsonl(prompted)) == TEXTS


@pytest.mark.parametrize("name", ["a.ris", "a.PDF", "a.docx", "a.xml.gz", "a.yaml", "spam/a.bib"])
def test_a_foreign_format_stops_and_says_what_to_export(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("TY  - JOUR\n")
    with zipfile.ZipFile("packed.zip", "w") as archive:
        archive.write(name, name.removesuffix(".gz"))
    for path in name, Path(name).parts[0], "packed.zip":
        with pytest.raises(TextnnError, match=r"does not read .*(Export|Save)"):
            texts(path)
    if not name.endswith(".gz"):
        assert texts(name, input_format="text") == ["TY  - JOUR"]


def page(text):
    return f"<html><body><p class='x'>{text}</p></body></html>"


@pytest.mark.parametrize(
    "is_page", [lambda at: at % 2, lambda at: at >= 3000, lambda at: at < 600], ids="abc"
)
def test_html_is_decided_from_all_the_training_rows(is_page):
    rows = enumerate(RECORDS * FAR)
    path = Path(jsonl(r | {"text": page(r["text"])} if is_page(at) else r for at, r in rows))
    found, told = (textnn.train(path, html=html, seed=1, **QUICK) for html in (None, "yes"))
    assert found.html and np.array_equal(found.predict_proba(TEXTS), told.predict_proba(TEXTS))


def test_a_plain_model_stays_plain_and_says_when_it_is_given_pages(cli):
    jsonl((r | {"text": page(r["text"][::-1])} for r in RECORDS), "pages.jsonl")
    said = cli("train", jsonl(RECORDS), "--valid", "pages.jsonl", "--epochs", 1).stderr
    assert not textnn.load("model.textnn").html and "pages.jsonl: some texts are HTML" in said
    Path("pages.txt").write_text("hello\n" * 50_000 + page("hello"))
    assert "--html yes" in cli("predict", "pages.txt").stderr
    assert "--html yes" in cli("evaluate", "pages.jsonl").stderr
    assert "HTML" not in cli("predict", "pages.txt", "--html", "no").stderr


def test_with_no_model_a_page_is_read_as_one_wherever_it_lies():
    lines = ["a <i>b</i>", *TEXTS * FAR, page("c")]
    for step in 1, -1:
        Path("a.txt").write_text("\n".join(lines[::step]))
        assert texts("a.txt")[::step] == [*lines[:-1], "c"]


def test_frames_with_lists_and_gaps():
    several = [[label, "all"][: 1 + at % 2] for at, label in enumerate(LABELS)]
    chats = [[{"role": "user", "content": text}] for text in TEXTS]
    frame = pa.table({"messages": chats, "tags": several}).to_pandas()  # its cells are arrays
    for records in frame, frame.to_dict("records"):
        assert textnn.train(records, **QUICK).labels == sorted({*LABELS, "all"})
    model = textnn.train(frame[["messages"]], frame.tags, **QUICK)
    assert model.top(frame[["messages"]]) == model.top(TEXTS)
    frame = pd.DataFrame({"text": TEXTS, "label": [0, 1, None] * 20})
    assert textnn.train(frame, **QUICK).labels == ["0", "1"]
    assert list(map(repr, textnn.train(frame.text, frame.label, **QUICK).labels)) == ["0", "1"]


def test_a_model_keeps_the_shape_of_its_labels():
    ranges = ["[0,10]", "(10,20]"] * 30
    path = table((",", [["text", "label"], *zip(TEXTS, ranges, strict=True)]))
    textnn.train(Path(path), **QUICK).save("model")
    path = table((",", [["text", "label"], [TEXTS[0], "[0,10]"]]))
    assert textnn.evaluate(textnn.load("model"), Path(path)).per_label["[0,10]"]["support"] == 1
