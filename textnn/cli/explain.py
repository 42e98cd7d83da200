import sys
from itertools import repeat
from typing import TYPE_CHECKING, Any

import click

from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.support.progress import Progress, printable, printable_lines

if TYPE_CHECKING:
    from textnn.evaluation.explanations import Explanations, Side

_STRONG, _FAINT = 0.5, 0.15


@flags.command(common=["--model", "--text-column", "--label", "--top", "--json"])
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
    from textnn.files.writing.lines import dumped

    model = shared.load(model_path, use_encoder)
    for some in explained(model, files, label, top, Progress(not verbose), options):
        if as_json and sys.stdout.isatty():
            shared.echo(b"\n".join(dumped(some.records())).decode())
        elif as_json:
            click.echo(b"\n".join(dumped(some.records())))
        else:
            click.echo("\n".join(for_terminal(some, sys.stdout.isatty())))


def for_terminal(found: "Explanations", coloured: bool) -> list[str]:
    heads, texts = list(map(str, found.values)), list(map(printable, found.texts))
    if found.labels is not None:
        heads = [f"{label}\t{head}" for label, head in zip(found.labels, heads, strict=True)]
    if found.targets:
        heads = [f"{target}: {head}" for target, head in zip(found.targets, heads, strict=True)]
    heads = list(map(printable_lines, heads))
    if coloured:
        heads = [click.style(head, bold=True) for head in heads]
        texts = list(map(_coloured, texts, found.records()))
    sides = _listed("for", found.words), _listed("against", found.against)
    columns = list(map(_listed_columns, found.columns or [[]] * len(texts)))
    blanks = [f"{printable(target)}: (no answer)\n" for target in found.targets or ()]
    return [
        blank if value is None else f"{head}\n  {text}\n{''.join(lists)}"
        for value, blank, head, text, *lists in zip(
            found.values,
            blanks or repeat("(empty text)\n"),
            heads,
            texts,
            *sides,
            columns,
            strict=False,
        )
    ]


def _listed(title: str, side: "Side") -> list[str]:
    shown = side.by_text(list(map("%s %+.2f".__mod__, zip(side.words, side.weights, strict=True))))
    return [f"  {title}: {printable(', '.join(words))}\n" if words else "" for words in shown]


def _listed_columns(entries: list[dict[str, Any]]) -> str:
    shown = ", ".join("{column}={value:.40} {weight:+.2f}".format(**entry) for entry in entries)
    return shown and f"  columns: {printable(shown)}\n"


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
