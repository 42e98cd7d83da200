"""Measure textnn beside fastText, a TF-IDF SVM and gensim, and write the results as a page."""

import argparse
import json
import sys
import tempfile
import traceback
from dataclasses import asdict
from pathlib import Path

from benchmarks import page
from benchmarks.bench import Bench
from benchmarks.datasets import PUBLIC
from benchmarks.parts import (
    accuracy,
    corpus,
    encoder,
    few,
    fine_tuning,
    gpu,
    large,
    no_labels,
    one_label,
    predict,
    promises,
    reading,
    scale,
    scripts,
    serve,
    survey,
    tables,
    tasks,
    tools,
    tuning,
    varied,
    weak,
)
from benchmarks.report import Report

PARTS = {
    "accuracy": accuracy.measure,
    "varied": varied.measure,
    "large": large.measure,
    "corpus": corpus.measure,
    "predict": predict.measure,
    "scripts": scripts.measure,
    "reading": reading.measure,
    "serve": serve.measure,
    "encoder": encoder.measure,
    "fine-tuning": fine_tuning.measure,
    "gpu": gpu.measure,
    "few": few.measure,
    "weak": weak.measure,
    "no-labels": no_labels.measure,
    "tasks": tasks.measure,
    "tables": tables.measure,
    "promises": promises.measure,
    "one-label": one_label.measure,
    "survey": survey.measure,
    "tools": tools.measure,
    "scale": scale.measure,
    "tuning": tuning.measure,
}
USUAL_PARTS = [name for name in PARTS if name != "fine-tuning"]  # which takes hours on a CPU


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of NAME/train.tsv and NAME/test.tsv, or their .xz")
    add("--quick", action="store_true", help="small inputs and one seed; writes to build/quick/")
    add("--only", default=",".join(USUAL_PARTS), metavar="PART,...", help="default: %(default)s")
    add("--output", type=Path, help="the page; default: docs/benchmarks.md")
    add("--results", type=Path, help="the stored figures; default: build/benchmarks.json")
    options = parser.parse_args()
    chosen = [name for name in options.only.split(",") if name]
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}")
    results = options.results or Path(
        "build/quick" if options.quick else "build", "benchmarks.json"
    )
    output = options.output or Path("build/quick" if options.quick else "docs", "benchmarks.md")
    with tempfile.TemporaryDirectory(prefix="textnn-bench-") as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.quick)
        if not bench.sets:
            parser.error(f"{options.data} has no single-label NAME/train.tsv with NAME/test.tsv")
        if chosen:
            bench.warm_up()
        failed = [name for name in PARTS if name in chosen and not _measure(name, bench, results)]
    if results.exists():
        stored = json.loads(results.read_text())
        parts = {name: stored[name] for name in PARTS if name in stored}
        page.write(parts, output)
        print(*page.targets(parts), sep="\n\n")
        print(f"Wrote {output}", file=sys.stderr)
    if failed:
        print(f"Failed, so not refreshed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _measure(name: str, bench: Bench, results: Path) -> bool:
    """Run one part and store its figures. A failure does not cost the other parts."""
    report, environment = Report(), page.environment()
    try:
        PARTS[name](bench, report)
    except Exception:
        traceback.print_exc()
        return False
    stored = json.loads(results.read_text()) if results.exists() else {}
    sets = bench.data.names + (["corpus"] if name == "corpus" and report.tables else [])
    if name in ("tables", "fine-tuning"):
        sets = [table for table in PUBLIC if bench.data.table(table, "train")]
    if name in ("varied", "weak"):
        sets = bench.data.under(name)
    stored[name] = asdict(report) | {"quick": bench.quick, "environment": environment, "sets": sets}
    results.parent.mkdir(parents=True, exist_ok=True)
    results.write_text(json.dumps(stored, indent=1))
    return True


if __name__ == "__main__":
    sys.exit(main())
