"""Any Unicode text comes out of a file as it went in, wherever the reads happen to be cut."""

import csv
import io
import json
from contextlib import suppress
from itertools import product
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from textnn.files.reading.utf8 import read_utf8

from textnn.errors import TextnnError
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.files.reading.batch import EncodedTexts
from textnn.files.reading.decoding import decoded, whole_lines
from textnn.files.reading.delimited import read_delimited
from textnn.files.reading.formats import read_source
from textnn.files.reading.source import Source
from textnn.files.writing import write_rows

seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
awkward = st.sampled_from([*"\"\t\n\r,;'=-1 \0\u2028\ufeff", '""', "\r\n"])
any_text = st.lists(awkward | st.characters(codec="utf-8"), max_size=8).map("".join)
any_texts = st.lists(any_text, min_size=1, max_size=6)
read_sizes = st.sampled_from([1, 7, 1 << 18])


def read(content, format, size):
    stdin = io.TextIOWrapper(io.BytesIO(content))
    with patch("sys.stdin", stdin), patch("textnn.files.reading.source._READ_SIZE", size):
        reader = Reader(ReadOptions(input_format=format), lambda _: None)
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


def numbered_lines(content, size, rejects):
    """Return the lines, with their numbers, and the faults that reading plain text gives."""
    found = []
    options = ReadOptions(input_format="text", rejects=rejects)
    source = Source("a", io.BytesIO(content), options, lambda *bad: found.append(bad), True, None)
    with patch("textnn.files.reading.source._READ_SIZE", size):
        try:
            for batch in read_source(source, "text", False, []):
                found += zip(
                    batch.lines, batch.texts, batch.raw, map(tuple, batch.rows), strict=True
                )
        except TextnnError as error:
            return str(error)
    return sorted(found, key=repr)


EDGES = [0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF]
LEADS = [0x80, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF]
PIECES = [
    "\n",
    "\n",
    "\r\n",
    "\r",
    "a",
    "x" * 59,
    "é",
    "好" * 9,
    "🙂",
    "\ufeff",
    "__label__a ",
    "_",
]


@seeded
@given(
    st.sampled_from([b"a\n", b"\n", b"\xef\xbb\xbfa\r\n"]),
    st.lists(st.sampled_from([*map(str.encode, PIECES), b"\xe5\xa5"]), max_size=20).map(b"".join),
    st.sampled_from([7, 100, 1 << 18]),
    st.sampled_from([None, "rejects"]),
)
def test_lines_kept_as_bytes_are_those_of_the_general_reader(start, rest, size, rejects):
    with patch("textnn.files.reading.formats.is_utf8_with_line_feeds", return_value=False):
        expected = numbered_lines(start + rest, size, rejects)
    assert numbered_lines(start + rest, size, rejects) == expected


def test_lines_stay_bytes_just_if_they_are_valid_utf8():
    tails = [(), *product(EDGES), *product(EDGES, [0x80]), *product(EDGES, [0xBF], [0x80, 0x41])]
    for lead, tail, before in product(LEADS, tails, (0, 61, 62, 63)):
        line = b"a" * before + bytes([lead, *tail])
        source = Source("a", None, ReadOptions(rejects="rejects"), lambda *_: None, True, None)
        batch = next(read_utf8(source, iter([line + b"\n"])))
        assert isinstance(batch.texts, EncodedTexts) == (
            "\ufffd" not in line.decode(errors="replace")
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
@given(st.lists(quoting, max_size=14).map("".join), st.sampled_from([1, 7, 50]))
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
    faults = []
    stream = io.BytesIO(content.encode())
    source = Source("a", stream, ReadOptions(), lambda _, at, *__: faults.append(at), False, None)
    with patch("textnn.files.reading.source._READ_SIZE", size):
        parts = read_delimited(source, whole_lines(source, decoded(source)), content, ",")
        found = [pair for part in parts for pair in zip(*part, strict=True)]
    assert found[: len(expected)] == expected
    assert faults[:1] == ([line] if line <= content.count("\n") else [])
