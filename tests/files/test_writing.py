"""Output files and tables."""

import gzip
import io
import json
import os
from datetime import date, datetime
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textnn.files.outputs import ReaderGone, atomic, check_output
from textnn.files.reading import Reader, ReadOptions
from textnn.files.writing import TABLE_FORMATS, open_table, table_format, write_rows
from textnn.support.errors import TextnnError


def read(*paths):
    return list(Reader(ReadOptions(), print).texts(list(map(str, paths))))


def written(format, *paths, keep=None, **added):
    stream = io.BytesIO()
    with open_table(stream, format) as table:
        for batch in read(*paths):
            table.write(batch, {name: [v] * len(batch.texts) for name, v in added.items()}, keep)
    return stream.getvalue()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    Path(name).write_text(content)
    return name


@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, BrokenPipeError, ReaderGone, TextnnError])
def test_a_failure_leaves_only_the_old_file(name, failure):
    save(name, "old")
    with (
        pytest.raises(failure if failure is KeyboardInterrupt else TextnnError),
        atomic(name) as stream,
    ):
        stream.write(b"new")
        raise failure
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "old")]


def test_links_are_followed_and_permissions_are_normal():
    Path(save("private", "old")).chmod(0o600)
    Path("link").symlink_to("private")
    for name in ("link", "new"):
        with atomic(name) as stream:
            stream.write(b"new")
    assert Path("link").is_symlink() and Path("private").read_text() == "new"
    assert Path("private").stat().st_mode & 0o777 == 0o600
    assert Path("new").stat().st_mode == Path(save("ordinary", "")).stat().st_mode


def test_gzip_output_holds_no_time_or_name():
    with atomic("a.gz") as stream:
        stream.write(b"text")
    packed = Path("a.gz").read_bytes()
    assert gzip.decompress(packed) == b"text"
    assert packed[3:8] == bytes(5)


def test_streams_are_written_in_place(capfd):
    os.mkfifo("pipe")
    end = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("pipe", "-", "/dev/stdout"):
        check_output(name, [])
        with atomic(name) as stream:
            stream.write(b"x")
    assert os.read(end, 9) == b"x" and capfd.readouterr().out == "xx"
    os.close(end)


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs Linux")
@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_full_disk_names_the_path(format):
    with pytest.raises(TextnnError, match="/dev/full: No space"), atomic("/dev/full") as stream:
        write_rows(stream, format, ["text"], [[str(number)] for number in range(5000)])


def test_outputs_are_checked_early():
    Path("folder").mkdir()
    Path("soft").symlink_to(save("in.tsv", "x"))
    Path("hard").hardlink_to("in.tsv")
    for output in ("./in.tsv", "soft", "hard", "folder/out"):
        with pytest.raises(TextnnError, match="the input"):
            check_output(output, ["in.tsv", "folder"])
    for output in ("folder", "missing/out", "in.tsv/out"):
        with pytest.raises(TextnnError, match="cannot write"):
            check_output(output, [])
    check_output("folder/out", ["in.tsv", "missing"])
    assert not list(Path("folder").iterdir())


def test_format_from_the_ending():
    names = ["a.CSV", "a.jsonl.gz", "a.txt", "a.json", "-"]
    assert list(map(table_format, names)) == ["csv", "jsonl", None, "json", None]


@pytest.mark.parametrize("ending", [*TABLE_FORMATS, "csv.xz", "parquet.gz", "xlsx.gz"])
def test_tables_keep_the_input_and_add_ours(ending):
    source = save("in.csv", 'id,text\n007,"a\tb\nc"\n008,skipped\n009,<r>x</r>\n')
    with (
        atomic(f"out.{ending}") as stream,
        open_table(stream, table_format(f"a.{ending}")) as table,
    ):
        table.write(read(source)[0], {"prediction": ["x", "y", "z"]}, keep=[0, 2])
    [batch] = read(f"out.{ending}")
    assert batch.columns == ["id", "text", "prediction"]
    assert list(map(list, zip(*batch.cells.values(), strict=True))) == [
        ["007", "a\tb\nc", "x"],
        ["009", "<r>x</r>", "z"],
    ]


def test_lists_and_missing_values():
    source, added = save("in.txt", "hi\n"), {"p": ["a", "b"], "q": [0.5, 0.25], "r": None}
    assert written("tsv", source, **added) == b"text\tp\tq\tr\nhi\ta|b\t0.5|0.25\t\n"
    assert json.loads(written("json", source, **added)) == [{"text": "hi", **added}]
    assert json.loads(written("json", source, keep=[], **added)) == []


def test_formulas_stay_text():
    cells = ["=1+1", "@x", "-1", "+2.5e3", "-1+x", "'=y", "'tis"]
    source = save("in.txt", "\n".join(cells))
    guarded = ["text", "'=1+1", "'@x", "-1", "+2.5e3", "'-1+x", "''=y", "'tis"]
    assert written("csv", source).decode().split() == guarded
    assert written("tsv", source).decode().split() == ["text", *cells]
    Path("out.xlsx").write_bytes(written("xlsx", source))
    assert b"<f>" not in ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert read("out.xlsx")[0].texts == cells


def test_xlsx_refuses_to_cut_a_text():
    with pytest.raises(TextnnError, match="32,767"):
        written("xlsx", save("in.txt", "x" * 40_000))


