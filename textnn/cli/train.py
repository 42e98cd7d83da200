from typing import Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.files.writing import table_format, write_rows
from textnn.support.declare import Group
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress

_MORE_ROWS = ("corpus", "weak", "corrections", "valid")


@flags.command(
    common=[
        "--output",
        "--text-column",
        "--label-column",
        "--encoder",
        "--corpus",
        "--weak",
        "--valid",
    ]
)
@shared.output(shared.MODEL, "Where the model goes.")
@shared.learning
@click.option(
    "--corpus",
    type=flags.FILE,
    multiple=True,
    help="Also learn from these unlabelled texts. May be repeated.",
)
@click.option(
    "--weak",
    type=flags.FILE,
    multiple=True,
    help="Also learn from these labels, which may be wrong. May be repeated.",
)
@flags.option(
    "--corrections",
    group=Group.COLUMNS,
    type=flags.FILE,
    multiple=True,
    help="These rows replace the labels of the same texts. May be repeated.",
)
@flags.option(
    "--valid",
    group=Group.VALIDATION,
    type=flags.FILE,
    multiple=True,
    help="Validate on these rows, and never train on them. May be repeated.",
)
@flags.option(
    "--refit",
    group=Group.VALIDATION,
    is_flag=True,
    help="After validating, learn from the --valid rows too.",
)
@shared.gates("Keep the old model")
@flags.option(
    "--tune",
    group=Group.VALIDATION,
    type=click.FloatRange(1),
    metavar="SECONDS",
    help="First search for better options, until this long after the start.",
)
@flags.option(
    "--history",
    group=Group.VALIDATION,
    type=flags.FILE,
    help="Write each epoch's loss and score as a table.",
)
@flags.declared(TrainOptions)
@shared.quiet
def train(
    names: tuple[str, ...],
    output: str,
    history: str | None,
    **options: Any,
) -> None:
    """Train a model on labelled texts.

    \b
    Example:
      textnn train labels.tsv
      textnn train labels.tsv --corpus corpus.txt --encoder english
      textnn train labels.tsv --weak llm.tsv
      textnn train tickets.csv --text-column body --label-column queue
    """
    files = shared.files(names)
    options |= {name: shared.files(options[name]) if options[name] else None for name in _MORE_ROWS}
    history_format = table_format(history or "") or "tsv"
    inputs = [
        *files,
        *(path for name in _MORE_ROWS for path in options[name] or ()),
        options["vectors"],
    ]
    check_outputs([output, history, options["rejects"]], inputs)
    model = textnn.train(files, **options)
    from textnn.evaluation.record import summary

    if history:
        rows = [list(epoch.values()) for epoch in model.about.history]
        with atomic(history) as stream:
            write_rows(stream, history_format, list(model.about.history[0]), rows)
    model.save(output)
    Progress(not options["verbose"]).say(f"{summary(model)}\nWrote {output}")
