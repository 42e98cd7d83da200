"""The Markdown page, from the stored results."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.datasets import PUBLIC
from benchmarks.peers import fast_text
from benchmarks.plot import draw, draw_frontier
from benchmarks.processes import CORES
from benchmarks.report import RELATIONS

PLOT, FRONTIER = "accuracy-time.png", "accuracy-speed.png"
PACKAGES = [
    "textnn",
    "keras",
    "tensorflow",
    "numba",
    "numpy",
    "gensim",
    "scikit-learn",
    "onnxruntime",
]

INTRODUCTION = """\
# Benchmarks

This page compares textnn with fastText, a TF-IDF SVM, sentence-transformers, SetFit and others, and
shows its losses as well as its wins. MiniLM is the pretrained encoder `all-MiniLM-L6-v2`. The
[method](#method), the [hardware](#hardware-and-versions) and the [data](#data) are at the end."""

RUNNING = """\
## Running the benchmark

`make bench DATA=DIR` writes this page, and prints the project's own targets. `DIR` holds
`NAME/train.tsv` and `NAME/test.tsv` for each set (UTF-8, a `label<TAB>text` header, no quoting;
`.xz` works too), more such sets under `varied/`, and unlabelled text in `corpus/*.txt`. The full
run takes hours on two cores, and `make bench-quick DATA=DIR` a few minutes.
`python -m benchmarks DIR --only PART` refreshes one part.
The part `fine-tuning` runs only when it is named, and `gpu` only where there is an NVIDIA
card. The benchmark runs on Linux, and needs a C++ compiler to build fastText."""

METHOD = f"""\
## Method

Each job is a whole process, timed by the wall clock from start to exit, with its peak resident
memory. Both sides of a ratio come from the same run, with numba's cache warm. Short predictions
are the best of several interleaved runs, with the output discarded. A shared machine's speed varies
from hour to hour, so compare seconds only within a table.
On test sets of this size, differences in accuracy under half a point are noise.

textnn reads the raw files with its default options. The peers' text is prepared off the clock:
shuffled, lower-cased, and split into words, punctuation marks and single Chinese, Japanese or Thai
characters. One scorer reads the predictions of all tools.

| Peer | Settings |
|---|---|
| fastText | one fixed setting for every set: \
`-wordNgrams 2 -epoch 25 -lr 0.5 -dim 50 -bucket 1000000`, a thread per core |
| SVM | `LinearSVC()` on two joined `TfidfVectorizer(sublinear_tf=True)`: one with \
`ngram_range=(1, 2), token_pattern=r"\\S+"`, one with \
`analyzer="char_wb", ngram_range=(2, 5), min_df=2` |
| stock gensim | raw text tokenised with `re` to a file, on the clock, then \
`Word2Vec(LineSentence(file))` |
| sentence-transformers | PyTorch on all cores, batches of 32, then `LogisticRegression(C=100)`; \
in an environment of its own |
| SetFit | the `setfit` package's default trainer and head, on all cores; in that environment too |
| fastText cbow | `cbow -maxn 0`, a thread per core |

fastText is its own command, built on the machine from the source package with
`c++ {fast_text.FLAGS}`."""


def environment() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor = model[1] if model else platform.machine()
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return {
        "Hardware": f"{processor}, {len(CORES)} cores, {memory:.0f} GiB",
        "Versions": f"Python {platform.python_version()}, {versions}, fastText {fast_text.VERSION}",
    }


def write(parts: dict[str, Any], page: Path) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    blocks = [INTRODUCTION]
    for part in parts.values():
        for table in part["tables"]:
            blocks += [f"## {table['title']}", table["note"], _table(table["rows"])]
        if part["points"]:
            draw(part["points"], page.with_name(PLOT))
            blocks += ["## Accuracy against training time", f"![One panel a set]({PLOT})"]
        if part["frontier"]:
            draw_frontier(part["frontier"], page.with_name(FRONTIER))
            blocks += [f"![Accuracy against texts a second]({FRONTIER})"]
    blocks += [METHOD, RUNNING, "## Hardware and versions", _runs(parts), *_sources(parts)]
    page.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def targets(parts: dict[str, Any]) -> list[str]:
    """The project's own checks, which are printed and not put on the page."""
    rows = [
        {
            "Measure": what,
            "Target": f"{relation} {bound:,g}{unit}",
            "Measured": f"{round(value, 3):,.4g}{unit}",
            "Result": "met" if RELATIONS[relation](value, bound) else "**missed**",
        }
        for part in parts.values()
        for what, value, relation, bound, unit in part["targets"]
    ]
    summary = f"{sum(row['Result'] == 'met' for row in rows)} of {len(rows)} are met."
    if quick := [name for name, part in parts.items() if part["quick"]]:
        summary += f" Run in the quick form, on less than the targets ask for: {', '.join(quick)}."
    return [_table(rows), summary] if rows else []


def _runs(parts: dict[str, Any]) -> str:
    """One row for all the parts that were measured alike."""
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for name, part in parts.items():
        alike.setdefault(tuple(part["environment"].items()), []).append(name)
    return _table([{"Parts": ", ".join(names), **dict(facts)} for facts, names in alike.items()])


def _sources(parts: dict[str, Any]) -> list[str]:
    present = {name for part in parts.values() for name in part["sets"]}
    rows = [
        {"Set": name, "Use": purpose, "Credit; GitHub repository": credit}
        for name, (purpose, credit) in PUBLIC.items()
        if name in present
    ]
    note = "The public sets are not part of this project, and each has its own terms."
    return ["## Data", note, _table(rows)] if rows else []
