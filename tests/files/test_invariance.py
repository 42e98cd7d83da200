"""The order of the rows, the size of a batch and the joining of files change no row's meaning.

And what textnn writes, it reads back as it was.
"""

import csv
import io
import json
from collections import Counter
from contextlib import nullcontext
from random import Random
from unittest.mock import patch

import pytest
from conftest import label_rows, sample
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from textnn.data.gathering import gather
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.files.reading.cells import as_text
from textnn.files.reading.input_columns import InputColumns
from textnn.files.writing import write_rows
from textnn.support.errors import TextnnError

quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
CHAT = [{"role": "user", "content": "a|b, c"}, {"role": "assistant", "content": "Wait."}]
PIECES = ["in ", {"type": "bold", "text": "pieces"}]
TEXTS = ["hi there", "a, b", 'a 5" nail', '"Yes, really"', "two\nlines", "=1+1", "'-x", "", "[]"]
TEXTS += ["<html><p>a page</p></html>", "a <i>b</i>", CHAT, PIECES]
LABEL_KINDS = [
    ["a", "b", "", "@c", "#N/A"],
    [["a"], ["a", "b"], [], ""],
    ["[0,10]", "(10,20]"],
    [[0, 1], [1, 0], [1]],
    [[0, 1, 1], [1, 0, 0], "2"],
    [{"a": 1, "b": 0}, {"a": 0, "b": 1}],
]
AMOUNTS = [["1.500", "12,50", "7", ""], ["1.500", "12.50", "1,234.5"], ["1,500", "12.50", "0,5"]]


@st.composite
def tables(draw):
    row = st.fixed_dictionaries(
        {
            "label": st.sampled_from(draw(st.sampled_from(LABEL_KINDS))),
            "text": st.sampled_from(TEXTS),
            "amount": st.sampled_from(draw(st.sampled_from(AMOUNTS))),
        },
        optional={"least_sure": st.sampled_from([0, 1])},
    )
    return draw(st.lists(row, min_size=2, max_size=8))


def saved(records, format):
    """As another program would."""
    if format == "json":
        return json.dumps(records, indent=1)
    if format == "jsonl":
        return "".join(json.dumps(record) + "\n" for record in records)
    file, names = io.StringIO(), ["label", "text", "amount", "least_sure"]
    rows = [[as_text(record.get(name)) for name in names] for record in records]
    csv.writer(file, delimiter="," if format == "csv" else "\t").writerows([names, *rows])
    return file.getvalue()


def meanings(folder, format, *contents, size=1 << 18):
    """What `train` makes of each row, or None if it stops."""
    paths = [folder / f"{at}.{format}" for at in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    reader = Reader(ReadOptions(), lambda _: None, False, InputColumns((), ("amount",)), mail=())
    reader.markup.is_open = True
    with (
        patch("textnn.files.reading.source._READ_SIZE", size),
        patch("textnn.files.reading.decoding._HEAD_SIZE", size),
        patch("textnn.files.reading.head.HEAD_BATCHES", 1),  # so that most rows come after the head
        patch("textnn.files.reading.grid.HEAD_BATCHES", 1),
    ):
        try:
            rows = gather(reader.labelled(paths, LabelOptions()), None, reader)
        except TextnnError:
            return None
    labels = [frozenset(rows.labels[at] for at in own) for own in rows.targets.tolil().rows]
    marks = [False] * len(rows) if rows.never_scored is None else rows.never_scored.tolist()
    amounts = map(str, rows.texts.values[:, 0])
    return Counter(zip(rows.texts.strings(), labels, amounts, marks, strict=True))


@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "json"])
@quick
@given(tables(), st.randoms(), st.sampled_from([40, 100]))
def test_order_batches_and_joining_change_nothing(tmp_path, format, records, random, size):
    expected = meanings(tmp_path, format, saved(records, format))
    shuffled, cut = random.sample(records, len(records)), random.randrange(1, len(records))
    parts = [saved(part, format) for part in (shuffled[:cut], shuffled[cut:])]
    assert meanings(tmp_path, format, saved(shuffled, format), size=size) == expected
    assert meanings(tmp_path, format, *parts) == expected
    assert meanings(tmp_path, format, "".join(parts), size=size) == expected


HEADERS = [("label", "text"), ("Queue", "Complaint"), (" Category ", "Message"), ()]
SAMPLE = list(zip(*sample()[::-1], strict=True))


def export(rows, header, separator, step):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerows(row[::step] for row in [header, *rows] if row)
    return file.getvalue()


@settings(quick, max_examples=150)
@given(
    st.sampled_from(HEADERS),
    st.lists(st.tuples(st.sampled_from(",;|\t"), st.sampled_from([1, -1])), min_size=2, max_size=2),
    st.sampled_from(["a.csv", "a"]),
    st.sampled_from([500, 1 << 18]),
    st.integers(0, 1000),
)
def test_joined_exports_are_read_as_they_were_meant_or_stop(
    tmp_path, header, layouts, name, size, seed
):
    """Here the header, the separator and the columns' roles must all be guessed."""
    rows = Random(seed).sample(SAMPLE, 80)
    layouts = [(separator, step if header else 1) for separator, step in layouts]
    parts = export(rows[:60], header, *layouts[0]), export(rows[60:], header, *layouts[1])
    (tmp_path / name).write_text("".join(parts), "utf-8", newline="")
    batches = Reader(ReadOptions(), lambda _: None).labelled([tmp_path / name], LabelOptions())
    is_mixed = layouts[0] != layouts[1]
    with (
        patch("textnn.files.reading.source._READ_SIZE", size),
        pytest.raises(TextnnError) if is_mixed else nullcontext(),
    ):
        assert label_rows(batches) == [((label,), text) for label, text in rows]


@quick
@given(
    st.lists(st.sampled_from([*TEXTS, "7", "7", "7"]), min_size=1, max_size=6),
    st.sampled_from(AMOUNTS).flatmap(lambda own: st.lists(st.sampled_from(own), min_size=6)),
    st.sampled_from([".", ",", None]),
    st.booleans(),
)
def test_in_prediction_no_record_depends_on_its_neighbours(tmp_path, texts, amounts, mark, html):
    def read(records):
        (tmp_path / "a.jsonl").write_text(saved(records, "jsonl"))
        options, inputs = ReadOptions(rejects=tmp_path / "bad"), InputColumns((), ("n",), [mark])
        with Reader(options, lambda _: None, html, inputs, mail=()) as reader:
            batches = list(reader.texts([tmp_path / "a.jsonl"], ("text",)))
        return [(t, str(v)) for b in batches for t, v in zip(b.texts, b.values, strict=True)]

    keys = ["text", "Text"] * 3
    records = [{k: t, "n": n} for k, t, n in zip(keys, texts, amounts, strict=False)]
    assert read(records) == [found for record in records for found in read([record])]


@pytest.mark.parametrize("format", ["tsv", "csv", "jsonl", "parquet", "xlsx"])
@settings(quick, max_examples=30)
@given(tables())
def test_a_table_to_fill_in_reads_back_as_its_input(tmp_path, format, records):
    names, stream = ["label", "text", "amount", "least_sure"], io.BytesIO()
    write_rows(stream, format, names, [list(map(record.get, names)) for record in records])
    expected = meanings(tmp_path, "jsonl", saved(records, "jsonl"))
    assert meanings(tmp_path, format, stream.getvalue()) == expected
