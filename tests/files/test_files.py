import bz2
import gzip
import io
import lzma
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import COMMAND

from textnn.files.opening import open_input
from textnn.files.outputs import atomic
from textnn.files.reading import Reader, ReadOptions
from textnn.files.stores import expanded
from textnn.files.writing import TABLE_FORMATS, write_rows
from textnn.support.errors import TextnnError

CODECS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.mark.parametrize("ending", CODECS)
@pytest.mark.parametrize("damage", ["cut", "garbled", "plain"])
def test_a_damaged_input_gets_one_message(tmp_path, ending, damage):
    text = b"".join(b"%d\n" % n**3 for n in range(2000))
    whole = CODECS[ending](text)
    path = tmp_path / f"x{ending}"
    garbled = whole[:40] + bytes(40) + whole[80:]
    path.write_bytes({"cut": whole[:-30], "garbled": garbled, "plain": text}[damage])
    message = f"cannot read {path}: .*cut short, damaged"
    with pytest.raises(TextnnError, match=message) as caught, open_input(path) as (stream, _):
        stream.read()
    assert caught.value.__cause__


def test_a_missing_codec_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "backports", None)
    (tmp_path / "x.zst").touch()
    message = r"x.zst: .*pip install 'smart_open\[zst\]'"
    with pytest.raises(TextnnError, match=message), open_input(tmp_path / "x.zst"):
        pass
    assert "smart_open[zst]" in cli("train", "unread.tsv", "-o", "m.zst", status=1).stderr


def test_patterns_pass_over_job_markers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kept = ["d/_other/a.txt", "d/part-0"]
    markers = ["_SUCCESS", "_metadata", "_committed_17", "_temporary/0/part-1", "Thumbs.db"]
    for name in [*kept, *(f"d/{marker}" for marker in markers)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert expanded(["d/*", "-", "plain"]) == [*kept, "-", "plain"]
    assert expanded(["*/_metadata"]) == ["d/_metadata"]


def test_a_full_temporary_folder_is_named(tmp_path):
    (tmp_path / "corpus.txt").write_text("one two three four\n" * 5000)
    done = subprocess.run(
        [*COMMAND, "embed", "corpus.txt"],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "set TMPDIR" in done.stderr


def test_a_workbook_with_a_drop_down_reads_back(tmp_path):
    labels = ["=1+1", "a, b", *(f"label {n}" for n in range(3000))]
    path = str(tmp_path / "x.xlsx")
    with atomic(path) as stream:
        write_rows(stream, "xlsx", ["text", "label"], [("hello there", "")], {"label": labels})
    with zipfile.ZipFile(path) as book:
        table, listed = (book.read(f"xl/worksheets/sheet{n}.xml").decode() for n in (1, 2))
    assert 'sqref="B2"><formula1>choices!$A$1:$A$3002<' in table
    assert "<t>=1+1</t>" in listed
    assert "<t>a, b</t>" in listed
    assert [b.texts for b in Reader(ReadOptions(), print).texts([path])] == [["hello there"]]


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return str(path)


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_zip_is_read_as_the_table_in_it(tmp_path, format):
    table = io.BytesIO()
    write_rows(table, format, ["id", "text"], [(1, "hello, you"), (2, "good bye")])
    members = {"d/": "", f"d/x.{format}": table.getvalue(), "__MACOSX/d/._x": "", ".DS_Store": ""}
    [batch] = Reader(ReadOptions(), print).texts([zipped(tmp_path / "archive.zip", **members)])
    assert (batch.format, batch.texts) == (format, ["hello, you", "good bye"])


def test_zips_in_commands(cli, model_path):
    def predict(*args, **more):
        return cli("predict", "-m", model_path, *args, **more)

    table = "id,text\n1,my invoice\n"
    one, two = zipped("a.zip", **{"t.csv": table}), zipped("b.zip", **{"t.csv": table, "u.csv": ""})
    Path("c.zip").write_bytes(Path(one).read_bytes()[:-30])
    said = predict(one, two, "c.zip", "-o", "out/", status=1).stderr
    assert "b.zip holds t.csv, u.csv" in said and "c.zip is cut short" in said
    assert Path("out/a.csv").read_text().startswith("id,text,prediction,probability\n1,")
    assert "writes no zip" in predict(one, "-o", "out.csv.zip", status=1).stderr
