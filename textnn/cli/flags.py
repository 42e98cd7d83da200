"""Turns declared options into flags, and holds the flags that commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from textnn.declare import Declared, Spec
from textnn.progress import Progress

MODEL, VECTORS = "model.textnn", "vectors.bin"
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _Flag(click.Option):
    def __init__(self, *args: Any, group: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class Command(click.Command):
    """Shows its flags in groups, the everyday ones first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


def command(function: Callable[..., Any]) -> click.Command:
    return click.command(cls=Command, context_settings={"show_default": True})(function)


class _Value(click.ParamType):
    name = "value"

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        items = value.split(",") if self.spec.listed else [value]
        if self.spec.listed and value.lower() == "none":
            return ()
        parsed = [click.types.convert_type(self.spec.kind)(item, param, ctx) for item in items]
        for item in parsed:
            if wanted := self.spec.problem(item):
                self.fail(f"must be {wanted}, not {item!r}", param, ctx)
        return tuple(parsed) if self.spec.listed else parsed[0]


def flag_name(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def as_flags(options: Declared, base: Declared) -> str:
    """Write out the flags that turn `base` into `options`."""
    words = []
    for name, value in vars(options).items():
        if value != getattr(base, name):
            listed = isinstance(value, tuple)
            words += [
                flag_name(name),
                ",".join(map(str, value)) or "none" if listed else str(value),
            ]
    return " ".join(words)


def declared(argument: str, options: type[Declared], only: tuple[str, ...] = ()) -> Decorator:
    """Give a command a flag for each option, and pass it their values as one argument."""
    shown = [option for option in fields(options) if not only or option.name in only]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def collected(**given: Any) -> Any:
            values = {option.name: given.pop(option.name) for option in shown}
            return function(**given, **{argument: options(**values)})

        for option in reversed(shown):
            _flag(option.name, option.default, option.metadata["spec"])(collected)
        return collected

    return decorate


def _flag(name: str, default: Any, spec: Spec) -> Decorator:
    flag, shared = flag_name(name), {"cls": _Flag, "group": spec.group, "default": default}
    if spec.kind is bool:
        return click.option(f"{flag}/--no-{flag[2:]}", help=spec.help, **shared)
    if spec.once:
        shared |= {"callback": _only_one, "default": ()}
    metavar = "|".join(spec.choices) or spec.metavar or {int: "N", float: "X"}.get(spec.kind)
    return click.option(
        flag,
        type=_Value(spec),
        metavar="LIST" if spec.listed else metavar,
        multiple=spec.repeated or spec.once,
        help=spec.help + ("  [default: from the data]" if spec.adaptive else ""),
        **shared,
    )


def _only_one(_context: click.Context, _flag: click.Parameter, given: tuple) -> Any:
    if len(given) > 1:
        raise click.BadParameter("give it once; several labels go in one cell, as a list")
    return given[0] if given else None


def output(default: str, help: str) -> Decorator:
    return click.option("-o", "--output", default=default, metavar="FILE", help=help)


model = click.option(
    "-m", "--model", "model_path", default=MODEL, metavar="FILE", help="The model to use."
)
quiet = click.option(
    "-q",
    "--quiet",
    "progress",
    is_flag=True,
    callback=lambda _context, _flag, value: Progress(value),
    help="Print no progress or summaries.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
files = click.argument(
    "files", nargs=-1, metavar="[FILE]...", callback=lambda _context, _flag, given: given or ("-",)
)
labelled_files = click.argument("files", nargs=-1, required=True, metavar="LABELS...")
