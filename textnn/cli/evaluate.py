import json
from dataclasses import replace

import click

from textnn.cli import flags, gates
from textnn.cli.inputs import check_outputs, tracked
from textnn.files.outputs import atomic
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.options import CaseOptions
from textnn.progress import Progress


@flags.command
@flags.labelled_files
@flags.model
@flags.as_json
@gates.fail_under("Exit with status 1 if a score is lower.")
@click.option(
    "--precision",
    type=click.FloatRange(0, 1),
    default=0.95,
    metavar="FRACTION",
    help="Name the threshold that reaches this precision.",
)
@click.option("--report", metavar="FILE", help="Also write a self-contained HTML page.")
@flags.declared("reading", ReadOptions)
@flags.declared("labelling", LabelOptions, only=("label_column", "label_separator", "empty_label"))
@flags.declared("case", CaseOptions)
@flags.quiet
def evaluate(
    files: tuple[str, ...],
    model_path: str,
    as_json: bool,
    fail_under: gates.Gates,
    precision: float,
    report: str | None,
    reading: ReadOptions,
    labelling: LabelOptions,
    case: CaseOptions,
    progress: Progress,
) -> None:
    """Score a model on labelled texts.

    \b
    Example:
      textnn evaluate test.tsv --fail-under macro_f1=0.8 --report report.html
    """
    check_outputs([report, reading.rejects], [*files, model_path])
    from textnn.data.checks import checked_for_scoring
    from textnn.data.examples import gather
    from textnn.evaluation import results as evaluation
    from textnn.model.file import load

    model = load(model_path)
    gates.check_metrics(fail_under, model.task)
    trained = LabelOptions(**model.about.get("labelling", {}))
    labelling = replace(
        labelling,
        label_separator=labelling.label_separator or trained.label_separator,
        empty_label=labelling.empty_label or trained.empty_label,
    )
    with Reader(reading, progress.say) as reader:
        batches = reader.labelled(files, labelling, tuple(model.about["text_columns"]))
        batches = tracked(batches, reader, files, progress)
        examples = gather(batches, model.task, keep_empty=True, progress=progress)
    label_case = case.label_case or model.about.get("label_case")
    judged = evaluation.judge(model, checked_for_scoring(examples, model.labels, label_case))
    found = evaluation.results(model, judged, precision)
    if report:
        from textnn.evaluation.report import render

        with atomic(report) as stream:
            stream.write(render(model, judged, found).encode())
        progress.say(f"Wrote {report}")
    try:
        click.echo(json.dumps(found) if as_json else "\n".join(evaluation.as_text(found)))
    finally:  # the gate holds even if the output's reader has gone
        gates.enforce(fail_under, found)
