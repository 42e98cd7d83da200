"""A few labels a class: what label names, a corpus and an encoder add, and SetFit beside them."""

import json
import random
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.datasets import rows
from benchmarks.parts.encoder import MINILM, PEERS
from benchmarks.processes import ROOT, TEXTNN, peer, run, side_by_side
from benchmarks.report import Report

Job = dict[str, Any]

SPLITS = (("banking77", "few5"), ("banking77", "few10"), ("clinc150", "few5"))
BOTH, NEVER = {"encoder": MINILM}, {"encoder": MINILM, "use_encoder": "never"}
# Whether there is a corpus, the options, and a goal for each split.
WAYS: dict[str, tuple[bool, dict[str, str], tuple[float, ...]]] = {
    "no options": (False, {}, (70, 79, 76)),
    "`--corpus`": (True, {}, (77.5, 84.5, 82.5)),
    "`--encoder`": (False, BOTH, (82, 87, 88.5)),
    "both, `--use-encoder never`": (True, NEVER, (85.5, 88.3, 90)),
    "both": (True, BOTH, (86.5, 89.5, 92)),
}
SETFIT_ITERATIONS = 20


def measure(bench: Bench, report: Report) -> None:
    if not all(bench.data.has(*split) for split in SPLITS):
        return
    _accuracy(bench, report)
    if not bench.quick:
        _awkward_corpora(bench, report)
        if PEERS.exists():
            _against_setfit(bench, report)


def _rest(bench: Bench, name: str, split: str) -> list[tuple[str, str]]:
    """The training rows that are not in the split."""
    labelled = {text for _, text in rows(bench.data.file(name, split))}
    rest = [row for row in rows(bench.data.file(name, "train")) if row[1] not in labelled]
    random.Random(0).shuffle(rest)
    return rest[: 1000 if bench.quick else None]


def _corpus(bench: Bench, title: str, chosen: list[tuple[str, str]]) -> Path:
    path = bench.scratch / f"corpus-{title}.txt"
    inputs.write_lines(path, [text for _, text in chosen])
    return path


def _scores(bench: Bench, batches: list[list[Job]]) -> list[list[dict[str, float]]]:
    def batch(jobs: list[Job]) -> Any:
        folder = ROOT / "build/encodings"
        return bench.json(peer("few_labels", MINILM, folder, json.dumps(jobs, default=str)))

    return side_by_side([partial(batch, jobs) for jobs in batches])


def _accuracy(bench: Bench, report: Report) -> None:
    splits = SPLITS[:1] if bench.quick else SPLITS
    ways = dict(list(WAYS.items())[: 2 if bench.quick else None])
    batches = []
    for name, split in splits:
        files = {"labels": bench.data.file(name, split), "test": bench.data.file(name, "test")}
        corpus = _corpus(bench, f"{name}-{split}", _rest(bench, name, split))
        batches += [
            [
                files | {"corpus": corpus if used else None, "options": options | {"seed": seed}}
                for used, options, _ in ways.values()
            ]
            for seed in bench.seeds
        ]
    found, seeds = _scores(bench, batches[::-1])[::-1], len(bench.seeds)  # the longest go first
    table: list[dict[str, object]] = []
    runs = []
    for row, (title, (used, _, goals)) in enumerate(ways.items()):
        table.append({"Options": title})
        for column, (name, split) in enumerate(splits):
            own = [batch[row] for batch in found[column * seeds : (column + 1) * seeds]]
            accuracy, printed = (mean(one[key] for one in own) for key in ("accuracy", "printed"))
            table[-1][f"{name} {split}"] = f"{accuracy:.1f} ({printed:.1f})"
            report.target(f"{name} {split}, {title}", accuracy, "at least", goals[column])
            runs += own if used else []
    report.table(
        "A few labels a class",
        "The few-shot splits of Zhang et al. 2021, with 5 or 10 rows a class. Test accuracy, and "
        f"in brackets the score that `train` printed, as the mean of {seeds} seed(s). The encoder "
        "is MiniLM, and the corpus is the rest of the training texts. The results published for "
        "these splits use no corpus, so they compare only with the rows that have none. "
        "textnn also learns from the labels' names, in every row of this table.",
        table,
    )
    excess = max(one["printed"] - one["accuracy"] for one in runs)
    report.target("With a corpus, most that the printed score is too high", excess, "at most", 3)
    error = max(one["calibration"] for one in runs)
    report.target("With a corpus, largest calibration error", error, "at most", 0.06)


