"""Growth of time and memory on large generated inputs, and prediction on a Dask cluster."""

from pathlib import Path

from benchmarks import zipf
from benchmarks.bench import Bench
from benchmarks.cluster import local_cluster
from benchmarks.parts.large import SHORT
from benchmarks.processes import CORES, TEXTNN, Command, Usage, apart, run
from benchmarks.report import Report, times

SHARDS = 8


def measure(bench: Bench, report: Report) -> None:
    model, vectors = bench.scratch / "large.textnn", bench.scratch / "large.bin"
    table: list[dict[str, object]] = []

    def timed(job: str, command: Command, ending: str, rows: int) -> Usage:
        path = bench.scratch / f"generated{ending}"
        written = apart(zipf.generate, path, len(table), SHORT, rows)
        usage = run([TEXTNN, *command, path])
        path.unlink()
        table.append(
            {"Job": job, "Input, MB": f"{written / 1e6:,.0f}", "Seconds": f"{usage.seconds:.1f}"}
            | {"Peak, MB": f"{usage.megabytes:,.0f}"}
        )
        return usage

    many = bench.scaled(5e6)
    job = f"`train`, {many:,} short rows"
    usage = timed(job, ["train", "--no-vectors", "-o", model], ".tsv", many)
    report.target(f"{job}, peak memory", usage.megabytes, "under", 3000, " MB")
    for command, rows in (
        (["embed", "-o", vectors], bench.scaled(150_000)),
        (["predict", "-m", model], bench.scaled(500_000)),
    ):
        small, large = (
            timed(f"`{command[0]}`, {count:,} short rows", command, ".txt", count)
            for count in (rows, 10 * rows)
        )
        what = f"`{command[0]}`, growth in time at ten times the input"
        report.target(what, large.seconds / small.seconds, "at most", 12, "x")
    note = "Generated words follow Zipf's law with no last rank, so the vocabulary keeps growing."
    report.table("Large inputs", note, table)
    if len(CORES) > 1:
        _cluster(bench, model, report)


def _cluster(bench: Bench, model: Path, report: Report) -> None:
    shards, rows = bench.scratch / "shards", bench.scaled(600_000)
    shards.mkdir()
    size = sum(
        apart(zipf.generate, shards / f"{n}.jsonl.gz", 100 + n, SHORT, rows) for n in range(SHARDS)
    )
    seconds = {}
    for workers in 1, 2:
        folder = bench.scratch / f"cluster-{workers}"
        with local_cluster(workers, folder) as address:
            options = ["-m", model, "-o", f"{folder}/out/", "--cluster", address]
            seconds[workers] = run([TEXTNN, "predict", shards / "*.jsonl.gz", *options]).seconds
    report.table(
        "On a Dask cluster",
        f"{SHARDS} shards of gzipped JSON Lines, {size / 1e6:,.0f} MB unpacked, on fresh workers "
        "with one thread and one core each. A terabyte, unpacked, is estimated from this rate.",
        [
            {"Workers": workers, "Seconds": f"{taken:.1f}", "Speed": times(seconds[1] / taken)}
            | {"Rows a second": f"{SHARDS * rows / taken:,.0f}"}
            | {"Hours a terabyte": f"{1e12 / size * taken / 3600:.1f}"}
            for workers, taken in seconds.items()
        ],
    )
    report.target("Two workers, speed against one", seconds[1] / seconds[2], "at least", 1.7, "x")
