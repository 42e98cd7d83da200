"""The flags and arguments that several commands have."""

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from textnn.cli import flags
from textnn.cli.flags import FILE, Decorator
from textnn.files.reading import ColumnOptions, LabelOptions, ReadOptions
from textnn.support.declare import Group
from textnn.support.errors import TextnnError
from textnn.support.host import environment
from textnn.support.options import (
    DEVICES,
    ENCODER_MODES,
    ERRORS,
    LABEL_SCORES,
    SHARES,
    FoundFile,
    parse_size,
)
from textnn.support.progress import Progress, printable_lines

if TYPE_CHECKING:
    from textnn.api.inputs import Files
    from textnn.evaluation.findings import Findings
    from textnn.model.model import Model

MODEL, VECTORS = "model.textnn", "vectors.bin"
_FILE_LIKE = re.compile(r"-|.*/\S*|.*\.\w{1,8}|\S*[*[]\S*")


def output(default: str, help: str) -> Decorator:
    return click.option("-o", "--output", default=default, type=FILE, help=help)


def size(written: str) -> int:
    try:
        return parse_size(written)
    except TextnnError as error:
        raise click.BadParameter(error.in_shell) from error


def _required(context: click.Context, argument: click.Parameter, names: Any) -> Any:
    if names or context.resilient_parsing:
        return names
    if context.params.get("weak"):
        from textnn.training.weak_stage import too_few_trusted

        raise too_few_trusted("no file of trusted rows was named")
    raise click.MissingParameter(ctx=context, param=argument)


