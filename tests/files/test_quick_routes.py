"""The kernels that read and write tables as bytes give what the general readers and writers do."""

import csv
import io
import json
import random
from unittest.mock import patch

import numpy as np
import pytest

from textnn.files.reading import Batch, Reader, ReadOptions
from textnn.files.reading.cells import as_text, guard
from textnn.files.reading.source import Source
from textnn.files.writing import open_table
from textnn.files.writing.spaced_json import spaced_lines
from textnn.model.decisions import rounded

PIECES = [
    *"\"\t\n\r,;'=-+@1 \\/\0é\u3000\u00a0\ufeff文👋",
    '""',
    "\r\n",
    "text",
    "id",
    "plain words",
]
VALUES = [0, -1, 10**30, 0.5, -1e-7, 1e300, True, False, None, [], {}, [1, ["a"], {"text": "b"}]]
DAMAGE = [*'"\\,:{}[] \t\r\n-+.0eE', "", "\\u", "\\ud83d", "\\udc4b", "\\u00G0", "NaN", "1e999"]


def some_text(draw):
    return "".join(draw.choices(PIECES, k=draw.randrange(4)))


def record(draw, format):
    key, text = draw.choice(["1", "", " ", "id", "\ufeffid"]), some_text(draw)
    if format == "jsonl":
        value = draw.choice([*VALUES, some_text(draw)])
        fields = {"id": key, "text": value if draw.random() < 0.1 else text, "more": value}
        return json.dumps(fields, ensure_ascii=draw.random() < 0.5) + draw.choice(["\n", "\r\n"])
    if format == "tsv":
        return f"{key}\t{text}\n"
    line, quoting = io.StringIO(), draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(line, quoting=quoting).writerow([key, text])
    return line.getvalue()


def damaged(draw, line):
    at = draw.randrange(len(line))
    return line[:at] + draw.choice(DAMAGE) + line[at + draw.randrange(2) :]


def passed_through(path, format, quick):
    """Return all that the reader and writer make of a file, and its rows that stayed bytes."""
    found, stayed, output = [], 0, io.BytesIO()
    with (
        patch.object(Source, "suits_kernels", lambda source, _: quick and source.delivered > 600),
        patch.object(Reader, "_reject", lambda _, *fault: found.append(fault)),
        patch("textnn.files.reading.source._READ_SIZE", 100),
        patch("textnn.files.reading.formats._HEAD_SIZE", 100),
        patch("textnn.files.reading.grid._SAMPLE_BLOCKS", 1),
        open_table(output, format) as table,
    ):
        for batch in Reader(ReadOptions(), found.append).texts([path]):
            table.write(batch, {"prediction": ["a"] * len(batch.lines)})
            found += zip(batch.lines, batch.texts, batch.rows, strict=True)
            stayed += len(batch.lines) * bool(batch.encoded)
    return found, output.getvalue(), stayed


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl"])
def test_records_faults_and_output_are_those_of_the_general_route(tmp_path, format):
    draw, path = random.Random(0), tmp_path / f"table.{format}"
    start = {"csv": "id,text\n1,a b\n", "tsv": "id\ttext\n1\ta b\n"}.get(format, "")
    start = start * 60 or '{"id": "1", "text": "a b", "more": 1}\n' * 20
    lines = [record(draw, format) for _ in range(8000)]
    lines = [damaged(draw, line) if draw.random() < 0.25 else line for line in lines]
    path.write_bytes((start + "".join(lines)).encode())
    *quick, stayed = passed_through(path, format, True)
    *general, none = passed_through(path, format, False)
    assert quick == general
    assert stayed > 0 == none


def test_csv_is_written_as_the_standard_writer_would():
    draw = random.Random(0)
    numbers = [0.5, 1.0, 0.0001, 123456.75, None, float("nan")]
    for _ in range(300):
        pool = draw.choice([numbers, [*numbers, 1e-5, 1e16, -0.0, float("inf")], VALUES, None])
        width, output, expected = draw.randint(1, 3), io.BytesIO(), io.StringIO()
        rows = [
            [draw.choice(pool) if pool else some_text(draw) for _ in range(width)] for _ in "abc"
        ]
        with open_table(output, "csv") as table:
            for some in rows[:1], rows[1:]:  # the header shares the first batch's columns
                table.write(Batch("", range(len(some)), columns=[*"xyz"[:width]], rows=some), {})
        cells = [[guard(as_text(value)) for value in row] for row in rows]
        csv.writer(expected).writerows(["xyz"[:width], *cells])
        assert output.getvalue().decode() == expected.getvalue()


def test_spaced_json_is_that_of_the_standard_library():
    draw = random.Random(0)
    for values in VALUES, [*VALUES[3:], 1e-4, 1.5e-5, 1e15, 1e16, "\x7f", "\x1b: ", "1e5"]:
        records = [{some_text(draw): [some_text(draw), draw.choice(values)]} for _ in range(2000)]
        assert spaced_lines(records).decode().split("\n") == [*map(json.dumps, records), ""]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("digits", [5, 6, 9])
def test_rounding_is_that_of_printing(kind, digits):
    draw = np.random.default_rng(0)
    near_tens = np.outer(10.0 ** -np.arange(12), [1, 1 - 6e-8, 1 + 1e-7, -1]).ravel()
    parts = np.exp(draw.uniform(-25, 3, 20_000)), np.arange(1025) / 1024, near_tens
    values = np.concatenate(parts).astype(kind)
    assert rounded(values, digits) == [float(f"{value:.{digits}g}") for value in values.tolist()]
