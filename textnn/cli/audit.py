from dataclasses import fields
from typing import Any

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.files.writing import table_format, write_rows
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress, counted

_OFFERED = ("seed", "device", "task", "label_names", "encoder", "use_encoder")
_TUNING = tuple(f.name for f in fields(TrainOptions) if f.name not in _OFFERED)


@flags.command(common=["--output", "--text-column", "--label-column", "--encoder"])
@shared.output("suspects.tsv", "Where the table of doubtful rows goes.")
@shared.learning
@flags.declared(TrainOptions, without=_TUNING)
@shared.quiet
def audit(names: tuple[str, ...], output: str, **options: Any) -> None:
    """List the rows most likely mislabelled, worst first.

    Also reports duplicates with conflicting labels, tiny classes, and classes that cannot be
    told apart. The input is never edited.

    \b
    Example:
      textnn audit labels.tsv -o suspects.xlsx
    """
    files, format = shared.files(names), table_format(output) or "tsv"
    check_outputs([output, options["rejects"]], [*files, options["vectors"]])
    found = textnn.audit(files, **options)
    from textnn.evaluation.suspects import COLUMNS

    with atomic(output) as stream:
        write_rows(stream, format, found.columns, found.cells(), joined=COLUMNS)
    shared.echo("\n".join(found.findings), err=output == "-")
    Progress(not options["verbose"]).say(f"Wrote {counted(len(found), 'doubtful row')} to {output}")
