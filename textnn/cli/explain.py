import json

import click

from textnn.cli import flags
from textnn.files.reading import Reader, ReadOptions
from textnn.progress import Progress


@flags.command
@flags.files
@flags.model
@click.option("--label", metavar="LABEL", help="Explain this label instead of the likeliest.")
@click.option(
    "--top", type=click.IntRange(1), default=5, metavar="N", help="Words to show for and against."
)
@flags.as_json
@flags.declared("reading", ReadOptions)
@flags.quiet
def explain(
    files: tuple[str, ...],
    model_path: str,
    label: str | None,
    top: int,
    as_json: bool,
    reading: ReadOptions,
    progress: Progress,
) -> None:
    """Show the words that drove each prediction.

    A word's weight is how far the label's log-odds fall when the word is deleted.

    \b
    Example:
      echo "I was charged twice" | textnn explain
    """
    from textnn.evaluation.explanations import explanations, for_terminal
    from textnn.model.file import load

    model = load(model_path)
    with Reader(reading, progress.say) as reader:
        for batch in reader.texts(files, tuple(model.about["text_columns"])):
            for record in explanations(model, batch.texts, label, top):
                click.echo(json.dumps(record) if as_json else for_terminal(record))
