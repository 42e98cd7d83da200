import sys
from dataclasses import fields
from typing import Any

import click

from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.files.reading import LabelOptions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command, Option
from textnn.support.options import SessionOptions
from textnn.support.progress import Progress, counted

_OFFERED = ("label_column", "label_separator")


@flags.command(common=["--from", "--output", "--text-column", "--encoder"])
@shared.corpus_files
@click.option(
    "--from",
    "sources",
    type=flags.FILE,
    multiple=True,
    help="Start from these classes or labelled rows. May be repeated.",
)
@shared.output("labels.tsv", "The table that the answers are added to.")
@flags.declared(SessionOptions)
@shared.reading_texts
@flags.declared(
    LabelOptions, without=tuple(f.name for f in fields(LabelOptions) if f.name not in _OFFERED)
)
@shared.quiet
def label(
    names: tuple[str, ...], sources: tuple[str, ...], output: str, verbose: bool, **options: Any
) -> None:
    """Label texts in the terminal, one at a time.

    A model suggests the classes, learns from each answer, and shows what precision it
    could promise. Each answer is saved at once. Run it again to go on.

    \b
    Example:
      textnn label corpus.txt --from classes.tsv --encoder english
    """
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or "-" in (*names, *sources):
        raise TextnnError(
            "labelling needs a terminal for its input and output. Without one, "
            f"{Command('predict')} with {Option('least_sure', 'N')} writes a table to fill in"
        )
    files, given = shared.files(names), shared.files(sources) if sources else ()
    check_outputs([output, options["rejects"]], [*files, *given])
    from textnn.api.label import session
    from textnn.labelling.screen import Screen

    progress = Progress(not verbose)
    with shared.for_keras("cpu"):
        labelling = session(files, given, output, progress, **options)
        Screen(labelling).run()
    ending = "" if labelling.question else ". No text of the corpus is left"
    progress.say(f"{output} holds {counted(len(labelling.answers), 'answer')}{ending}")
