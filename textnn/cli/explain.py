import json
import sys
from functools import partial
from typing import Any

import click

from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.progress import Progress

# Users' text must not move the cursor or recolour the terminal.
_PRINTABLE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
_STRONG, _FAINT = 0.5, 0.15


@flags.command
@shared.text_files
@shared.model
@shared.use_encoder
@click.option("--label", metavar="LABEL", help="Explain this label instead of the likeliest.")
@click.option(
    "--top", type=click.IntRange(1), default=5, metavar="N", help="Words to show for and against."
)
@shared.as_json
@shared.reading
@shared.quiet
def explain(
    names: tuple[str, ...],
    model_path: str,
    use_encoder: str | None,
    label: str | None,
    top: int,
    as_json: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Show the words that drove each prediction.

    A word's weight is how far the label's log-odds fall when the word is deleted.

    \b
    Example:
      echo "I was charged twice" | textnn explain
    """
    shared.refuse_texts(names)
    files = shared.files(names)
    check_outputs([options["rejects"]], [*files, model_path])
    from textnn.api.explain import explained

    model = shared.load(model_path, use_encoder)
    shown = json.JSONEncoder(check_circular=False).encode if as_json else for_terminal
    if not (as_json or sys.stdout.isatty()):
        shown = partial(for_terminal, coloured=False)
    for records in explained(model, files, label, top, Progress(not verbose), options):
        click.echo("\n".join(map(shown, records)))


def for_terminal(record: dict[str, Any], coloured: bool = True) -> str:
    if (answer := record["prediction"]) is None:
        return "(empty text)\n"
    head = f"{answer}\t{record['probability']}" if "probability" in record else str(answer)
    text = _printable(record["text"])
    if coloured:
        head, text = click.style(head, bold=True), _coloured(text, record)
    lines = f"{head}\n  {text}\n"
    for title, key in (("for", "words"), ("against", "against")):
        if shown := [f"{word['word']} {word['weight']:+.2f}" for word in record[key]]:
            lines += f"  {title}: {_printable(', '.join(shown))}\n"
    return lines


def _printable(text: str) -> str:
    return text if text.isprintable() else text.translate(_PRINTABLE)


def _coloured(text: str, record: dict[str, Any]) -> str:
    """Colour the words for the prediction green, and those against it red."""
    words = record["words"] + record["against"]
    largest = max((abs(word["weight"]) for word in words), default=1)
    marks = sorted((*span, word["weight"] / largest) for word in words for span in word["spans"])
    pieces, at = [], 0
    for start, end, share in marks:
        if start >= at and abs(share) >= _FAINT:
            colour, bold = "green" if share > 0 else "red", abs(share) >= _STRONG
            pieces += [text[at:start], click.style(text[start:end], colour, bold=bold)]
            at = end
    return "".join(pieces) + text[at:]