def test_json_records_stay_as_written():
    source = save("in.jsonl", '{"text":"a","n":123456789012345678901234}\n{"x":1.10,"text":"b"}\n')
    assert written("jsonl", source, p=1) == Path(source).read_bytes().replace(b"}", b',"p":1}')


def test_parquet_keeps_its_types():
    columns = {
        "text": ["a", "b"],
        "n": pa.array([1, None], pa.int8()),
        "on": [date(2020, 1, 2)] * 2,
    }
    pq.write_table(pa.table(columns), "in.parquet")
    result = pq.read_table(io.BytesIO(written("parquet", "in.parquet", keep=[1], p=0.5)))
    assert result == pa.table(columns | {"p": [0.5, 0.5]})[1:]
    assert written("csv", "in.parquet") == b"text,n,on\r\na,1,2020-01-02\r\nb,,2020-01-02\r\n"


def test_files_with_differing_columns_lose_nothing():
    narrow, wide = save("a.csv", "text\nx\n"), save("b.csv", "id,text\n1,y\n")
    assert written("tsv", wide, narrow, p=2) == b"id\ttext\tp\n1\ty\t2\n\tx\t2\n"
    with pytest.raises(TextnnError, match=r"b\.csv has a column 'id'"):
        written("tsv", narrow, wide)
    result = pq.read_table(io.BytesIO(written("parquet", narrow, wide, p=2)))
    assert result == pa.table({"text": ["x", "y"], "id": [None, "1"], "p": [2, 2]})


def test_a_clash_of_names_is_refused():
    with pytest.raises(TextnnError, match="--prefix"):
        written("jsonl", save("in.csv", "text,prediction\na,b\n"), prediction="x")


def test_plain_text_keeps_the_chosen_lines():
    source = save("in.txt", "one\n__label__a two\n")
    assert written("fasttext", source, keep=[1], p=1) == b"__label__a two\n"


def rewritten(format, *cells):
    """What textnn reads back from a column of these values."""
    with atomic(f"out.{format}") as stream:
        write_rows(stream, format, ["text", "value"], [("a text", cell) for cell in cells])
    return read(f"out.{format}")[0].column("value")


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_big_integers_keep_their_digits(format):
    numbers = [2**63, 2**70 + 1, -(2**70) - 1]
    stream = io.BytesIO()
    write_rows(stream, format, ["text", "value"], [("a text", number) for number in numbers])
    if format == "jsonl":
        assert [json.loads(line)["value"] for line in stream.getvalue().splitlines()] == numbers
    else:
        assert list(map(int, rewritten(format, *numbers))) == numbers


def test_a_workbook_keeps_large_numbers_and_early_dates():
    late = [1e23, 3, date(1900, 3, 1), datetime(2020, 1, 2, 3, 4)]
    early = [date(1850, 5, 6), datetime(1899, 12, 31, 7), date(1900, 1, 1)]
    assert rewritten("xlsx", *late, *early) == [*late, *map(str, early)]
    assert json.loads(written("json", "out.xlsx"))[0]["value"] == 1e23


def test_parquet_bends_no_value_to_its_neighbours_type():
    day, moment = date(2020, 1, 2), datetime(2020, 1, 2, 3)
    assert rewritten("parquet", day, moment) == [datetime(2020, 1, 2), moment]
    assert rewritten("parquet", day, 3) == ["2020-01-02", "3"]
    assert rewritten("parquet", 1.5, True) == ["1.5", "true"]


def test_a_column_that_changes_type_late_becomes_text():
    files = [save(f"{n}.jsonl", json.dumps({"text": "a", "id": n})) for n in (1, 2**63, 3)]
    result = pq.read_table(io.BytesIO(written("parquet", *files)))
    assert result["id"].to_pylist() == ["1", str(2**63), "3"]


@pytest.mark.parametrize("cells", [[], ["a,\n  b", None, '",'], [[], {}], [[1, 2], {"k": [2**70]}]])
def test_json_output_holds_any_name_and_value(cells):
    stream = io.BytesIO()
    write_rows(stream, "json", ['100% "sure"', "n"], [(cell, 1) for cell in cells])
    assert json.loads(stream.getvalue()) == [{'100% "sure"': cell, "n": 1} for cell in cells]


@pytest.mark.skipif(os.geteuid(), reason="only root may give a file away")
def test_a_replaced_file_keeps_its_owner_and_group():
    os.chown(save("shared", "old"), 1234, 5678)
    with atomic("shared") as stream:
        stream.write(b"new")
    assert (Path("shared").stat().st_uid, Path("shared").stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize(
    ("others", "is_guarded"),
    [
        (["x_least_sure"], True),
        (["never_scored"], True),
        (["suggested", "doubt"], True),
        ([], False),
    ],
)
def test_only_a_tsv_to_fill_in_is_guarded_and_both_kinds_read_back(others, is_guarded):
    texts, names = ["=1+1", "'=1+1", "@ann", "-5"], ["@id", "text", *others]
    with atomic("a.tsv") as stream:
        write_rows(stream, "tsv", names, [[7, text, *[1] * len(others)] for text in texts])
    written = [line.split("\t")[1] for line in Path("a.tsv").read_text().splitlines()[1:]]
    assert written == (["'=1+1", "''=1+1", "'@ann", "-5"] if is_guarded else texts)
    [batch] = read("a.tsv")
    assert (batch.columns, batch.texts) == (names, texts)
