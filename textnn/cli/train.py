from dataclasses import asdict, replace
from time import monotonic

import click

from textnn.cli import flags, gates
from textnn.cli.inputs import TrainingInput, check_outputs, training_input
from textnn.errors import TextnnError
from textnn.files.outputs import atomic
from textnn.files.reading import Reader
from textnn.files.writing import table_format, write_rows
from textnn.options import TrainOptions
from textnn.progress import Progress, counted


@flags.command
@flags.output(flags.MODEL, "Where the model goes.")
@training_input
@click.option("--valid", metavar="FILE", help="Validate on these rows, and never train on them.")
@gates.fail_under("Keep the old model if a validation score is lower.")
@click.option(
    "--tune",
    type=click.FloatRange(1),
    metavar="SECONDS",
    help="First search for better options, until this long after the start.",
)
@click.option("--history", metavar="FILE", help="Write each epoch's loss and score as a table.")
@flags.declared("options", TrainOptions)
@flags.quiet
def train(
    source: TrainingInput,
    output: str,
    valid: str | None,
    tune: float | None,
    history: str | None,
    options: TrainOptions,
    progress: Progress,
    fail_under: gates.Gates,
) -> None:
    """Train a model on labelled texts.

    \b
    Example:
      textnn train labels.tsv
      textnn train tickets.csv --text-column body --label-column queue
    """
    started = monotonic()
    inputs = [*source.files, valid, source.vectors_path]
    history_format = table_format(history or "") or "tsv"
    check_outputs([output, history, source.reading.rejects], inputs)
    from textnn.data.checks import apart_from, checked_for_scoring
    from textnn.data.examples import gather
    from textnn.training import trainer as training

    with Reader(source.reading, progress.say) as reader:
        examples, held = source.examples(reader, options.task, progress), None
        if valid:
            batches = reader.labelled(
                [valid], replace(source.labelling, weight_column=None), examples.text_columns
            )
            held = gather(batches, examples.task, progress=progress)
            held = checked_for_scoring(held, examples.labels, source.labelling.label_case)
            held = apart_from(examples, held, progress)
    gates.check_metrics(fail_under, examples.task)
    labels = f", {counted(len(examples.labels), 'label')}" if examples.labels else ""
    progress.say(f"{counted(len(examples), 'row')}{labels}, {examples.task}")
    vectors = source.vectors(examples, progress)
    if tune:
        from textnn.training.tuning import search

        found = search(examples, options, vectors, held, started + tune, progress)
        progress.say(f"Options: {flags.as_flags(found, options) or 'the defaults'}")
        options = found
    model = training.train(examples, options, vectors, held, progress)
    model.about["label_case"] = source.labelling.label_case
    model.about["labelling"] = asdict(source.labelling)
    if fail_under and not model.about["validation"]:
        raise TextnnError("--fail-under needs a validation score: add rows, or give --valid")
    gates.enforce(fail_under, model.about["validation"], f", so {output} was not written")
    if history:
        epochs = model.about["history"]
        with atomic(history) as stream:
            rows = [list(epoch.values()) for epoch in epochs]
            write_rows(stream, history_format, list(epochs[0]), rows)
    model.save(output)
    progress.say(f"{training.summary(model)}. Wrote {output}")
