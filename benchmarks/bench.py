"""One run's settings and the models that its parts share. Nothing is trained twice."""

import json
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from benchmarks import inputs, zipf
from benchmarks.datasets import SINGLE, Data, megabytes, rows
from benchmarks.peers import fast_text
from benchmarks.processes import CORES, TEXTNN, Command, Usage, apart, peer, run


class Trained(NamedTuple):
    path: Path
    usage: Usage
    accuracy: float  # per cent
    predicted: list[str]


class Bench:
    def __init__(self, folder: Path, scratch: Path, quick: bool) -> None:
        self.data, self.scratch, self.quick = Data(folder, scratch / "sets"), scratch, quick
        (scratch / "varied").mkdir()  # for the files that are named after those sets
        self.seeds = [1] if quick else [1, 2, 3]
        self.rounds = 2 if quick else 3
        self.sets = self.data.of_kind(SINGLE)
        if quick:
            by_size = sorted(self.sets, key=lambda name: megabytes(self.data.file(name, "train")))
            self.sets = list(dict.fromkeys(self.data.among("banking77") + by_size))[:3]
        self.vectors = scratch / "by-textnn.bin"  # of the corpus, once a part has made them
        self._trained: dict[Path, Trained] = {}

    def scaled(self, amount: float) -> int:
        """The size of an input, which a quick run cuts."""
        return int(amount / 50 if self.quick else amount)

    def warm_up(self) -> None:
        """Fill numba's cache, as any use after the first finds it."""
        text, table, vectors, model = (
            self.scratch / f"warm.{ending}" for ending in ("txt", "tsv", "bin", "textnn")
        )
        apart(zipf.generate, text, 0, 12, 5000)
        apart(zipf.generate, table, 0, 12, 500)
        run([TEXTNN, "embed", text, "-o", vectors])
        run([TEXTNN, "train", table, "--vectors", vectors, "-o", model])
        run([TEXTNN, "predict", text, "-m", model])

    def printed(self, command: Command) -> Path:
        """Run a command and give the file of its output, which this thread's next call replaces."""
        output = self.scratch / f"printed-{threading.get_ident()}"
        run(command, output=output)
        return output

    def json(self, command: Command) -> Any:
        return json.loads(self.printed(command).read_bytes())

    def textnn(self, name: str, seed: int = 1, vectors: Path | None = None) -> Trained:
        model = self.scratch / f"{name}-{seed}-{vectors.stem if vectors else 'alone'}.textnn"
        source = ["--vectors", vectors] if vectors else ["--no-vectors"]
        train = [TEXTNN, "train", self.data.file(name, "train"), "-o", model, "--seed", seed]
        predict = [TEXTNN, "predict", self.data.file(name, "test"), "-m", model]
        return self._once(name, model, partial(run, train + source), predict, str)

    def svm(self, name: str) -> Trained:
        model, (train, test) = self.scratch / f"{name}.svm", self.tokenised(name)
        fit = partial(run, peer("tfidf", "train", train, model))
        return self._once(name, model, fit, peer("tfidf", "predict", model, test), _peer_label)

    def fasttext(self, name: str, seed: int = 1) -> Trained:
        model, (train, test) = self.scratch / f"{name}-{seed}.bin", self.tokenised(name)
        settings = fast_text.FIXED | {"thread": len(CORES), "seed": seed}
        fit = partial(run, fast_text.training("supervised", train, model, settings))
        return self._once(name, model, fit, fast_text.prediction(model, test), _peer_label)

    def autotuned(self, name: str, seconds: int) -> Trained:
        model, (train, test) = self.scratch / f"{name}-autotuned.bin", self.tokenised(name)
        fit = partial(fast_text.autotune, train, model, seconds)
        trained = self._once(name, model, fit, fast_text.prediction(model, test), _peer_label)
        model.unlink()  # it may take gigabytes
        return trained

    def tokenised(self, name: str) -> tuple[Path, Path]:
        train, test = self.scratch / f"{name}.train", self.scratch / f"{name}.test"
        if not test.exists():
            raw = self.data.file(name, "train"), self.data.file(name, "test")
            apart(inputs.for_peers, *raw, train, test)
        return train, test

    def _once(
        self,
        name: str,
        model: Path,
        train: Callable[[], Usage],
        predict: Command,
        label_of: Callable[[str], str],
    ) -> Trained:
        """Train, then score the predictions in the same way for every tool."""
        if model not in self._trained:
            usage = train()
            # Shared strings keep this process small, whose size counts in its children's peaks.
            answers = (line.split("\t")[0] for line in lines(self.printed(predict)))
            predicted = [sys.intern(label_of(answer)) for answer in answers]
            pairs = zip(predicted, rows(self.data.file(name, "test")), strict=True)
            hits = [guess == label for guess, (label, _) in pairs]
            self._trained[model] = Trained(model, usage, 100 * sum(hits) / len(hits), predicted)
        return self._trained[model]


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8").split("\n")[:-1]


def _peer_label(printed: str) -> str:
    return unquote(printed.partition(" ")[0].removeprefix("__label__"))
