"""The reader, on files as people save them."""

import bz2
import contextlib
import csv
import gzip
import io
import json
import os
import sqlite3
import sys
import threading
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from conftest import label_rows

from textnn.files.reading import RECORD_LIMIT, LabelOptions, Reader, ReadOptions, total_bytes
from textnn.support.errors import TextnnError

ROWS = [
    ("billing", "I was charged twice for one order"),
    ("login", "Où est le lien de connexion"),
    ("billing", "The invoice shows the wrong sum"),
    ("login", "It says that my password is wrong"),
    ("billing", "Please send me last month's receipt"),
    ("login", "I cannot sign in since Monday"),
]
BODY = "".join(f"{label}\t{text}\n" for label, text in ROWS)
TSV = "label\ttext\n" + BODY
JSONL = "".join(json.dumps({"label": label, "text": text}) + "\n" for label, text in ROWS)
FASTTEXT = "".join(f"__label__{label} {text}\n" for label, text in ROWS)
TEXTS = [text for _, text in ROWS]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


def labelled(path, notes=None, **options):
    names = ("label_column", "label_separator", "weight_column")
    labels = LabelOptions(**{name: options.pop(name) for name in names if name in options})
    with Reader(ReadOptions(**options), ([] if notes is None else notes).append) as reader:
        return list(reader.labelled([str(path)], labels))


def pairs(path, **options):
    labelling = LabelOptions(label_separator=options.get("label_separator"))
    rows = label_rows(labelled(path, **options), labelling)
    return [("+".join(labels or ()), text) for labels, text in rows]


def texts(path, trained=(), **options):
    with Reader(ReadOptions(**options), print) as reader:
        return [text for batch in reader.texts([str(path)], trained) for text in batch.texts]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


SAME_AS_CLEAN = {
    "clean.tsv": TSV,
    "no_header.tsv": BODY,
    "no_ending": BODY,
    "bom.tsv": TSV.encode("utf-8-sig"),
    "utf16.csv": TSV.encode("utf-16"),
    "crlf.tsv": TSV.replace("\n", "\r\n"),
    "cr.csv": TSV.replace("\t", ",").replace("\n", "\r"),
    "no_final_newline.tsv": TSV[:-1],
    "blank_rows.tsv": "\n" + TSV.replace("\n", "\n\n \t\n"),
    "semicolons.csv": BODY.replace("\t", ";"),
    "hint.csv": "sep=;\n" + TSV.replace("\t", ";"),
    "commas.tsv": BODY.replace("\t", ","),
    "trailing.csv": TSV.replace("\t", ",").replace("\n", ",,\n"),
    "spaces.tsv": TSV.replace("\t", " \t").replace("\n", "\n "),
    "title.csv": "Tickets\nExported in May, by hand\n\n" + TSV.replace("\t", ","),
    "padded_title.tsv": "Feedback\t\n" + TSV,
    "other_names.tsv": "Queue\tComplaint\n" + BODY,
    "pandas.tsv": "0\t1\n" + BODY,
    "joined.tsv": TSV.replace("login\tIt", "\ufefflabel\ttext\nlogin\tIt"),
    "all_quoted.tsv": '"' + TSV.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "reordered.csv": "TEXT,Id,Label\n" + "".join(f"{t},{len(t)},{x}\n" for x, t in ROWS),
    "ids.csv": "".join(f"{i}f3a-{'9c' * 30},{t},{x}\n" for i, (x, t) in enumerate(ROWS)),
    "rows.jsonl": JSONL + "\n",
    "lines.json": JSONL,
    "json_without_ending": JSONL,
    "array.json": json.dumps([{"text": t, "label": x} for x, t in ROWS], indent=2),
    "fasttext.txt": FASTTEXT,
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "packed.JSONL.bz2": bz2.compress(JSONL.encode()),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_same_result_as_the_clean_file(save, name):
    assert pairs(save(name, SAME_AS_CLEAN[name])) == ROWS


@pytest.mark.parametrize("first", ["rare\tA class of one row, and first.", "question\tWho is it?"])
def test_first_row_without_a_header_is_kept(save, first):
    assert pairs(save("a.tsv", f"{first}\n{BODY}")) == [tuple(first.split("\t")), *ROWS]


@pytest.mark.parametrize(
    "rows",
    [
        [("pos", "very good"), ("neg", "very bad"), ("neg", "not good"), ("pos", "not bad")] * 9,
        [("a", "good"), ("b", "poor")] * 9,
        [("question", "how are you"), ("answer", "i am fine thanks")],
    ],
)
def test_short_and_repeated_texts_without_a_header(save, rows):
    assert pairs(save("a.tsv", "".join(f"{label}\t{text}\n" for label, text in rows))) == rows


@pytest.mark.parametrize("header", ["Ticket,Complaint\n", ""])
def test_an_id_column_is_not_the_text(save, header):
    rows = "".join(f"T-{number},{text}\n" for number, text in enumerate(TEXTS))
    assert texts(save("a.csv", header + rows)) == TEXTS


def test_a_label_merged_down_stands_for_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "label")
        sheet.write_column("B1", ["text", "one", "two"])
        sheet.merge_range("A2:A3", "both")
    assert pairs(tmp_path / "a.xlsx") == [("both", "one"), ("both", "two")]


