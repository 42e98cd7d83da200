"""`embed` against other word2vec trainers, and what its vectors add to accuracy."""

import math
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.datasets import megabytes
from benchmarks.peers import fast_text
from benchmarks.processes import CORES, TEXTNN, CommandFailed, apart, peer, run, side_by_side
from benchmarks.report import Report, times

GOALS = {"imdb": 90.9, "sst2": 83.5, "mr500": 72.0}


def measure(bench: Bench, report: Report) -> None:
    if not (sources := bench.data.corpus()):
        return
    raw, tokens = bench.scratch / "corpus.txt", bench.scratch / "corpus.tokens"
    apart(inputs.join_corpus, sources, raw, tokens, 4e6 if bench.quick else math.inf)
    ours, gensim, cbow = bench.vectors, bench.scratch / "gensim.bin", bench.scratch / "cbow.vec"
    settings = {"maxn": 0, "thread": len(CORES)}
    words = fast_text.training("cbow", tokens, cbow.with_suffix(".bin"), settings)
    trainers = {
        "textnn embed": (ours, run([TEXTNN, "embed", raw, "-o", ours])),
        "stock gensim": (gensim, run(peer("stock_gensim", raw, gensim))),
        "fastText cbow": (cbow, run([*fast_text.ZEROED, *words])),
    }
    reviews = bench.data.among(*(["mr500"] if bench.quick else ["imdb", "sst2", "mr", "mr500"]))
    reviews = reviews or bench.sets[:1]
    names = list(dict.fromkeys(reviews + ([] if bench.quick else bench.sets)))
    # Only these models' accuracy counts, so the sets train side by side.
    fits = side_by_side(
        [
            partial(_train, bench, name, ours, [gensim, cbow] if name in reviews else [])
            for name in names
        ]
    )
    rows: list[dict[str, object]] = []
    speed, downstream = {}, {}
    for trainer, (vectors, usage) in trainers.items():
        scores = {name: bench.textnn(name, vectors=vectors).accuracy for name in reviews}
        speed[trainer] = usage.seconds / trainers["textnn embed"][1].seconds
        downstream[trainer] = mean(scores.values())
        rows.append(
            {"Trainer": trainer, "Seconds": f"{usage.seconds:.1f}"}
            | {"textnn's speed": times(speed[trainer]), "Peak, MB": f"{usage.megabytes:,.0f}"}
            | {name: f"{score:.1f}" for name, score in scores.items()}
            | {"Mean": f"{downstream[trainer]:.1f}"}
        )
    report.table(
        "Word vectors",
        f"Trained on {megabytes(raw):.0f} MB of text. Accuracy is that of "
        "`textnn train --vectors` with each trainer's vectors, on one seed.",
        rows,
    )
    for trainer, bound in ("stock gensim", 4), ("fastText cbow", 3):
        report.target(f"`embed`, speed against {trainer}", speed[trainer], "at least", bound, "x")
    lead = downstream["textnn embed"] - downstream["stock gensim"]
    report.target("`embed`, lead in downstream accuracy over stock gensim", lead, "at least", 0)
    _gains(bench, ours, dict(zip(names, fits, strict=True)), report)


def _seeds(bench: Bench, name: str) -> list[int]:
    return bench.seeds if name in GOALS else bench.seeds[:1]


def _train(bench: Bench, name: str, ours: Path, others: list[Path]) -> bool:
    """Train a set's models, and say whether the vectors fit its language at all."""
    try:
        for seed in _seeds(bench, name):
            bench.textnn(name, seed, ours)
            bench.textnn(name, seed)
    except CommandFailed as failure:
        if "shares almost no words" not in str(failure):
            raise
        return False
    for vectors in others:
        bench.textnn(name, vectors=vectors)
    return True


def _gains(bench: Bench, vectors: Path, fits: dict[str, bool], report: Report) -> None:
    rows: list[dict[str, object]] = []
    gains = []
    for name in filter(fits.get, fits):
        seeds = _seeds(bench, name)
        without, given = (
            mean(bench.textnn(name, seed, source).accuracy for seed in seeds)
            for source in (None, vectors)
        )
        gains.append((given - without, name))
        rows.append(
            {"Set": name, "Seeds": len(seeds), "Without": f"{without:.1f}"}
            | {"With": f"{given:.1f}", "Gain": f"{given - without:+.1f}"}
        )
        if name in GOALS:
            report.target(
                f"Accuracy on {name} with `embed`'s vectors", given, "at least", GOALS[name]
            )
    note = "Accuracy with and without `embed`'s vectors, on the same seeds."
    if refused := [name for name, fit in fits.items() if not fit]:
        note += f" `train` refuses them, as sharing almost no words, for {', '.join(refused)}."
    report.table("What word vectors add", note, rows)
    gain, name = min(gains)
    report.target(f"Least gain from `embed`'s vectors ({name})", gain, "at least", -0.5)
