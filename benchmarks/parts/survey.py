"""How near `survey` comes to the true shares, what it notices, and what it costs."""

import resource
from functools import partial
from statistics import mean

from benchmarks.bench import Bench
from benchmarks.datasets import rows
from benchmarks.processes import TEXTNN, Command, peer, run, side_by_side
from benchmarks.report import Report, times

WITH_UNSEEN = ("banking77", "clinc150")
TIMED = ("banking77", "sst2")
SEED, MIXES, TEXTS = 7, 30, 250_000


def measure(bench: Bench, report: Report) -> None:
    count = 5 if bench.quick else MIXES
    _shares(bench, report, count)
    _unseen(bench, report, count)
    _cost(bench, report)


def _shares(bench: Bench, report: Report, count: int) -> None:
    def both(name: str) -> dict[str, float]:
        given = bench.data.file(name, "train"), SEED, count
        ours = bench.json(peer("surveyed", "shares", *given))
        return ours | bench.json(peer("quantifiers", *given))

    runs = side_by_side([partial(both, name) for name in bench.sets])
    means = {key: mean(one[key] for one in runs) for key in runs[0]}
    table: list[dict[str, object]] = [
        {"Set": name, "Counting": f"{one['counting']:.1f}"}
        | {key: f"{one[key]:.1f}" for key in ("EMQ", "PACC", "survey")}
        | {"Intervals held": f"{one['held']:.0%}", "False alarms": f"{one['alarms']:.0%}"}
        for name, one in zip([*bench.sets, "**mean**"], [*runs, means], strict=True)
    ]
    note = (
        "A model is trained on 70% of each training file, of which at most 20,000 rows or 10 MB "
        f"are used. From the rest, {count} mixes of 2,000 rows are drawn with replacement, with "
        "every mix of the labels equally likely. The error is half the summed absolute "
        "differences from the true shares, in points. Counting is of textnn's predictions. EMQ "
        "and PACC are QuaPy's, over the SVM, whose scores get a softmax with a temperature fitted "
        "on five folds. A false alarm is a warning of unfamiliar texts."
    )
    report.table("Shares without labels", note, table)
    what, worst = "Error of the shares", max(one["survey"] / one["counting"] for one in runs)
    report.target(
        f"{what} over counting's", means["survey"] / means["counting"], "at most", 0.333, "x"
    )
    report.target(f"{what} over counting's, on the worst set", worst, "at most", 1, "x")
    best = min(means["EMQ"], means["PACC"])
    report.target(f"{what} over QuaPy's better method's", means["survey"] / best, "at most", 1, "x")
    report.target("Intervals of the shares that hold", 100 * means["held"], "at least", 90, "%")
    report.target("False alarms of unfamiliar texts", 100 * means["alarms"], "at most", 10, "%")
    added = 100 * max(one["added"] for one in runs)
    report.target("What `survey` adds to a model's file", added, "at most", 5, "%")


def _unseen(bench: Bench, report: Report, count: int) -> None:
    table: list[dict[str, object]] = []
    for name in bench.data.among(*WITH_UNSEEN):
        file = bench.data.file(name, "train")
        commands = [peer("surveyed", "unseen", file, SEED + seed, count) for seed in bench.seeds]
        found = [x for own in side_by_side([partial(bench.json, c) for c in commands]) for x in own]
        read, noticed = [100 * share for share, *_ in found], mean(x[1] > 0 for x in found)
        table.append({"Set": name, "Mixes": len(found), "Noticed": f"{noticed:.0%}"})
        table[-1] |= {
            "Read as": f"{mean(read):.1f}%",
            "Range": f"{min(read):.1f} to {max(read):.1f}%",
        }
        table[-1]["Within 7 points"] = f"{mean(abs(share - 20) <= 7 for share in read):.0%}"
        what = f"A fifth of unseen texts on {name}"
        report.target(f"{what}: noticed", 100 * noticed, "at least", 100, "%")
        furthest = max(abs(share - 20) for share in read)
        report.target(f"{what}: the furthest reading", furthest, "at most", 7, " points")
    note = (
        "A random fifth of the classes is kept out of training, another for each of "
        f"{len(bench.seeds)} models. Those classes then make up 400 rows of each mix of 2,000."
    )
    report.table("Unfamiliar texts", note, table)


def _cost(bench: Bench, report: Report) -> None:
    table: list[dict[str, object]] = []
    ratios, count = [], bench.scaled(TEXTS)
    for name in bench.data.among(*TIMED):
        model, file = bench.textnn(name).path, bench.scratch / "to-survey.tsv"
        texts = [text for _, text in rows(bench.data.file(name, "test"))]
        for size in count, 4 * count:
            with file.open("w", encoding="utf-8") as stream:
                stream.write("month\ttext\n")
                stream.writelines(
                    f"{1 + at % 12}\t{texts[at % len(texts)]}\n" for at in range(size)
                )
            predict, _ = _usage([TEXTNN, "predict", file, "-m", model], bench.rounds)
            table.append({"Set": name, "Texts": f"{size:,}"})
            for title, flags in ("`survey`", []), ("with `--by`", ["--by", "month"]):
                seconds, memory = _usage(
                    [TEXTNN, "survey", file, "-m", model, *flags], bench.rounds
                )
                ratios.append(predict / seconds)
                table[-1][title] = f"{times(ratios[-1])}, {memory:.0f} MB"
    note = (
        "Speed beside `predict` on the same table, in processor time (user and system), with the "
        "peak memory. The column for `--by` has 12 values."
    )
    report.table("The cost of a survey", note, table)
    if ratios:
        report.target("`survey`'s speed over `predict`'s", min(ratios), "at least", 0.5, "x")


def _usage(command: Command, rounds: int) -> tuple[float, float]:
    """Return the least processor time of some runs, and that run's peak memory."""

    def once() -> tuple[float, float]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        megabytes = run(command).megabytes
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes

    return min(once() for _ in range(rounds))