def test_a_first_row_that_could_be_either_needs_the_header_option(save):
    path = save("a.tsv", "fruit\tplum\n" + "pet\tcat\npet\tdog\ntree\toak\ntree\telm\n")
    with pytest.raises(TextnnError, match=r"line 1.*--header"):
        pairs(path)
    assert pairs(path, header="no", text_column="2")[0] == ("fruit", "plum")
    assert pairs(path, header="yes", text_column="2")[0] == ("pet", "cat")


def test_raw_and_quoted_tsv(save):
    raw = ['"see you at 5', "he is 6'2\"", '"Hello"', '"Yes, really"', '"a" and "b"']
    assert texts(save("a.tsv", "label\ttext\n" + "".join(f"ham\t{t}\n" for t in raw))) == raw
    path = save("b.tsv", 'label\ttext\n"a, b"\t"one\n\ntwo"\nham\t"x\t""y"""\nham\t"see you\n')
    assert pairs(path) == [("a, b", "one\n\ntwo"), ("ham", 'x\t"y"'), ("ham", '"see you')]
    assert [line for batch in labelled(path) for line in batch.lines] == [2, 5, 6]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.json"])
def test_a_5_mb_text(save, name):
    text = "word and word\n" * 360_000
    content = f'label\ttext\nlong\t"{text}"\n{BODY}'.replace("\t", "," if "csv" in name else "\t")
    if "json" in name:
        content = json.dumps([{"label": x, "text": t} for x, t in [("long", text), *ROWS]])
    assert pairs(save(name, content)) == [("long", text), *ROWS]


def test_labels_stay_as_written(save):
    labels = ["New York", "007", "NA", "None", "1.0", "Billing, refunds", "好评", ""]
    path = save("a.csv", "label,text\n" + "".join(f'"{x}",some text\n' for x in labels))
    assert [label for label, _ in pairs(path)] == labels


def test_several_labels_and_weights(save):
    path = save(
        "a.jsonl", '{"labels":["a","b"],"text":"x"}\n{"text":"y","labels":NaN}\n{"labels":3}'
    )
    assert pairs(path) == [("a+b", "x"), ("", "y"), ("3", "")]
    assert pairs(save("b.txt", "__label__a __label__b x\ny __label__c\n")) == [
        ("a+b", "x"),
        ("c", "y"),
    ]
    path = save("c.csv", "label,text,w\na | b,x,2\nc,y,0.5\n")
    [batch] = labelled(path, label_separator="|", weight_column="W")
    assert batch.weights == [2, 0.5]
    assert pairs(path, label_separator="|") == [("a+b", "x"), ("c", "y")]


