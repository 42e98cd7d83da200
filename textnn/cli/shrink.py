import re

import click

from textnn.cli import flags
from textnn.cli.inputs import check_outputs
from textnn.progress import Progress


def _bytes(_context: click.Context, _flag: click.Parameter, size: str) -> int:
    if not (parts := re.fullmatch(r"(\d+\.?\d*) ?([kmg]?)(i?)b?", size.lower())):
        raise click.BadParameter(f"write a size such as 500kB or 1.5MB, not {size!r}")
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmg".index(parts[2] or " "))


@flags.command
@flags.model
@click.option(
    "--size", required=True, callback=_bytes, metavar="SIZE", help="The most that it may take."
)
@flags.output("small.textnn", "Where the smaller model goes.")
@flags.quiet
def shrink(model_path: str, size: int, output: str, progress: Progress) -> None:
    """Prune a model to a given size.

    \b
    Example:
      textnn shrink --size 1MB -o small.textnn
      textnn evaluate test.tsv -m small.textnn
    """
    check_outputs([output], [model_path])
    from textnn.model import file as storage
    from textnn.model import shrinking

    shrinking.shrink(storage.load(model_path), size).save(output)
    progress.say(f"Wrote {output}; `textnn evaluate` shows what it lost")
