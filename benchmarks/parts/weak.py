"""Weak labels with a few trusted ones, beside pooling them and cleanlab."""

import random
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

from benchmarks import inputs, zipf
from benchmarks.bench import Bench
from benchmarks.datasets import rows
from benchmarks.processes import CORES, TEXTNN, apart, best, peer, run, side_by_side
from benchmarks.report import Report, times

TRUSTED = 300
_WAYS = {
    "weak": "`--weak`",
    "pooled": "Pooled",
    "cleanlab": "cleanlab",
    "trusted": "Trusted alone",
    "corpus": "With `--corpus`",
    "random": "`--weak`, random labels",
    "reversed": "`--weak`, swapped labels",
}
_PROMISE_DRAWS = 12  # of each set
_WRONG = 0.2  # of the generated weak labels


def measure(bench: Bench, report: Report) -> None:
    if names := bench.data.under("weak")[: 1 if bench.quick else None]:
        _accuracy(bench, names, report)
    _time(bench, report)


def _accuracy(bench: Bench, names: list[str], report: Report) -> None:
    files = {name: [bench.data.file(name, split) for split in ("train", "test")] for name in names}
    jobs = list(product(names, bench.seeds))
    commands = [peer("weakly", "ways", *files[name], TRUSTED, seed) for name, seed in jobs]
    draws = side_by_side([partial(bench.json, command) for command in commands])
    table: list[dict[str, object]] = []
    scores = []
    for name in names:
        own = [draw for (its, _), draw in zip(jobs, draws, strict=True) if its == name]
        found, short = {way: mean(d[way] for d in own) for way in _WAYS}, name.removeprefix("weak/")
        table.append({"Set": short} | {_WAYS[way]: f"{x:.1f}" for way, x in found.items()})
        scores.append(found["weak"])
        lead = found["weak"] - max(found[way] for way in ("pooled", "trusted", "corpus"))
        report.target(f"`--weak` on {short}, lead over textnn's other ways", lead, "at least", -0.5)
        loss = found["trusted"] - min(found["random"], found["reversed"])
        report.target(f"`--weak` on {short}, loss from useless labels", loss, "at most", 1)
    report.target(f"`--weak`, mean accuracy on {len(names)} sets", mean(scores), "at least", 76.5)
    note = (
        f"{TRUSTED} random rows keep the label that people gave, and all have one from a language "
        f"model or from rules. Per cent accuracy, as the mean of {len(bench.seeds)} draw(s). "
        "cleanlab drops the pooled rows that it doubts, going by textnn's out-of-fold "
        "probabilities, and textnn learns the rest. Swapped labels each name the next class."
    )
    seeds = range(1, 2 if bench.quick else _PROMISE_DRAWS + 1)
    commands = [
        peer("weakly", "promises", *files[name], TRUSTED, seed)
        for name, seed in product(names, seeds)
    ]
    draws = side_by_side([partial(bench.json, command) for command in commands])
    note += f" Promises are tested on {len(seeds)} draw(s) of each set."
    for kind, title in ("new", "new texts"), ("learned", "the weak file's texts"):
        made = [(float(p), *got) for d in draws for p, got in d[kind].items() if got[1] < 0.99]
        if kept := sum(precision >= promised for promised, precision, _ in made):
            note += f" `--precision` kept {kept} of {len(made)} promises on {title}."
        share = 100 * kept / max(len(made), 1)
        report.target(f"`--weak`, promises kept on {title}", share, "at least", 90, "%")
    report.table("Weak labels", note, table)


def _time(bench: Bench, report: Report) -> None:
    count = bench.scaled(1e6)
    whole, trusted, weak, model = (
        bench.scratch / f"weakly.{end}" for end in ("all.tsv", "true.tsv", "tsv", "textnn")
    )
    apart(partial(zipf.many_labels, whole, 1, rows=count, labels=150))
    apart(_write_weak, whole, trusted, weak)
    train = [TEXTNN, "train", trusted, "--no-vectors", "-o", model]
    commands = {"Pooled": [*train, weak], "`--weak`": [*train, "--weak", weak]}
    found = best({way: partial(run, command) for way, command in commands.items()}, 2, 60)
    ratio = found["`--weak`"].seconds / found["Pooled"].seconds
    report.target(f"`--weak` on {count:,} rows, time against pooling", ratio, "at most", 3, "x")
    report.table(
        "Weak labels in a large file",
        f"{count:,} generated short texts with 150 labels, {_WRONG:.0%} of them drawn again at "
        f"random, and {TRUSTED} trusted rows. Whole processes on {len(CORES)} cores. `--weak` "
        f"takes {times(ratio)} as long.",
        [
            {"Way": way, "Seconds": f"{used.seconds:.1f}", "Peak, MB": f"{used.megabytes:,.0f}"}
            for way, used in found.items()
        ],
    )


def _write_weak(whole: Path, trusted: Path, weak: Path) -> None:
    draw, table, header = random.Random(0), list(rows(whole)), [("label", "text")]
    noisy = [(draw.choice(table)[0] if draw.random() < _WRONG else x, text) for x, text in table]
    inputs.write_lines(trusted, map("\t".join, header + draw.sample(table, TRUSTED)))
    inputs.write_lines(weak, map("\t".join, header + noisy))