def test_columns_by_name_or_position(save):
    rows = "".join(f"open,{x},On {t[:20]},{t}\n" for x, t in ROWS)
    path, notes = save("a.csv", "Status,Queue,Title,Body\n" + rows), []
    with pytest.raises(TextnnError, match=r"(?s)--text-column.*3  Title.*4  Body"):
        pairs(path)
    with pytest.raises(TextnnError, match=r"(?s)--label-column.*1  Status.*2  Queue"):
        pairs(path, text_column="body")
    [batch] = labelled(path, notes, text_column=("3", "body"), label_column="queue")
    assert batch.texts[0] == f"On {TEXTS[0][:20]} {TEXTS[0]}"
    assert batch.text_columns == ("Title", "Body")
    assert notes == [f"{path}: text from 'Title' and 'Body', label from 'Queue'"]
    assert texts(path, trained=("body",)) == TEXTS
    with pytest.raises(TextnnError, match="the model reads Summary and Body"):
        texts(path, trained=("Summary", "Body"))


def test_plain_text_keeps_every_line_whole(save):
    lines = ["label\ttext", "", "a\0b\u2028c\x0cd\x85e\rf", '"open', " x "]
    assert texts(save("a.txt", "\n".join(lines))) == lines


@pytest.mark.parametrize("name", ["fasttext.txt", "no_header.tsv", "ids.csv", "rows.jsonl"])
def test_texts_never_include_the_label(save, name):
    assert texts(save(name, SAME_AS_CLEAN[name])) == TEXTS


def test_parquet_and_xlsx(tmp_path, save):
    pq.write_table(pa.table({"text": ["a b", None], "label": [[1, 2], []]}), tmp_path / "a.parquet")
    assert pairs(tmp_path / "a.parquet") == [("1+2", "a b"), ("", "")]
    packed = save("a.parquet.gz", gzip.compress((tmp_path / "a.parquet").read_bytes()))
    assert texts(packed) == ["a b", ""]
    rows = [["Report"], [], ["label", "text"], [3, "a b"], ["007", 1.5]]
    [batch] = labelled(workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=rows))
    assert (label_rows([batch]), batch.lines) == ([(("3",), "a b"), (("007",), "1.5")], [4, 5])
    path = workbook(tmp_path / "b.xlsx", May=rows, June=[("label", "text"), *ROWS])
    with pytest.raises(TextnnError, match=r"May, June.*--sheet"):
        pairs(path)
    assert pairs(path, sheet="june") == pairs(path, sheet="2") == ROWS


