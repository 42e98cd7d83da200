import json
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
    for record in explained(model, files, label, top, Progress(not verbose), options):
        click.echo(json.dumps(record) if as_json else for_terminal(record))


def for_terminal(record: dict[str, Any]) -> str:
    """Colour the words for the prediction green, and those against it red."""
    text, words = record["text"].translate(_PRINTABLE), record["words"] + record["against"]
    if record["prediction"] is None:
        return "(empty text)\n"
    largest = max((abs(word["weight"]) for word in words), default=1)
    marks = sorted((*span, word["weight"] / largest) for word in words for span in word["spans"])
    pieces, at = [], 0
    for start, end, share in marks:
        if start >= at and abs(share) >= _FAINT:
            colour, bold = "green" if share > 0 else "red", abs(share) >= _STRONG
            pieces += [text[at:start], click.style(text[start:end], colour, bold=bold)]
            at = end
    answer = [str(record[key]) for key in ("prediction", "probability") if key in record]
    lines = [click.style("\t".join(answer), bold=True), "  " + "".join(pieces) + text[at:]]
    for title, key in (("for", "words"), ("against", "against")):
        if shown := [f"{word['word']} {word['weight']:+.2f}" for word in record[key]]:
            lines.append(f"  {title}: {', '.join(shown)}".translate(_PRINTABLE))
    return "\n".join(lines) + "\n"
