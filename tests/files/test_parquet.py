"""Parquet files as Spark, pandas, Polars and Hugging Face write them."""

import io
import json
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textnn.files.reading import Reader, ReadOptions
from textnn.files.writing import open_table
from textnn.support.errors import TextnnError


@pytest.fixture
def batches(tmp_path):
    def batches(table, **settings):
        pq.write_table(table, tmp_path / "in.parquet", **settings)
        return Reader(ReadOptions(), print).texts([str(tmp_path / "in.parquet")])

    return batches


def written(batches, format="parquet", keep=None):
    stream = io.BytesIO()
    with open_table(stream, format) as table:
        for batch in batches:
            table.write(batch, {"prediction": ["x"] * len(batch.texts)}, keep)
    stream.seek(0)
    return stream


def test_nanoseconds_need_no_pandas(run, model_path, tmp_path):
    moments = pa.array([1_600_000_000_123_456_789, -1], pa.timestamp("ns", "UTC"))
    columns = {
        "text": ["my invoice", "my parcel"],
        "at": moments,
        "inside": pa.StructArray.from_arrays(
            [pa.array([[1000], [1]], pa.list_(pa.timestamp("ns")))], ["times"]
        ),
        "took": pa.array([1_000_000_001, None], pa.duration("ns")),
        "clock": pa.array([1, 0], pa.time64("ns")),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    (tmp_path / "pandas.py").write_text("raise ImportError")  # `python -m` looks here first
    said = run("predict", "-m", model_path, "in.parquet", "--format", "jsonl").stdout
    rows = [json.loads(line) for line in said.splitlines()]
    assert {name: [row[name] for row in rows] for name in list(columns)[1:]} == {
        "at": ["2020-09-13T12:26:40.123456789+00:00", "1969-12-31T23:59:59.999999999+00:00"],
        "inside": [
            {"times": ["1970-01-01T00:00:00.000001"]},
            {"times": ["1970-01-01T00:00:00.000000001"]},
        ],
        "took": ["0:00:01.000000001", None],
        "clock": ["00:00:00.000000001", "00:00:00"],
    }


def test_chosen_rows_keep_every_type(batches):
    view = pa.string_view()
    table = pa.table(
        {
            "text": pa.array(["one", "two", "the third, too long to be inlined"], view),
            "tags": pa.array([["a"], None, ["b", "c"]], pa.large_list(view)),
            "pairs": pa.array([[("k", 1)], [], [("l", 2)]], pa.map_(pa.string(), pa.int8())),
            "kind": pa.array(["p", "q", "p"]).dictionary_encode(),
            "at": pa.array([1, 2, 3], pa.timestamp("ns")),
        }
    )
    result = pq.read_table(written(batches(table), keep=[2])).drop_columns("prediction")
    assert result == table[2:]
    row = written(batches(table), "tsv", keep=[1]).read().splitlines()[1]
    assert row == b"two\t\t[]\tq\t1970-01-01 00:00:00.000000002\tx"


def test_a_date_beyond_pythons_is_text(batches):
    [batch] = batches(pa.table({"text": ["a"], "on": pa.array([3_000_000], pa.date32())}))
    assert batch.column("on") == ["10183-09-21"]


def test_sparks_schema_is_dropped_and_its_far_dates_are_kept(batches):
    never = datetime(9999, 12, 31)
    notes = {"org.apache.spark.sql.parquet.row.metadata": "{}", "owner": "me"}
    table = pa.table({"text": ["a"], "until": [never]}, metadata=notes)
    result = pq.ParquetFile(written(batches(table, use_deprecated_int96_timestamps=True)))
    assert set(result.metadata.metadata) == {b"ARROW:schema", b"owner"}
    assert result.schema_arrow.metadata == {b"owner": b"me"}
    assert result.read()["until"].to_pylist() == [never]


def test_pandas_reads_its_own_columns_and_ours(batches):
    frame = pd.DataFrame({0: ["a long text", "one more text"]}, index=pd.Index([5, 9], name="row"))
    frame[1] = pd.array([2**60 + 1, None], "Int64")
    stream = written(batches(pa.Table.from_pandas(frame, preserve_index=True)))
    result = pd.read_parquet(stream)
    assert list(result.columns) == ["0", "1", "prediction"]
    assert result["1"][5] == 2**60 + 1
    assert pq.read_schema(stream).pandas_metadata["columns"][-1]["name"] == "prediction"


@pytest.mark.parametrize("kind", [None, pa.string(), pa.string_view()])
def test_batches_are_sized_in_bytes(batches, kind):
    long = "word " * 20_000
    column = pa.DictionaryArray.from_arrays([0] * 5000 + [1] * 600, ["short", long])
    table = pa.table({"text": column.dictionary_decode().cast(kind) if kind else column})
    sizes = [sum(map(len, batch.texts)) for batch in batches(table)]
    assert sum(sizes) == 5 * 5000 + 600 * len(long)
    assert max(sizes) < 2_000_000


def test_hugging_face_class_names_are_passed_on(batches):
    classes = {"_type": "ClassLabel", "names": ["no", "yes"]}
    features = {
        "text": {"_type": "Value", "dtype": "string"},
        "label": classes,
        "many": {"_type": "List", "feature": classes},
        "deep": [{"tag": classes}],
    }
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    [batch] = batches(pa.table({"text": ["a"], "label": [1]}, metadata=notes))
    assert batch.class_names == dict.fromkeys(["label", "many", "deep.tag"], classes["names"])
    [batch] = batches(pa.table({"text": ["a"]}, metadata={"huggingface": "{"}))
    assert batch.class_names == {}


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("odd", ["", "two\nlines", "привет", '["in", "pieces"]', "\n<p>a page</p>"])
def test_strings_read_as_they_do_in_json_lines(batches, tmp_path, kind, odd):
    strings = ["plain", odd] * 5 + [odd]
    lines = tmp_path / "in.jsonl"
    lines.write_text("".join(json.dumps({"text": text}) + "\n" for text in strings))
    table = pa.table({"text": pa.array(strings, kind)})
    ours, expected = (
        batches(table, row_group_size=4),
        Reader(ReadOptions(), print).texts([str(lines)]),
    )
    assert [x for batch in ours for x in batch.texts] == [x for b in expected for x in b.texts]


@pytest.mark.parametrize("cells", [[b"fine", b"bad \xff"], [b"half of \xd0", b"\xbf a letter"]])
def test_strings_that_are_not_utf8_are_refused(batches, cells):
    with pytest.raises(TextnnError, match=r"(?i)utf-?8"):
        list(batches(pa.table({"text": pa.array(cells).view(pa.string())})))