def test_a_folder_per_label(tmp_path, save):
    save("ham/1.txt", "two\nlines\n")
    save("ham/.DS_Store", b"\xff\0")
    save("spam/part.jsonl", '{"text": "buy"}\n{"text": "now"}\n')
    save("README", "not a text")
    notes = []
    assert pairs(tmp_path, notes=notes) == [("ham", "two\nlines"), ("spam", "buy"), ("spam", "now")]
    assert "README" in notes[0]
    save("train/rows.tsv", TSV)
    with pytest.raises(TextnnError, match="--label-column label"):
        pairs(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", TSV.encode("latin-1"), r"a\.tsv, line 3.*--encoding"),
        ("a.tsv", "", "empty"),
        ("a.tsv", "label\ttext\n", "empty"),
        ("a.tsv", b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("a.tsv", TSV.encode("utf-16-le"), "binary.*--encoding"),
        ("a.tsv.gz", gzip.compress(TSV.encode(), mtime=0)[:-9], r"cannot read .*a\.tsv\.gz"),
        ("a.txt", "\n".join(TEXTS), "no labels were found"),
        ("a.csv", "label,text\na,b\nc,d,e\n", "line 3: 3 cells"),
        ("a.csv", 'label,text\na,"b\nc,d\n', "line 2: not valid CSV"),
        ("a.csv", 'label,text\n"a\nb",c\n', "line 2: the label holds"),
        ("a.jsonl", JSONL + '{"text": ', "line 7: not valid JSON"),
        ("a.jsonl", '{"label": "a", "text": "\\ud83d"}', "line 1.*half a character"),
        ("a.json", '[{"label": "a", "text": "b"},\n', "never closed"),
        ("a.parquet", "text", "as Parquet"),
        ("a.xlsx", "text", "as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_faults_name_their_cause(save, name, content, message):
    with pytest.raises(TextnnError, match=message):
        pairs(save(name, content))


def test_guards(save, tmp_path):
    with pytest.raises(TextnnError, match="No such file"):
        texts(tmp_path / "missing.txt")
    with pytest.raises(TextnnError, match="--input-format jsonl"):
        texts(save("a.txt", JSONL))
    assert texts(save("a.txt", JSONL), input_format="text") == JSONL.splitlines()
    with pytest.raises(TextnnError, match="--input-format"):
        texts(save("a.txt", TSV), text_column="2")
    with pytest.raises(TextnnError, match="--encoding klingon"):
        texts(save("a.txt", TSV), encoding="klingon")
    with pytest.raises(TextnnError, match=r"line 2.*limit"):
        texts(save("a.txt", b"short\n" + b"x" * (RECORD_LIMIT + 1)))
    assert pairs(save("a.tsv", TSV.encode("latin-1")), encoding="latin-1") == ROWS


def test_rejects_are_set_aside(save, tmp_path):
    path = save(
        "a.csv", b'label,text,w\na,ok,1\na,caf\xe9,1\na,b,1,d\na,"x"y,1\na,b,-1\nb,fine,1\n'
    )
    rejects, notes = tmp_path / "bad.jsonl", []
    found = pairs(path, rejects=str(rejects), weight_column="w", notes=notes)
    assert found == [("a", "ok"), ("b", "fine")]
    entries = map(json.loads, rejects.read_text().splitlines())
    assert sorted(entry["line"] for entry in entries) == [3, 4, 5, 6]
    assert "4 bad records" in notes[-1]
    with pytest.raises(TextnnError, match="would overwrite"):
        pairs(path, rejects=path)
    assert texts(path, encoding="latin-1", input_format="text")[1] == "a,ok,1"


def test_large_files_come_in_numbered_batches(save):
    path = save("a.tsv", "label\ttext\n" + BODY * 4000)
    reader = Reader(ReadOptions(), print)
    batches = list(reader.texts([path]))
    assert len(batches) > 3
    assert [line for batch in batches for line in batch.lines] == list(range(2, 24002))
    assert reader.bytes_read == total_bytes([path])


@pytest.mark.parametrize(
    ("format", "first", "second"),
    [(None, "a\n", "b\n"), ("csv", "text\na\n", "b\n"), ("jsonl", '{"text":"a"}\n', '"b"\n')],
)
def test_a_live_pipe_is_answered_line_by_line(monkeypatch, format, first, second):
    ends = os.pipe()
    with os.fdopen(ends[0]) as stdin, os.fdopen(ends[1], "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", stdin)
        watchdog = threading.Timer(20, feed.close)  # turns a hang into a failure
        watchdog.start()
        batches = Reader(ReadOptions(input_format=format), print).texts(["-"])
        for line, text in [(first, "a"), (second, "b")]:
            feed.write(line.encode())
            assert list(next(batches).texts) == [text]
        watchdog.cancel()
        assert not feed.closed


def test_labelled_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TSV.encode())))
    assert pairs("-") == ROWS


def table(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ",")])
@pytest.mark.parametrize(
    "first",
    [
        ("greeting", "hello"),
        ("FAQ", "hi"),
        ("contact", "email"),
        ("question", "why"),
        ("feedback", "great app"),
        ("topic", "What is this about then?"),
        ("text", "send a text to my mother"),
    ],
    ids=" ".join,
)
def test_a_rare_label_in_the_first_row_is_not_taken_for_a_name(save, first, name, separator, step):
    path = save(name, table([row[::step] for row in [first, *ROWS]], separator))
    with pytest.raises(TextnnError, match=r"line 1.*--header no"):
        pairs(path)
    assert pairs(path, header="no") == [first, *ROWS]


@pytest.mark.parametrize(
    "header",
    [
        "v1\tv2",
        "dept\treviewText",
        "intent\twording",
        "queue\tcomplaint",
        "label\tWhat is it?",
    ],
)
def test_unusual_names_that_no_row_of_data_would_have(save, header):
    assert pairs(save("a.tsv", f"{header}\n{BODY}")) == ROWS


@pytest.mark.parametrize("text", ["Please fill in name, subject, message", "id,subject,message"])
@pytest.mark.parametrize(
    ("name", "separator", "format"),
    [("a.tsv", "\t", None), ("a", "\t", "tsv"), ("a", "\t", None), ("a.csv", ";", None)],
)
def test_usual_names_within_a_text_do_not_choose_the_separator(save, text, name, separator, format):
    rows = [("login", text), *ROWS]
    assert pairs(save(name, table(rows, separator)), input_format=format) == rows


