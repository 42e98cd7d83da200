import gzip
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import COMMAND

from textnn.files.urls import s3_client

BILL, PARCEL = "I was charged twice on my invoice", "my parcel has not been delivered yet"
ONLY = ("--only", "billing", "--threshold", "0.5")


def jsonl(*texts):
    return "".join(json.dumps({"id": at, "text": text}) + "\n" for at, text in enumerate(texts))


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(content.encode()))


def records(data):
    return [json.loads(line) for line in gzip.decompress(data).splitlines()]


def listing(folder="out"):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def manifest():
    return {s["output"]: s for s in json.loads(Path("out/.manifest.json").read_text())["shards"]}


@pytest.fixture
def predict(cli, model_path):
    def predict(*args, **more):
        return cli("predict", *(() if "-m" in args else ("-m", model_path)), *args, **more)

    return predict


def test_outputs_mirror_the_inputs(predict):
    put("in/a/part.jsonl.gz", jsonl(BILL, PARCEL))
    put("in/b/part.json.gz", jsonl(PARCEL))
    put("in/part.csv", f"id,text\n007,{BILL}\n")
    put("in/part.txt", f"{BILL}\n\n{PARCEL}\n")
    put("in/.hidden.txt", BILL)
    predict("in", "-o", "out/")
    assert listing() == [".manifest.json", *listing("in")[1:]]
    rows = records(Path("out/a/part.jsonl.gz").read_bytes())
    assert [(row["id"], row["prediction"]) for row in rows] == [(0, "billing"), (1, "delivery")]
    assert records(Path("out/b/part.json.gz").read_bytes())[0]["text"] == PARCEL
    assert Path("out/part.csv").read_text().startswith("id,text,prediction,probability\n007,")
    assert Path("out/part.txt").read_text() == predict("in/part.txt").stdout
    assert manifest()["a/part.jsonl.gz"]["counts"]["records"] == 2


def test_format_changes_the_ending(predict):
    put("in/a.jsonl.gz", jsonl(BILL))
    put("in/b.txt", BILL)
    predict("in/*", "-o", "out/", "--format", "tsv")
    predict("in/*", "-o", "out", "--format", "parquet")
    assert listing()[1:] == ["a.parquet", "a.tsv.gz", "b.parquet", "b.tsv"]
    assert pq.read_table("out/a.parquet")["prediction"].to_pylist() == ["billing"]


@pytest.mark.parametrize(
    ("first", "second", "outputs"),
    [
        (["in/**/*.txt"], ["in/**/*.txt"], ["a/x.txt", "b/x.txt"]),
        (["in/a/x.txt"], ["in/a/x.txt", "in/b/x.txt"], ["b/x.txt", "x.txt"]),
    ],
)
def test_new_shards_move_no_output(predict, first, second, outputs):
    put("in/a/x.txt", BILL)
    predict(*first, "-o", "out/")
    put("in/b/x.txt", PARCEL)
    assert "1 done, 1 skipped" in predict(*second, "-o", "out/").stderr
    assert listing()[1:] == outputs


def test_patterns_with_one_output(predict):
    put("in/a.txt", BILL)
    put("in/deep/b.txt", PARCEL)
    assert predict("in/**/*.txt").stdout.split()[::2] == ["billing", "delivery"]
    assert "would overwrite" in predict("in/*.txt", "-o", "in/a.txt", status=1).stderr
    put("in/[a].txt", PARCEL)
    assert predict("in/[a].txt").stdout.split()[::2] == ["delivery"]
    predict("in/[a].txt", "-o", "out/")
    assert listing()[1:] == ["[a].txt"]
    assert "no file matches" in predict("in/*.csv", status=1).stderr


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["in/*", "-o", "out/", "--format", "csv"], 1, "would both be written"),
        (["in/*", "-o", "in/"], 1, "would overwrite the input"),
        (["in/*", "-o", "link/"], 1, "would overwrite the input"),
        (["in/*.csv", "-o", "out/"], 1, "no file matches"),
        (["in/b.txt", "-o", "out/"], 1, "no such file"),
        (["in/*", *ONLY], 1, "differ in format"),
        (["-o", "out/"], 2, "needs input files"),
        (["in/*", "--cluster", "local"], 2, "-o FOLDER/"),
        (["in/*", "--only", "billing"], 2, "needs --threshold"),
    ],
)
def test_refusals_write_nothing(predict, args, status, message):
    put("in/a.txt", BILL)
    put("in/a.jsonl", jsonl(BILL))
    Path("link").symlink_to("in")
    assert message in predict(*args, status=status).stderr
    assert listing(".") == ["in/a.jsonl", "in/a.txt"]


def test_another_inputs_output_is_not_replaced(predict):
    put("may/a.txt", BILL)
    put("june/a.txt", PARCEL)
    predict("may", "-o", "out/")
    assert "would both be written" in predict("june", "-o", "out/", status=1).stderr