def _awkward_corpora(bench: Bench, report: Report) -> None:
    file, rest = partial(bench.data.file, "banking77"), _rest(bench, "banking77", "few5")
    other = _rest(bench, "clinc150", "few5")[:4000]
    big = sorted({label for label, _ in rest})[::10]
    lopsided = [row for at, row in enumerate(rest) if row[0] in big or at % 25 == 0]
    plenty = bench.scratch / "plenty.tsv"
    inputs.write_lines(plenty, map("\t".join, [("label", "text"), *rest[4000:]]))
    cases = {
        "none": (file("few5"), []),
        "4,000 texts": (file("few5"), rest[:4000]),
        "those, and as many off topic": (file("few5"), rest[:4000] + other),
        "only those off topic": (file("few5"), other),
        "lopsided": (file("few5"), lopsided),
        "none, with plenty of labels": (plenty, []),
        "4,000 texts, with plenty of labels": (plenty, rest[:4000]),
    }
    common = {"test": file("test"), "off_topic": bench.data.file("clinc150", "oos_test")}
    jobs = [
        common | {"labels": labels, "corpus": chosen and _corpus(bench, str(number), chosen)}
        for number, (labels, chosen) in enumerate(cases.values())
    ]
    modes = {"no encoder": {}, "MiniLM": BOTH}
    batches = [[job | {"options": mode | {"seed": 1}} for job in jobs] for mode in modes.values()]
    table: list[dict[str, object]] = [{"Corpus": title} for title in cases]
    for mode, found in zip(modes, _scores(bench, batches), strict=True):
        for row, job, one in zip(table, jobs, found, strict=True):
            aside = " (set aside)" if job["corpus"] and not one["used"] else ""
            row[f"Accuracy, {mode}"] = f"{one['accuracy']:.1f}{aside}"
            row[f"AUROC, {mode}"] = f"{one['auroc']:.3f}"
        none, clean, half, off, uneven, many, more = found
        pairs = (none, off), (none, uneven), (many, more)
        loss = max(before["accuracy"] - after["accuracy"] for before, after in pairs)
        report.target(f"Most that an awkward corpus costs, {mode}", loss, "at most", 0.5)
        what = f"AUROC lost to a corpus that is half off topic, {mode}"
        report.target(what, clean["auroc"] - half["auroc"], "at most", 0.02)
    report.table(
        "Awkward corpora",
        f"banking77 with five rows a class, or plenty ({len(rest) - 4000:,}), on one seed. Texts "
        "off topic are clinc150's. The lopsided corpus has every tenth class whole, and 4% of the "
        "others. AUROC is of the top probability, for test texts against clinc150's out-of-scope "
        "queries.",
        table,
    )


def _against_setfit(bench: Bench, report: Report) -> None:
    labels, test = bench.data.file("banking77", "few5"), bench.data.file("banking77", "test")
    corpus = _corpus(bench, "timed", _rest(bench, "banking77", "few5"))
    ours, theirs = bench.scratch / "few.textnn", bench.scratch / "setfit"
    script = [PEERS, "-m", "benchmarks.peers.set_fit"]
    run([PEERS, "-m", "benchmarks.peers.sentence_encoder", "download", MINILM])
    other = run([*script, "train", MINILM, labels, theirs, SETFIT_ITERATIONS])
    both = ["--corpus", corpus, "--encoder", MINILM, "--no-vectors", "--seed", 1]
    own = run([TEXTNN, "train", labels, *both, "-o", ours])
    scored = bench.json([TEXTNN, "evaluate", test, "-m", ours, "--json"])["accuracy"]
    found = {
        "textnn, with the corpus": (scored, own),
        "SetFit, which uses none": (bench.json([*script, "score", theirs, test]), other),
    }
    report.table(
        "Against SetFit",
        f"banking77 with five rows a class, and MiniLM. SetFit makes {SETFIT_ITERATIONS} "
        "iterations of pairs. textnn also reads the labels' names, and SetFit does not. Whole "
        "processes on all cores, one run each.",
        [
            {
                "Tool": tool,
                "Accuracy": f"{100 * accuracy:.1f}",
                "Training": f"{usage.seconds:.0f} s",
            }
            | {"Peak memory": f"{usage.megabytes:,.0f} MB"}
            for tool, (accuracy, usage) in found.items()
        ],
    )
    what = "`train` with a corpus and MiniLM, speed against SetFit"
    report.target(what, other.seconds / own.seconds, "at least", 15, "x")