@pytest.mark.parametrize(
    ("header", "joint"), [("", " | "), ("text\n", " | "), ("headline\n", "|"), ("", "; ")]
)
def test_one_column_is_not_cut_at_punctuation(save, header, joint):
    lines = [f"{text}{joint}The {label} times" for label, text in ROWS]
    assert texts(save("a.csv", header + "\n".join(lines))) == lines


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
@pytest.mark.parametrize("separator", [" | ", "; ", ", "])
def test_a_table_with_spaces_after_its_separators(save, header, separator):
    path = save("a.csv", (header + BODY).replace("\t", separator))
    assert pairs(path) == ROWS
    assert texts(path) == TEXTS


@pytest.mark.parametrize("rows_between", [0, 8000])
@pytest.mark.parametrize("step", [1, -1])
def test_a_quoted_cell_beside_a_stray_quote_stops_wherever_they_lie(save, rows_between, step):
    rows = ['a\t"one, two"\n' * 2, BODY * rows_between, 'a\ta 5" nail\n']
    path = save("a.tsv", "label\ttext\n" + "".join(rows[::step]))
    with pytest.raises(TextnnError, match=r"--quote '\"'.*--quote none"):
        texts(path)
    assert {"one, two", 'a 5" nail'} <= set(texts(path, quote='"'))
    assert {'"one, two"', 'a 5" nail'} <= set(texts(path, quote="none"))


@pytest.mark.parametrize("header", ["", "v1,v2,,,\n"])
@pytest.mark.parametrize("before", [2, 50])
def test_a_text_that_spills_into_unnamed_columns_is_whole(save, header, before):
    rows = "".join(f"{label},{text},,,\n" for label, text in ROWS) * before
    path = save("a.csv", f"{header}{rows}login,Not now, thanks,bye,\n")
    assert pairs(path) == [*ROWS * before, ("login", "Not now, thanks,bye")]


def test_notes_and_shifted_labels_are_no_spill(save):
    rows = "".join(f"{label},{text},\n" for label, text in ROWS)
    path = save("a.csv", f"label,text,\n{rows}login,Let me in,ask Ann\n")
    assert pairs(path)[-1] == ("login", "Let me in")
    rows = "".join(f"{text},{label},\n" for label, text in ROWS) * 50
    with pytest.raises(TextnnError, match="line 302: 3 cells"):
        pairs(save("b.csv", f"text,label,\n{rows}Hello, let me in,login\n"))


@pytest.mark.parametrize("row", ["__label__{0}\t{1}\n", "{1}\t__label__{0}\n"])
def test_fasttext_lines_saved_as_tsv(save, row):
    assert pairs(save("a.tsv", "".join(row.format(*pair) for pair in ROWS))) == ROWS


@pytest.mark.parametrize("count", [1, len(ROWS)])
def test_single_quotes(save, count):
    rows = [(label, f'{text}; "now"') for label, text in ROWS[:count]]
    quoted = [(label, "'" + text.replace("'", "''") + "'") for label, text in rows]
    path = save("a.csv", table([*quoted, *ROWS[count:]], ";"))
    with pytest.raises(TextnnError, match='--quote "\'"'):
        pairs(path)
    assert pairs(path, quote="'") == [*rows, *ROWS[count:]]


UNLABELLED = {
    "fasttext.csv": FASTTEXT.replace("Please", "Please,"),
    "glued.txt": "".join(f"__label__{label},{text}\n" for label, text in ROWS),
    "label_space_text.txt": BODY.replace("\t", " ").replace("Please", "Please,"),
    "nlu.txt": 'version: "3.1"\nnlu:\n- intent: login\n  examples: |\n    - Hello, let me in\n',
    "arff.txt": "@relation mail\n@attribute class {a,b}\n@data\n" + "'some text',a\n" * 9,
    "commas.txt": "".join(f"{a}, and {b}\n" for a, b in zip(TEXTS, TEXTS[::-1], strict=True)),
    "mostly_commas.txt": "Hello, let me in\nSadly, it broke\n" * 2 + "Where is it\n",
    "quotes.txt": '"Never again" she said\n' + "\n".join(TEXTS),
}


