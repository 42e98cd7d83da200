"""What an NVIDIA GPU gains. Without one, this part measures nothing."""

from functools import partial

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.datasets import rows
from benchmarks.parts.encoder import E5, PEERS
from benchmarks.parts.fine_tuning import trained
from benchmarks.processes import TEXTNN, best, peer, run
from benchmarks.report import Report, times
from textnn.devices.nvidia import has_card

SPEED_GOALS = {"banking77": 8, "imdb": 2.5}


def measure(bench: Bench, report: Report) -> None:
    if not has_card():
        return
    table = [_training(bench, name, report) for name in bench.data.among("banking77")]
    if PEERS.exists():
        table += [_predicting(bench, name, report) for name in bench.data.among(*SPEED_GOALS)]
    note = (
        "The model is loaded before prediction is timed. There the other is sentence-transformers "
        "in float16 on the same card, with batches of 256; both run e5-small-v2 on every text."
    )
    if bench.data.among("imdb") and not bench.quick:
        found = trained(bench, "imdb", "--fine-tune", "--device", "gpu")
        note += f" `--fine-tune` on imdb scored {found.score:.1f} in {found.seconds:.0f} s."
        report.target("Accuracy on imdb with `--fine-tune`", found.score, "at least", 95)
        report.target("`--fine-tune` on imdb with a GPU", found.seconds, "under", 120, " s")
    report.table("On a GPU", note, table)


def _training(bench: Bench, name: str, report: Report) -> dict[str, object]:
    train = [TEXTNN, "train", bench.data.file(name, "train"), "--no-vectors"]
    jobs = {
        device: partial(run, [*train, "--device", device, "-o", bench.scratch / "either.textnn"])
        for device in ("gpu", "cpu")
    }
    gpu, cpu = (usage.seconds for usage in best(jobs, bench.rounds, short=60).values())
    report.target(
        f"`train` on {name}, time on a GPU over the CPU's", gpu / cpu, "at most", 1.15, "x"
    )
    return _row(f"`train` on {name}, against the CPU", gpu, cpu)


def _predicting(bench: Bench, name: str, report: Report) -> dict[str, object]:
    ours, theirs, texts = (bench.scratch / f"gpu-{n}" for n in range(3))
    train, script = (
        bench.data.file(name, "train"),
        [PEERS, "-m", "benchmarks.peers.sentence_encoder"],
    )
    inputs.write_lines(texts, [text for _, text in rows(bench.data.file(name, "test"))])
    run([TEXTNN, "train", train, "--no-vectors", "--encoder", E5, "--device", "gpu", "-o", ours])
    run([*script, "download", E5])
    run([*script, "train", E5, train, theirs, "cuda"])
    own = bench.json(peer("loaded", texts, ours, "always", "gpu"))["seconds"]
    other = bench.json([*script, "predict", theirs, texts, 2, "cuda"])["seconds"]
    what = f"`predict --device gpu` on {name}, speed against sentence-transformers"
    report.target(what, other / own, "at least", SPEED_GOALS[name], "x")
    return _row(f"predicting {name}'s test texts", own, other)


def _row(job: str, own: float, other: float) -> dict[str, object]:
    seconds = {"textnn on the GPU, s": f"{own:.2f}", "The other, s": f"{other:.2f}"}
    return {"Job": job, **seconds, "Speed": times(other / own)}
