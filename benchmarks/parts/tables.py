"""Records with categories and numbers, and several targets, beside CatBoost and an SVM."""

import csv
import json
import random
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.bench import Bench
from benchmarks.processes import CORES, TEXTNN, Command, Usage, best, peer, run, side_by_side
from benchmarks.report import Report, times

ROLES: dict[str, dict[str, Any]] = {
    "airbnb": {
        "label": "room_type",
        "text": "name",
        "categories": ["neighbourhood_group", "neighbourhood"],
        "numbers": [
            *("price", "minimum_nights", "number_of_reviews", "availability_365"),
            "calculated_host_listings_count",
        ],
    },
    "cards": {
        "label": "account",
        "text": "merchant",
        "categories": ["vat", "cost_centre", "directorate"],
        "numbers": ["amount"],
    },
}
GOALS = {"airbnb": 91, "cards": 72}
LEVELS = ["segment", "family", "class"]
NOISE = {"categories": ["few", "many"], "numbers": ["random"]}

Files = tuple[Path, Path]


def measure(bench: Bench, report: Report) -> None:
    found = {name: _files(bench, name) for name in (*ROLES, "products")}
    tables = {name: files for name, files in found.items() if files}
    rows = [_columns(bench, name, tables[name], report) for name in ROLES if name in tables]
    note = (
        f"Test accuracy; textnn's is the mean of {len(bench.seeds)} seed(s). The noise is two "
        "random categories, with 5 and 2,000 values, and a random number, beside the real columns. "
        "The SVM has the text's words and characters, one-hot categories and 16 bins a number. "
        "CatBoost, run on airbnb only, has 200 trees at a rate of 0.3 and a text feature."
    )
    report.table("Categories and numbers", note, rows)
    if "products" in tables:
        _hierarchy(bench, tables["products"], report)


def _files(bench: Bench, name: str) -> Files | None:
    train, test = (bench.data.table(name, split) for split in ("train", "test"))
    if train and bench.quick:
        train = _rewritten(train, bench.scratch / f"{name}-some.csv", lambda rows: rows[::20])
    return (train, test) if train and test else None


def _rewritten(source: Path, target: Path, change: Callable[[list], Iterable[dict]]) -> Path:
    with source.open(encoding="utf-8", newline="") as table:
        rows = iter(change(list(csv.DictReader(table))))
    with target.open("w", encoding="utf-8", newline="") as table:
        writer = csv.DictWriter(table, list(first := next(rows)))
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)
    return target


def _with_noise(rows: list[dict]) -> Iterable[dict]:
    draw = random.Random(len(rows))
    for row in rows:
        yield row | {
            "few": draw.randrange(5),
            "many": draw.randrange(2000),
            "random": draw.random(),
        }


def _flags(**roles: list[str]) -> list[str]:
    return [
        w for role, names in roles.items() for name in names for w in (f"--{role}-column", name)
    ]


def _scores(bench: Bench, **ways: tuple[Files, Command]) -> list[list[Any]]:
    """Return what `evaluate` finds for each way to train, and each seed."""

    def scored(title: str, seed: int) -> Any:
        (train, test), flags = ways[title]
        model = bench.scratch / f"{title}-{seed}.textnn"
        run([TEXTNN, "train", train, *flags, "--no-vectors", "--seed", seed, "-o", model])
        return bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])

    found = iter(side_by_side([partial(scored, way, s) for way in ways for s in bench.seeds]))
    return [[next(found) for _ in bench.seeds] for _ in ways]


def _accuracy(found: Iterable[Any]) -> float:
    return 100 * mean(one["accuracy"] for one in found)


