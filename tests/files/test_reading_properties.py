"""Any Unicode text comes out of a file as it went in, wherever the reads happen to be cut."""

import csv
import io
import json
from contextlib import suppress
from itertools import chain
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.files.reading.cells import as_text, guard
from textnn.files.writing import write_rows
from textnn.support.errors import TextnnError

seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
awkward = st.sampled_from([*"\"\t\n\r,;'=-1 \0\u2028\ufeff", '""', "\r\n"])
any_text = st.lists(awkward | st.characters(codec="utf-8"), max_size=8).map("".join)
any_texts = st.lists(any_text, min_size=1, max_size=6)
read_sizes = st.sampled_from([3, 7, 1 << 18])


def read(content, format, size, **options):
    stdin = io.TextIOWrapper(io.BytesIO(content))
    with patch("sys.stdin", stdin), patch("textnn.files.reading.source._READ_SIZE", size):
        reader = Reader(ReadOptions(input_format=format, **options), lambda _: None)
        batches = (
            reader.texts(["-"]) if format == "text" else reader.labelled(["-"], LabelOptions())
        )
        return [text for batch in batches for text in batch.texts]


@pytest.mark.parametrize("format", ["tsv", "csv", "jsonl", "json", "parquet"])
@seeded
@given(any_texts, read_sizes, st.booleans())
def test_our_own_tables_read_back_unchanged(format, texts, size, text_first):
    step, stream = -1 if text_first else 1, io.BytesIO()
    write_rows(stream, format, ["label", "text"][::step], [("a", text)[::step] for text in texts])
    assert read(stream.getvalue(), format, size) == texts


@seeded
@given(any_texts, read_sizes, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_plain_lines(texts, size, encoding):
    lines = ["first", *(text.replace("\n", "").rstrip("\r") for text in texts)]
    assert read("".join(f"{line}\n" for line in lines).encode(encoding), "text", size) == lines


def records(content, format, size, rejects="rejects"):
    """Return each record's line and cells, and the lines that were set aside."""
    stdin, faults = io.TextIOWrapper(io.BytesIO(content)), []
    with (
        patch("sys.stdin", stdin),
        patch("textnn.files.reading.source._READ_SIZE", size),
        patch.object(Reader, "_reject", lambda _, name, line, *rest: faults.append(line)),
    ):
        options = ReadOptions(input_format=format, rejects=rejects, header="yes")
        batches = Reader(options, lambda _: None).texts(["-"], ("text",))
        return [
            (at, row) for b in batches for at, *row in zip(b.lines, *b.cells.values(), strict=True)
        ], sorted(faults)


TEXTS = ["\n", "\n", "\r\n", "\r", "a", "x" * 59, "é", "好" * 9, "🙂", "__label__a ", "_"]
INVALID = [b"\xe5\xa5", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff"]


@seeded
@given(
    st.sampled_from([b"a\n", b"\n", b"\xef\xbb\xbfa\r\n"]),
    st.lists(st.sampled_from([*map(str.encode, TEXTS), *INVALID]), max_size=20).map(b"".join),
    read_sizes,
)
def test_each_line_is_kept_as_written_or_set_aside_for_its_bytes(start, rest, size):
    lines = (start + rest).decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
    numbered = [(number, [line.rstrip("\r")]) for number, line in enumerate(lines, 1)]
    sound = [(number, row) for number, row in numbered if "\ufffd" not in row[0]]
    assert records(start + rest, "text", size) == (
        sound,
        [number for number, row in numbered if (number, row) not in sound],
    )


@seeded
@given(any_texts, read_sizes)
def test_raw_tsv_swallows_nothing(texts, size):
    texts = ['a 5" nail', *(text.translate({9: "", 10: "", 13: ""}) for text in texts)]
    content = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert read(content.encode(), "tsv", size) == texts


@seeded
@given(any_texts, read_sizes, st.sampled_from(",;\t"))
def test_tables_from_other_programs(texts, size, separator):
    texts = [text.replace("'", "") for text in texts]  # a leading one can guard a formula
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writerows([("label", "text"), *(("a", text) for text in texts)])
    assert read(content.getvalue().encode(), "csv", size) == texts
    array = json.dumps([{"label": "a", "text": text} for text in texts], indent=1)
    assert read(array.encode(), "json", size) == texts


def outcome(content, format, size):
    try:
        return read(content.encode(), format, size)
    except TextnnError as error:
        return str(error)


quoting = st.sampled_from(['"', '""', "\t", "\n", "\na\t", '\na\t"', ",", "b", "\na\tb" * 20])


@settings(seeded, max_examples=200)
@given(st.lists(quoting, max_size=14).map("".join), st.sampled_from([3, 7, 50]))
@example('"b, c"\na\t5" nail', 7)
@example('"b' + "\na\tb" * 25 + '\nb"', 7)
def test_tsv_does_not_depend_on_where_reads_are_cut(rest, size):
    content = f"label\ttext\na\t{rest}"
    assert outcome(content, "tsv", size) == outcome(content, "tsv", 1 << 18)


@seeded
@given(st.lists(st.sampled_from([*'",\nb', '""', "\na,"]), max_size=14).map("".join), read_sizes)
def test_csv_cells_and_lines_are_those_of_the_standard_parser(rest, size):
    content = f"label,text\n{rest}\n"
    reader = csv.reader(io.StringIO(content), strict=True)
    expected, line = [], 1
    with suppress(csv.Error):
        for row in reader:
            expected.append((line, row))
            line = reader.line_num + 1
    found, faults = records(content.encode(), "csv", size)
    fitting = [(at, [*row, ""][:2]) for at, row in expected[1:] if any(map(str.strip, row))]
    too_wide = [at for at, row in expected if any(map(str.strip, row[2:]))]
    assert [pair for pair in found if pair[0] < line] == [
        p for p in fitting if p[0] not in too_wide
    ]
    assert [at for at in faults if at <= line] == too_wide + [line] * (line <= content.count("\n"))


@settings(seeded, max_examples=300)
@given(st.lists(st.lists(st.sampled_from([*'ab"\t\n,']), max_size=6).map("".join), max_size=4))
def test_tsv_from_the_standard_writer_is_read_back_or_stops(texts):
    texts, content = [f"x{text}" for text in ["y", *texts]], io.StringIO()
    csv.writer(content, delimiter="\t").writerows([("label", "text"), *(("a", t) for t in texts)])
    found = outcome(content.getvalue(), "tsv", 1 << 18)
    assert found == texts or "cannot tell whether the quote mark" in found
    assert read(content.getvalue().encode(), "tsv", 1 << 18, quote='"') == texts


values = st.none() | any_text | st.integers() | st.floats(allow_nan=False)


@seeded
@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[values] * n), min_size=1)))
def test_csv_holds_the_cells_that_the_standard_writer_would_give(rows):
    stream, names = io.BytesIO(), [*"xyz"[: len(rows[0])]]
    write_rows(stream, "csv", names, rows)
    header, *written = csv.reader(io.StringIO(stream.getvalue().decode(), newline=""))
    assert (header, len(written)) == (names, len(rows))
    for cell, value in zip(chain(*written), chain(*rows), strict=True):
        assert cell == guard(as_text(value)) or float(cell) == value