@pytest.mark.parametrize("options", [("-o", "in/out/"), ("-o", "in/", "--format", "tsv")])
def test_outputs_are_not_taken_for_inputs(predict, options):
    put("in/a.txt", BILL)
    predict("in/**", *options)
    assert "1 shard: 0 done, 1 skipped" in predict("in/**", *options).stderr


def test_a_rerun_does_only_what_changed(predict, model_path, multilabel_path):
    def redone(*options):
        return int(predict("in", "-o", "out/", *options).stderr.split(" done")[0].split()[-1])

    put("in/a.txt", BILL)
    put("in/b.txt", PARCEL)
    assert (redone(), redone(), redone("--threads", "1")) == (2, 0, 0)
    assert redone("-m", shutil.copy(model_path, "same.textnn")) == 0
    os.utime("in/a.txt", (1, 1))
    assert redone() == 1
    put("out/a.txt", "edited")
    assert redone() == 1
    Path("out/b.txt").unlink()
    assert redone() == 1
    assert (redone("--threshold", "0"), redone("--threshold", "0"), redone()) == (2, 0, 2)
    assert redone("-m", multilabel_path) == 2


def test_a_bad_shard_fails_alone_and_its_old_output_is_set_aside(predict):
    for name in "abc":
        put(f"in/{name}.jsonl", jsonl(BILL))
    predict("in", "-o", "out/")
    old = Path("out/a.jsonl").read_text()
    put("in/a.jsonl", jsonl(BILL) + "{broken\n")
    put("in/b.jsonl", jsonl(BILL, PARCEL))
    assert "a.jsonl, line 2" in predict("in", "-o", "out/", "-q", status=1).stderr
    assert listing() == [".a.jsonl.1.stale", ".manifest.json", "b.jsonl", "c.jsonl"]
    assert Path("out/.a.jsonl.1.stale").read_text() == old
    states = [(shard["status"], shard["counts"].get("records")) for shard in manifest().values()]
    assert states == [("failed", None), ("done", 2), ("done", 1)]


def test_a_mistyped_rerun_leaves_the_outputs_and_they_still_count(predict):
    put("in/a.jsonl", jsonl(BILL))
    predict("in", "-o", "out/")
    old = Path("out/a.jsonl").read_text()
    for _ in range(2):
        said = predict("in", "-o", "out/", "--text-column", "txet", status=1).stderr
        assert "stays as it was" in said
        assert Path("out/a.jsonl").read_text() == old
    assert "1 skipped" in predict("in", "-o", "out/").stderr
    assert manifest()["a.jsonl"]["status"] == "done"


def test_another_models_files_are_set_aside_and_never_replaced(predict, multilabel_path):
    put("in/a.jsonl", "{broken\n" + jsonl(BILL))
    job = "in", "-o", "out/"
    for _ in range(2):
        predict(*job, "--rejects", "bad")
        predict(*job, status=1)  # the same model: nothing moves yet
        assert "is now" in predict(*job, "-m", multilabel_path, status=1).stderr
    assert listing() == [".a.jsonl.1.stale", ".a.jsonl.2.stale", ".manifest.json"]
    assert listing("bad") == [f".a.jsonl.rejects.jsonl.{number}.stale" for number in (1, 2)]


def test_a_failed_shard_leaves_files_that_it_did_not_write(predict):
    put("in/a.jsonl", jsonl(BILL))
    for name in ("out/a.jsonl", "bad/a.jsonl.rejects.jsonl"):
        put(name, "mine")
    predict("in", "-o", "out/", "--rejects", "bad", "--text-column", "txet", status=1)
    assert (
        Path("out/a.jsonl").read_text() == Path("bad/a.jsonl.rejects.jsonl").read_text() == "mine"
    )


def test_each_shard_has_its_own_rejects(predict):
    put("in/a/x.jsonl", "{one\n" + jsonl(BILL))
    put("in/b/x.jsonl", "{two\n" + jsonl(BILL))
    put("in/clean.jsonl", jsonl(BILL))
    predict("in", "-o", "out/", "--rejects", "bad")
    kept = {name: json.loads(Path("bad", name).read_text())["record"] for name in listing("bad")}
    assert kept == {"a/x.jsonl.rejects.jsonl": "{one", "b/x.jsonl.rejects.jsonl": "{two"}


def test_only_keeps_the_records_that_reach_the_threshold(predict):
    lines = f"{PARCEL}\n{BILL}\n\n"
    assert predict(*ONLY, input=lines).stdout == f"{BILL}\n"
    kept = predict(*ONLY, "--input-format", "jsonl", input=jsonl(PARCEL, BILL)).stdout
    assert json.loads(kept)["id"] == 1
    anything = predict("--only", "billing", "--threshold", "0", input=lines).stdout
    assert anything == f"{PARCEL}\n{BILL}\n"
    put("in/a.txt", lines)
    predict("in", *ONLY, "-o", "out/")
    assert Path("out/a.txt").read_text() == f"{BILL}\n"