model = click.option(
    "-m", "--model", "model_path", default=MODEL, type=FILE, help="The model to use."
)
quiet = click.option(
    "-q",
    "--quiet",
    "verbose",
    is_flag=True,
    flag_value=False,
    default=True,
    show_default=False,
    help="Print no progress or summaries.",
)
use_encoder = flags.option(
    "--use-encoder",
    group=Group.ENCODER,
    type=click.Choice(ENCODER_MODES),
    help="Which texts go through the model's encoder.  [default: as it was trained]",
)
device = flags.option(
    "--device",
    group=Group.ENCODER,
    type=click.Choice(DEVICES),
    default="cpu",
    help="Where the model's encoder runs.",
)
threads = click.option(
    "--threads",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Threads to use.  [default: one for each core]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
text_files = click.argument("names", nargs=-1, type=FILE, metavar="[FILE]...")
corpus_files = click.argument("names", nargs=-1, required=True, type=FILE, metavar="CORPUS...")
labelled_files = click.argument(
    "names", nargs=-1, type=FILE, callback=_required, metavar="LABELS..."
)
reading = flags.declared(ReadOptions)
reading_texts = flags.declared(ReadOptions, without=("decimal_mark",))
scored_labels = flags.declared(LabelOptions, without=("weight_column", "decimal_mark"))


def files(names: tuple[str, ...]) -> "Files":
    """Expand quoted patterns. No name stands for standard input."""
    from textnn.api.inputs import Files
    from textnn.files.stores import expanded

    return Files(expanded(names or ["-"]))


def load(path: str, use_encoder: str | None = None, device: str = "cpu") -> "Model":
    from textnn.model.model import load_cold

    return load_cold(path, use_encoder, device)


def refuse_texts(names: tuple[str, ...]) -> None:
    """Say how to pipe a text that was given in place of a file."""
    for name in names:
        is_sentence = " " in name and "/" not in name and not re.search(r"\.\w+$|[*[]", name)
        if (is_sentence or not _FILE_LIKE.fullmatch(name)) and not os.path.lexists(name):
            command = click.get_current_context().command_path
            raise TextnnError(
                f"there is no file {name!r}. If it is a text, pipe it in: "
                f"echo {shlex.quote(name)} | {command}"
            )


def vectors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn two flags into `vectors`, which is a path or None."""

    @flags.option(
        "--vectors",
        group=Group.VECTORS,
        type=FILE,
        help=f"Word vectors: word2vec, GloVe or .vec.  [default: {VECTORS}, where it helps]",
    )
    @flags.option("--no-vectors", group=Group.VECTORS, is_flag=True, help=f"Ignore {VECTORS}.")
    @wraps(function)
    def collected(vectors: str | None, no_vectors: bool, **given: Any) -> Any:
        if vectors and no_vectors:
            raise click.UsageError("give --vectors or --no-vectors, not both")
        if not vectors and not no_vectors and os.path.exists(VECTORS):  # noqa: PTH110
            vectors = FoundFile(VECTORS)
        return function(vectors=vectors, **given)

    return collected


def learning(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `train` or `audit` its input's flags."""

    @labelled_files
    @vectors
    @reading
    @flags.declared(ColumnOptions)
    @flags.declared(LabelOptions, without=("decimal_mark",))  # `reading` has that flag
    @wraps(function)
    def set_up(**given: Any) -> Any:
        with for_keras(given["device"], given.get("fine_tune", False)):
            return function(**given)

    return set_up


def for_keras(device: str, fine_tune: bool = False) -> AbstractContextManager[None]:
    return environment(_for_backend(device, fine_tune))


def _for_backend(device: str, fine_tune: bool) -> dict[str, str]:
    """Return the variables that set Keras's backend up, which only a whole process may do."""
    from textnn.devices.nvidia import may_have_card
    from textnn.support.threads import cores

    # The MLP's matrices are small, and our own threads fill the cores.
    variables = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
    if fine_tune:  # an encoder's are large, and oneDNN is off by default on some processors
        variables |= {"TF_NUM_INTRAOP_THREADS": str(cores()), "TF_ENABLE_ONEDNN_OPTS": "1"}
    if device != "cpu" and may_have_card():
        variables["TF_DETERMINISTIC_OPS"] = "1"
    variables |= os.environ
    if device == "cpu":  # the backends open every GPU that they see, wherever the work is placed
        variables |= {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}
    return variables


def gates(effect: str) -> Decorator:
    """--fail-under and --fail-over, each as a dict from a score's name to its bound."""

    under = flags.option(
        "--fail-under",
        group=Group.GATES,
        multiple=True,
        metavar="METRIC=FRACTION",
        callback=bounds([*SHARES, *(f"{one}:LABEL" for one in LABEL_SCORES)], "macro_f1=0.8"),
        help=f"{effect} if a score, such as macro_f1 or recall:LABEL, is lower.",
    )
    over = flags.option(
        "--fail-over",
        group=Group.GATES,
        multiple=True,
        metavar="ERROR=X",
        callback=bounds(ERRORS, "mae=0.5"),
        help=f"{effect} if an error, such as mae, is higher.",
    )
    return lambda function: under(over(function))


def bounds(names: Sequence[str], example: str) -> Callable[..., dict[str, float]]:
    """Return a click callback that parses NAME=BOUND values. Only an error's may be over 1."""

    def parsed(context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
        are_ceilings, found = flag.name == "fail_over", dict[str, float]()
        for gate in () if context.resilient_parsing else given:
            name, _, written = gate.rpartition("=")
            if name in ERRORS and not are_ceilings:
                raise click.BadParameter(f"less {name} is better, so write --fail-over {gate}")
            is_known = re.sub("(?s):.+", ":LABEL", name) in names
            bound = click.FLOAT(written or "nan") if is_known else -1
            if not (bound >= 0 and (name in ERRORS or bound <= 1)):
                choice = f"one of {', '.join(names)}" if names[1:] else names[0]
                raise click.BadParameter(
                    f"write {choice} and its bound, as in {example}, not {gate!r}"
                )
            found[name] = (min if are_ceilings else max)(bound, found.get(name, bound))
        return found

    return parsed


def show(found: "Findings", as_json: bool, report: str | None, verbose: bool) -> None:
    if report:
        found.report(report)
        Progress(not verbose).say(f"Wrote {report}")
    echo(json.dumps(dict(found)) if as_json else repr(found))


def echo(text: str, err: bool = False) -> None:
    """Print lines that may hold users' labels or texts."""
    click.echo(printable_lines(text), err=err)