def _columns(bench: Bench, name: str, files: Files, report: Report) -> dict[str, object]:
    roles = ROLES[name]
    text = _flags(text=[roles["text"]], label=[roles["label"]])
    whole = text + _flags(category=roles["categories"], number=roles["numbers"])
    train, test = (_rewritten(f, bench.scratch / f"noisy-{f.name}", _with_noise) for f in files)
    noise = _flags(category=NOISE["categories"], number=NOISE["numbers"])
    runs = _scores(
        bench, noisy=((train, test), whole + noise), whole=(files, whole), text=(files, text)
    )
    titles = "text alone", "with the columns", "and with noise"
    found = dict(zip(titles, map(_accuracy, runs[::-1]), strict=True))
    report.target(f"Accuracy on {name}", found["with the columns"], "at least", GOALS[name])
    cost = found["with the columns"] - found["and with noise"]
    report.target(f"Cost of columns of noise on {name}", cost, "at most", 0.3)
    seconds, model = {}, bench.scratch / "peer.pickle"
    for title in ("SVM", "CatBoost")[: 2 if name == "airbnb" else 1]:
        given = json.dumps(roles)
        seconds[title] = run(peer("with_columns", title.lower(), files[0], model, given)).seconds
        found[title] = 100 * bench.json(peer("with_columns", "score", model, files[1], given))
    if name == "airbnb":
        _speed(bench, files, whole, seconds, report)
    return {"Set": name} | {key: f"{value:.1f}" for key, value in found.items()} | _gap(found)


def _gap(found: dict[str, float]) -> dict[str, object]:
    return {} if "CatBoost" in found else {"CatBoost": ""}


def _speed(
    bench: Bench, files: Files, flags: Command, peers: dict[str, float], report: Report
) -> None:
    model = bench.scratch / "timed.textnn"
    train = [TEXTNN, "train", files[0], *flags, "--no-vectors", "-o", model]
    ours = best({"textnn": partial(run, train)}, bench.rounds, short=60)["textnn"].seconds
    report.target(
        "`train` on airbnb, against CatBoost", peers["CatBoost"] / ours, "at least", 10, "x"
    )
    rows: list[dict[str, object]] = [
        {
            "Job": "`train`",
            "textnn, s": f"{ours:.1f}",
            "Against": title,
            "Its time, s": f"{own:.1f}",
        }
        | {"Speed": times(own / ours)}
        for title, own in peers.items()
    ]
    for title, copies in ("the test file", 1), ("it 100 times over", bench.scaled(100)):
        table = _rewritten(files[1], bench.scratch / "many.csv", partial(_repeated, copies))
        jobs: dict[str, Callable[[], Usage]] = {
            name: partial(run, [TEXTNN, "predict", table, "-m", path])
            for name, path in (("whole", model), ("text", bench.scratch / "text-1.textnn"))
        }
        whole, text = (usage.seconds for usage in best(jobs, bench.rounds, short=60).values())
        what = f"`predict` on airbnb's CSV, {title}, against its text column alone"
        report.target(what, text / whole, "at least", 0.6, "x")
        rows.append({"Job": f"`predict`, {title}", "textnn, s": f"{whole:.2f}"})
        rows[-1] |= {"Against": "a model of the text alone", "Its time, s": f"{text:.2f}"}
        rows[-1] |= {"Speed": times(text / whole)}
    report.table("Speed with columns", f"On airbnb, with {len(CORES)} cores.", rows)


def _repeated(copies: int, rows: list[dict]) -> Iterable[dict]:
    return (row for _ in range(copies) for row in rows)


def _hierarchy(bench: Bench, files: Files, report: Report) -> None:
    text = ["name", "description"]
    every, first = (_flags(text=text, label=levels) for levels in (LEVELS, LEVELS[:1]))
    found, by_itself = _scores(bench, paths=(files, every), top=(files, first))
    alone = _accuracy(by_itself)
    whole, levels = _accuracy(found), {n: _accuracy(f["targets"][n] for f in found) for n in LEVELS}
    report.target("Accuracy on products, the whole path", whole, "at least", 84.5)
    what = "Lead on products' top level over a model for it alone"
    report.target(what, levels[LEVELS[0]] - alone, "at least", -0.5)
    scores = {"whole path": whole, **levels, f"a model for {LEVELS[0]} alone": alone}
    note = f"Test accuracy on products, as the mean of {len(found)} seed(s)."
    report.table("A hierarchy", note, [{title: f"{x:.1f}" for title, x in scores.items()}])
