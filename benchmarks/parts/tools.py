"""What audit, explain and shrink achieve, and how long they take."""

import json
import random
from functools import partial
from statistics import mean

from benchmarks import inputs
from benchmarks.bench import Bench, lines
from benchmarks.datasets import megabytes, rows
from benchmarks.processes import TEXTNN, best, run
from benchmarks.report import Report

SHRUNK = {"banking77": "1MB", "imdb": "2MB"}


def measure(bench: Bench, report: Report) -> None:
    name = (bench.data.among("banking77") or bench.sets)[0]
    _audit(bench, name, report)
    _explain(bench, "imdb" if "imdb" in bench.sets else name, report)
    _shrink(bench, report)


def _audit(bench: Bench, name: str, report: Report) -> None:
    table, draw = list(rows(bench.data.file(name, "train"))), random.Random(1)
    labels = sorted({label for label, _ in table})
    changed = set(draw.sample(range(len(table)), len(table) // 20))
    for row in sorted(changed):
        table[row] = draw.choice([x for x in labels if x != table[row][0]]), table[row][1]
    noisy, suspects = bench.scratch / "noisy.tsv", bench.scratch / "suspects.jsonl"
    inputs.write_lines(noisy, ["label\ttext", *map("\t".join, table)])
    seconds = run([TEXTNN, "audit", noisy, "--no-vectors", "-o", suspects]).seconds
    top = [json.loads(line)["line"] - 2 for line in lines(suspects)[: len(changed)]]
    share = 100 * len(changed.intersection(top)) / len(changed)
    report.table(
        "Audit",
        "5% of the training labels are changed at random.",
        [
            {"Set": name, "Changed": len(changed), "Of as many top rows, changed": f"{share:.1f}%"}
            | {"Seconds": f"{seconds:.1f}"}
        ],
    )
    report.target(f"`audit` on {name}, top rows that were changed", share, "at least", 90, "%")


def _explain(bench: Bench, name: str, report: Report) -> None:
    model, texts, draw = bench.textnn(name).path, bench.scratch / "explained.txt", random.Random(1)
    inputs.write_lines(texts, draw.sample([t for _, t in rows(bench.data.file(name, "test"))], 400))
    printed = bench.scratch / "explanations"
    explain = [TEXTNN, "explain", texts, "-m", model, "--json", "--top", 10**6]
    seconds = run(explain, output=printed).seconds
    records = list(map(json.loads, lines(printed)))

    def fall(deleted: list[list[dict]]) -> float:
        inputs.write_lines(texts, map(_without, (r["text"] for r in records), deleted))
        answers = lines(bench.printed([TEXTNN, "predict", texts, "-m", model, "-k", 10**4]))
        cells = [answer.split("\t") for answer in answers]
        shares = [dict(zip(row[::2], row[1::2], strict=False)) for row in cells]
        pairs = zip(records, shares, strict=True)
        return mean(r["probability"] - float(after.get(r["prediction"], 0)) for r, after in pairs)

    everything = [record["words"] + record["against"] for record in records]
    top = fall([record["words"][:5] for record in records])
    chance = fall([draw.sample(words, min(5, len(words))) for words in everything])
    report.table(
        "Explain",
        "The mean fall in the predicted label's probability when five words are deleted.",
        [
            {"Set": name, "Texts": len(records), "Top words": f"{top:.3f}"}
            | {"Random words": f"{chance:.3f}", "Seconds": f"{seconds:.1f}"}
        ],
    )
    report.target(
        f"`explain` on {name}, top words against random", top / abs(chance), "at least", 5, "x"
    )


def _without(text: str, words: list[dict]) -> str:
    for word in words:
        for start, end in word["spans"]:
            text = text[:start] + " " * (end - start) + text[end:]
    return text


def _shrink(bench: Bench, report: Report) -> None:
    table: list[dict[str, object]] = []
    for name in (name for name in SHRUNK if name in bench.sets):
        full, small = bench.textnn(name).path, bench.scratch / "small.textnn"
        test = bench.data.file(name, "test")
        run([TEXTNN, "shrink", "-m", full, "--size", SHRUNK[name], "-o", small])
        copies = [test] * max(1, round(bench.scaled(3e7) / test.stat().st_size))
        jobs = {str(m): partial(run, [TEXTNN, "predict", *copies, "-m", m]) for m in (full, small)}
        usages, scores = best(dict(jobs), bench.rounds, short=8), []
        for model in full, small:
            scores.append(
                100 * bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["accuracy"]
            )
            table.append(
                {"Set": name, "MB": f"{megabytes(model):.1f}", "Accuracy": f"{scores[-1]:.1f}"}
                | {"Predicting, s": f"{usages[str(model)].seconds:.2f}"}
            )
        what = f"`shrink` of {name} to {SHRUNK[name]}"
        report.target(f"{what}, points lost", scores[0] - scores[1], "at most", 1)
        speed = usages[str(full)].seconds / usages[str(small)].seconds
        report.target(f"{what}, speed of prediction", speed, "at least", 1, "x")
    report.table("Shrink", "Before and after, on one seed.", table)
