"""Turns declared options into flags."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import click
from click.shell_completion import CompletionItem

from textnn.support.declare import Declared, Group, OptionSpec
from textnn.support.mentions import flag_name

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_NAMING = ("COLUMN", "LABEL", "MODEL", "SEPARATOR", "SHEET")  # as metavars
_OUTPUTS = ("history", "output", "rejects", "report")
_HELP_ALL = "--help-all"


def _help_all(ctx: click.Context, flag: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta[_HELP_ALL] = True
        click.echo(ctx.get_help())
        ctx.exit()


class _Flag(click.Option):
    def __init__(self, *args: Any, group: Group, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class Command(click.Command):
    """Shows its common flags in `--help`. `--help-all` adds the rest, under their headings."""

    def __init__(self, *args: Any, common: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.common = common
        shown = "Show every option, and exit."
        click.help_option(_HELP_ALL, callback=_help_all, help=shown, hidden=not common)(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second column, label or input where only one fits. Click keeps the last."""
        given = [] if ctx.resilient_parsing else self.make_parser(ctx).parse_args(list(args))[2]
        for flag in (one for one in given if given.count(one) > 1 and not one.multiple):
            is_input = flag.type is FILE and flag.name not in _OUTPUTS
            if is_input or flag.metavar in _NAMING:
                advice = ". `evaluate --against OLD` compares two" * (flag.name == "model_path")
                raise click.UsageError(f"{flag.opts[-1]} is given twice: give one{advice}", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not self.common:
            super().format_options(ctx, formatter)
            return
        flags = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        named = {name: flag for flag in flags for name in flag.opts}
        groups: dict[Group, list[click.Option]] = {group: [] for group in Group}
        groups[Group.COMMON] = [named[name] for name in (*self.common, _HELP_ALL)]
        for flag in flags if ctx.meta.get(_HELP_ALL) else ():
            if flag not in groups[Group.COMMON]:
                groups[getattr(flag, "group", Group.OTHER)].append(flag)
        for group, members in groups.items():
            if records := [record for flag in members if (record := flag.get_help_record(ctx))]:
                with formatter.section(group.value):
                    formatter.write_dl(records, col_max=26)


def command(common: Sequence[str] = ()) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a command. `common` names the flags that most people need, in the order to show them.

    A command with few flags names none, and its help is then one list without headings.
    """
    return click.command(cls=Command, common=common, context_settings={"show_default": True})


def option(*names: str, group: Group, **settings: Any) -> Decorator:
    """Like `click.option`, whose flags go under "Other options", but under `group`'s heading."""
    return click.option(*names, cls=_Flag, group=group, **settings)


class _FileName(click.ParamType):
    """Completes as a file. Unlike click.Path it checks nothing: it may be a URL or a pattern."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="file")]


FILE = _FileName()


class _Value(click.ParamType):
    name = "value"

    def __init__(self, spec: OptionSpec) -> None:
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

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        before = incomplete[: incomplete.rfind(",") + 1] if self.spec.listed else ""
        words = (before + choice for choice in self.spec.choices)
        return [CompletionItem(word) for word in words if word.startswith(incomplete)]


def declared(options: type[Declared], without: tuple[str, ...] = ()) -> Decorator:
    """Give a command a flag for each option, whose value it gets under the option's name."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(fields(options)):
            if option.name not in without:
                _flag(option.name, option.default, option.metadata["spec"])(function)
        return function

    return decorate


def _flag(name: str, default: Any, spec: OptionSpec) -> Decorator:
    flag, shared = flag_name(name), {"cls": _Flag, "group": spec.group, "default": default}
    if spec.kind is bool:
        names = f"{flag}/--no-{flag[2:]}" if default else flag
        return click.option(names, is_flag=True, help=spec.help, **shared)
    metavar = "|".join(spec.choices) or spec.metavar or {int: "N", float: "X"}.get(spec.kind)
    return click.option(
        flag,
        type=FILE if spec.metavar == "FILE" else _Value(spec),
        metavar="LIST" if spec.listed else metavar,
        multiple=spec.repeated,
        help=spec.help + ("  [default: from the data]" if spec.adaptive else ""),
        **shared,
    )