def test_outputs_without_rows_are_valid(predict):
    put("in/empty.jsonl.gz", "")
    put("in/empty.txt", "\n")
    put("in/none.json", json.dumps([{"text": PARCEL}]))
    put("in/none.csv", f"id,text\n1,{PARCEL}\n")
    put("in/header.csv", "id,text\n")
    for name, texts in {"empty": [], "none": [PARCEL], "some": [BILL]}.items():
        pq.write_table(pa.table({"text": pa.array(texts, pa.string())}), f"in/{name}.parquet")
    predict("in", *ONLY, "-o", "out/")
    assert records(Path("out/empty.jsonl.gz").read_bytes()) == []
    assert Path("out/empty.txt").read_text() == ""
    assert json.loads(Path("out/none.json").read_text()) == []
    for name in ("none", "header"):
        assert Path(f"out/{name}.csv").read_text() == "id,text,prediction,probability\n"
    for name in ("none", "empty"):
        assert pq.read_schema(f"out/{name}.parquet") == pq.read_schema("out/some.parquet")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_job_resumes(predict, model_path, how):
    put("in/a.txt", BILL)
    put("in/b.txt", f"{PARCEL}\n" * 300_000)
    command = [*COMMAND, "predict", "-m", model_path, "in", "-o", "out/", "--threads", "1"]
    with subprocess.Popen(command) as job:
        while not any(Path("out").glob(".b.txt.*.tmp")):
            assert job.poll() is None
            time.sleep(0.002)
        job.send_signal(how)
    assert not Path("out/b.txt").exists()
    assert manifest()["b.txt"]["status"] == "pending"
    put("in/b.txt", PARCEL)
    assert "1 done, 1 skipped" in predict("in", "-o", "out/").stderr
    assert listing() == [".manifest.json", "a.txt", "b.txt"]


def test_a_signal_within_a_kernel_stops_the_job_and_fails_no_shard(predict, monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    put("in/a.txt", BILL)
    monkeypatch.setattr("textnn.prediction.jobs.predict_shard", interrupted)
    predict("in", "-o", "out/", status=130)
    assert manifest()["a.txt"]["status"] == "pending"


@pytest.fixture
def s3(monkeypatch):
    """A client of an S3 server on loopback, which is all that boto3 may contact."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    s3_client.cache_clear()
    yield s3_client()
    s3_client.cache_clear()
    server.stop()


def test_s3(predict, s3):
    def upload(key, content):
        s3.put_object(Bucket="texts", Key=key, Body=gzip.compress(content.encode()))

    def outputs():
        found = s3.list_objects_v2(Bucket="texts", Prefix="out/")["Contents"]
        return [item["Key"].removeprefix("out/") for item in found]

    s3.create_bucket(Bucket="texts")
    upload("in/a/x.jsonl.gz", jsonl(BILL, PARCEL))
    upload("in/empty.jsonl.gz", "")
    upload("in/x.jsonl.gz", jsonl(PARCEL))
    upload("in/z.txt.gz", BILL)
    upload("in/_SUCCESS", "")
    upload("in/_temporary/0/x.jsonl.gz", jsonl(BILL))
    job = "s3://texts/in/**/*.jsonl.gz", "-o", "s3://texts/out/"
    predict(*job)
    assert outputs() == [".manifest.json", "a/x.jsonl.gz", "empty.jsonl.gz", "x.jsonl.gz"]
    written = s3.get_object(Bucket="texts", Key="out/a/x.jsonl.gz")["Body"].read()
    assert [row["prediction"] for row in records(written)] == ["billing", "delivery"]
    predict("s3://texts/in/", "-o", "out/")
    assert Path("out/a/x.jsonl.gz").read_bytes() == written
    assert predict("s3://texts/in/*.gz").stdout.split()[::2] == ["delivery", "billing"]

    upload("in/x.jsonl.gz", jsonl(*[PARCEL] * 20_000) + "{broken\n")
    assert "0 done, 2 skipped, 1 failed" in predict(*job, status=1).stderr
    assert outputs() == [".manifest.json", ".x.jsonl.gz.1.stale", "a/x.jsonl.gz", "empty.jsonl.gz"]
    assert "no file matches" in predict("s3://texts/in/*.csv", status=1).stderr
    assert "NoSuchBucket" in predict("s3://absent/*.csv", "-o", "out/", status=1).stderr


def test_a_url_that_cannot_be_written_is_refused_before_the_work(cli, s3):
    def refusal(output):
        return cli("train", "unread.tsv", "-o", output, status=1).stderr

    s3.create_bucket(Bucket="models")
    assert "NoSuchBucket" in refusal("s3://absent/m.textnn")
    assert "it is a folder" in refusal("s3://models/m/")
    assert "cannot write s4://models/m" in refusal("s4://models/m")
    assert "unread.tsv" in refusal("s3://models/m.textnn")
    assert "Uploads" not in s3.list_multipart_uploads(Bucket="models")
    assert "Contents" not in s3.list_objects_v2(Bucket="models")
