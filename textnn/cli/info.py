import json
from typing import Any

import click

from textnn.cli import flags, shared


@flags.command()
@click.argument("path", default=shared.MODEL, type=flags.FILE, metavar="[FILE]")
@shared.as_json
def info(path: str, as_json: bool) -> None:
    """Show what a model or a vector file holds, and how it was made.

    \b
    Example:
      textnn info vectors.bin
    """
    from textnn.model.describe import describe

    facts = describe(path)
    shared.echo(json.dumps(facts) if as_json else "\n".join(_lines(facts, "")))


def _lines(facts: dict[str, Any], indent: str) -> list[str]:
    lines = []
    for name, value in facts.items():
        title = f"{indent}{name.replace('_', ' ')}:"
        if isinstance(value, dict):
            lines += [title, *_lines(value, indent + "  ")]
        elif isinstance(value, list | tuple):
            lines.append(f"{title} {', '.join(map(_shown, value)) or 'none'}")
        elif value is not None:
            lines.append(f"{title} {_shown(value)}")
    return lines


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