@pytest.mark.parametrize("name", UNLABELLED)
def test_one_message_for_a_file_without_labels(save, tmp_path, name):
    with pytest.raises(TextnnError, match=r"(?s)no labels were found. Line 2 .*CSV.*fastT") as stop:
        pairs(save(name, "\n" + UNLABELLED[name]), rejects=str(tmp_path / "bad"))
    assert UNLABELLED[name].splitlines()[0] in str(stop.value)


def test_the_remedies_for_a_file_without_labels(save, tmp_path):
    assert pairs(save("a.csv", FASTTEXT), input_format="fasttext") == ROWS
    for label in ("billing", "login"):
        save(f"data/{label}/all.txt", "".join(f"{text}\n" for x, text in ROWS if x == label))
    assert sorted(pairs(tmp_path / "data", input_format="text")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("content", "format"),
    [(TSV, "tsv"), (TSV.replace("\t", ","), "csv"), ('"label";"text"\r\n', "csv")],
    ids=["tabs", "commas", "quoted"],
)
def test_a_table_is_not_classified_as_plain_lines(save, content, format):
    path = save("export", content)
    with pytest.raises(TextnnError, match=f"column 'text'.*--input-format {format}"):
        texts(path, trained=("text",))
    assert texts(path, trained=("text",), input_format="text") == content.splitlines()


@pytest.mark.parametrize("first", ["text", "Call, text, or write", "my text,your text"])
def test_plain_lines_may_hold_the_name_of_the_text_column(save, first):
    assert texts(save("a.txt", f"{first}\nmore\n"), trained=("text",)) == [first, "more"]


@pytest.mark.parametrize("name", ["clean.tsv", "no_ending", "cr.csv", "rows.jsonl", "array.json"])
def test_a_markdown_fence_is_no_record(save, name):
    content = SAME_AS_CLEAN[name].replace("\r", "\n").rstrip()
    assert pairs(save(name, f"\n```data\n{content}\n```\n\n")) == ROWS


def test_a_fence_within_a_cell_stays(save):
    path = save("a.csv", '```csv\nlabel,text\na,"run\n```\nls\n```\n"\n```\n')
    assert pairs(path) == [("a", "run\n```\nls\n```\n")]


@pytest.mark.parametrize(
    ("encoding", "mark", "damage"),
    [
        ("utf-8", "", b"\xe9"),
        ("utf-16-le", "\ufeff", b"\x3d\xd8"),
        ("utf-16-be", "\ufeff", b"\xd8\x3d"),
        ("cp1252", "", b"\x81"),
    ],
)
def test_invalid_bytes_are_found_by_line_in_any_encoding(save, tmp_path, encoding, mark, damage):
    before, after = f"{mark}one\ntwo".encode(encoding), "\nthree\n".encode(encoding)
    options = {} if mark else {"encoding": encoding}
    for content, kept in [(damage + after, ["one", "three"]), (damage[:1], ["one"])]:
        path = save("a.txt", before + content)
        with pytest.raises(TextnnError, match="line 2: the bytes are not valid"):
            texts(path, **options)
        assert texts(path, rejects=str(tmp_path / "bad"), **options) == kept


def test_reading_leaves_the_limit_of_the_csv_module_alone(save):
    limit = csv.field_size_limit(1000)
    try:
        assert texts(save("a.csv", "label,text\na," + "x" * 200_000)) == ["x" * 200_000]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(limit)


@pytest.mark.parametrize("title", ["Tickets of May\n\n", "# Exported: May\n# Source: mail\n"])
def test_a_title_over_one_column(save, title):
    assert texts(save("a.csv", "\n".join([title + "text", *TEXTS]))) == TEXTS
    lines = [TEXTS[0], "text", *TEXTS]
    assert texts(save("b.csv", "\n".join(lines))) == lines


