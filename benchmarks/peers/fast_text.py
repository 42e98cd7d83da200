"""fastText's own command, compiled for this machine from its source package."""

import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from benchmarks.processes import ROOT, Command, CommandFailed, Usage, run

VERSION = "0.9.3"
FLAGS = "-pthread -std=c++17 -march=native -O3 -funroll-loops -DNDEBUG"
FIXED = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "dim": 50, "bucket": 1_000_000}
# On few threads fastText leaves part of its matrix unset, and may stop with "Encountered NaN".
# This makes glibc hand out zeroed memory.
ZEROED = ["env", "MALLOC_PERTURB_=255"]
_SEARCHED = ("epoch", "lr", "dim", "minCount", "wordNgrams", "minn", "maxn", "bucket")


@cache
def program() -> Path:
    """Build it once, and keep it until `make clean`."""
    built = ROOT / "build" / f"fasttext-{VERSION}"
    if not built.exists():
        built.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=built.parent) as folder:
            source = ["--no-deps", "--no-binary", "fasttext", f"fasttext=={VERSION}"]
            run([sys.executable, "-m", "pip", "download", "--dest", folder, *source])
            with tarfile.open(Path(folder, f"{built.name}.tar.gz")) as archive:
                archive.extractall(folder, filter="data")
            files = Path(folder, built.name).glob("src/*.cc")
            run(["c++", *FLAGS.split(), *files, "-o", Path(folder, "fasttext")])
            Path(folder, "fasttext").rename(built)
    return built


def training(kind: str, texts: Path, model: Path, settings: Mapping[str, object]) -> Command:
    """`model` ends in .bin. The words' vectors go beside it, in .vec."""
    flags = {"input": texts, "output": model.with_suffix(""), "verbose": 0, **settings}
    return [program(), kind, *(word for key, value in flags.items() for word in (f"-{key}", value))]


def prediction(model: Path, texts: Path) -> Command:
    return [program(), "predict-prob", model, texts]


def autotune(labelled: Path, model: Path, seconds: int) -> Usage:
    """Search on one thread with a tenth of the rows held out, then train on them all."""
    rows = labelled.read_bytes().splitlines(keepends=True)
    valid, rest = model.with_suffix(".valid"), model.with_suffix(".rest")
    valid.write_bytes(b"".join(rows[: len(rows) // 10]))
    rest.write_bytes(b"".join(rows[len(rows) // 10 :]))
    search = {"autotune-validation": valid, "autotune-duration": seconds, "verbose": 3}
    found = _best([*ZEROED, *training("supervised", rest, model, search | {"thread": 1})], seconds)
    settings = {name: found[name] for name in _SEARCHED} | {"thread": 1}
    try:
        return run([*ZEROED, *training("supervised", labelled, model, settings)])
    except CommandFailed:  # the best rate may be one that diverges on other rows
        return run([*ZEROED, *training("supervised", rest, model, settings)])


def _best(search: Command, seconds: int) -> dict[str, str]:
    """Return the best trial that a search prints in time.

    Left to itself, it may miss its own deadline by minutes, and it trains again on too few rows.
    """
    words = list(map(str, ["timeout", seconds, *search]))
    printed = subprocess.run(words, capture_output=True, text=True, check=False)
    trials = [
        dict(re.findall(r"(\w+) = (.+)", part)) for part in re.split("Trial|Best", printed.stdout)
    ]
    if not (scored := [trial for trial in trials if trial.get("currentScore", "NaN") != "NaN"]):
        raise CommandFailed(f"{' '.join(words)} finished no trial:\n{printed.stderr[-2000:]}")
    return max(scored, key=lambda trial: float(trial["currentScore"]))