@pytest.mark.parametrize(
    "first",
    [
        "Team\tHow can we help you today?",
        "team\tWhat went wrong?",
        "Returns\tRefund",
        "Abteilung\tAnliegen",
    ],
)
def test_a_first_row_that_is_new_among_the_labels_stops(save, first):
    path = save("a.tsv", f"{first}\n{BODY}")
    with pytest.raises(TextnnError, match=r"line 1.*--header yes"):
        pairs(path)
    assert pairs(path, header="yes") == ROWS
    assert pairs(path, header="no") == [tuple(first.split("\t")), *ROWS]


@pytest.mark.parametrize("between", [0, 100])
def test_a_first_row_whose_label_comes_again_is_data(save, between):
    rows = [("Returns", "Refund"), *ROWS * (1 + between), ("returns", "Send it back")]
    assert pairs(save("a.csv", table(rows, ","))) == rows


def test_a_tsv_cell_that_could_be_two_rows_needs_a_sign_of_quoting(save):
    cell, content = "lost\nnew\tcard", 'label\ttext\na\t"lost\nnew\tcard"\n'
    with pytest.raises(TextnnError, match=r"line 2.*--quote '\"'.*--quote none"):
        texts(save("a.tsv", content))
    assert texts(save("a.tsv", content), quote='"') == [cell]
    assert texts(save("a.tsv", content), quote="none") == ['"lost', 'card"']
    assert texts(save("a.tsv", content + 'a\ta 5" nail\n'))[:2] == ['"lost', 'card"']
    with pytest.raises(TextnnError, match=r"line 3.*--quote"):
        texts(save("a.tsv", content.replace("\n", '\na\t"say ""hi"""\n', 1)))


@pytest.mark.parametrize("joint", [", ", ",", "; ", " , "])
def test_commas_between_label_tokens_are_no_part_of_a_label(save, joint):
    path = save("a.txt", f"__label__a{joint}__label__b x\n__label__b, y\n__label__c z\n")
    assert [label for label, _ in pairs(path)] == ["a+b", "b", "c"]


def test_a_stop_names_the_remedy_that_works(save, tmp_path):
    with pytest.raises(TextnnError, match=r"line 3.*--encoding.*--rejects"):
        pairs(save("a.tsv", TSV.encode("latin-1")))
    path = save("a.csv", BODY.replace("\t", ";") + """login;'no;"see" below'\n""")
    with pytest.raises(TextnnError, match=r"line 7.*--quote \"'\""):
        pairs(path)
    assert pairs(path, quote="'")[-1] == ("login", 'no;"see" below')
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE tickets (label, text)")
    for read in pairs, texts:
        with pytest.raises(TextnnError, match=r"SQLite.*sqlite3 -header -csv .*a\.db 'SELECT"):
            read(tmp_path / "a.db")


def test_an_ods_workbook(tmp_path):
    def cell(value):
        opening = '<table:table-cell office:value-type="string">'
        return f"{opening}<text:p>{value}</text:p></table:table-cell>"

    rows = [
        f"<table:table-row>{cell(x)}{cell(t)}</table:table-row>"
        for x, t in [("label", "text"), *ROWS]
    ]
    sheet = f'<table:table table:name="a">{"".join(rows)}</table:table>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert pairs(tmp_path / "a.ods") == ROWS


def test_an_xls_workbook():
    """The file was written once by xlwt, from ROWS."""
    assert pairs(Path(__file__).with_name("rows.xls")) == ROWS


def test_a_corpus_goes_by_its_own_ending(save):
    options = ReadOptions(input_format="csv", text_column="body")
    corpus = {
        "a.txt": "one, two\n",
        "a.jsonl": '{"text": "no", "body": "one, two"}\n',
        "a": 'id,body\n1,"one, two"\n',
        "a.eml": "Subject: one, two\n\n",
    }
    for name, content in corpus.items():
        [batch] = Reader(options, print).texts([save(name, content)], ("body",), is_corpus=True)
        assert list(batch.texts) == ["one, two"], name


def test_a_header_that_shares_a_word_with_its_column_stops(save):
    path = save("a.tsv", "Login\tMessage\n" + BODY)
    with pytest.raises(TextnnError, match=r"line 1.*--header yes"):
        pairs(path)


def test_an_empty_first_record_of_one_column_is_kept(save):
    assert texts(save("a.csv", "\n".join(["", '""', *TEXTS]))) == ["", *TEXTS]
