"""The `textnn` command. Each subcommand is a module that imports its libraries when it runs."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from textnn import __version__
from textnn.cli.process import Stop, guard_streams
from textnn.files.outputs import ReaderGone
from textnn.support.errors import TextnnError, installed
from textnn.support.host import NEEDLESS_FOR_KERAS
from textnn.support.progress import printable

_STAGES = {
    "Start from unlabelled texts": ("embed", "discover", "label"),
    "Train and test a model": ("train", "evaluate"),
    "Improve a model": ("explain", "audit", "shrink"),
    "Use a model": ("predict", "serve", "survey", "vectorize"),
    "Inspect models and word vectors": ("info", "neighbors"),
}
COMMANDS = tuple(name for names in _STAGES.values() for name in names)
_STREAMING = ("predict", "explain", "vectorize")  # these stop when their output's reader does


def _command(name: str) -> click.Command:
    return getattr(import_module(f"textnn.cli.{name}"), name)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))  # the same for every stage, so that the summaries line up
        room = formatter.width - width - 4  # less the indent and the gap between the columns
        for stage, names in _STAGES.items():
            rows = [(n.ljust(width), _command(n).get_short_help_str(room)) for n in names]
            with formatter.section(stage):
                formatter.write_dl(rows)

    def make_context(self, *args: Any, **settings: Any) -> click.Context:
        with _worded():  # --help and --version print here
            return super().make_context(*args, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        with _worded():
            result = super().invoke(ctx)
            sys.stdout.flush()
        return result


@contextmanager
def _worded() -> Iterator[None]:
    """Turn each expected error or interruption into an exit status and at most one message."""
    try:
        with installed():
            yield
    except ReaderGone:  # the next command in the pipe has read enough, as in `| head`
        raise click.exceptions.Exit(0) from None
    except KeyboardInterrupt:
        click.echo("\nAborted!", err=True)
        raise click.exceptions.Exit(128 + signal.SIGINT) from None
    except TextnnError as error:
        raise click.ClickException(error.in_shell) from error
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(printable(f"{place}{error.strerror or error}")) from error
    except EOFError as error:  # click would take it for the user's Ctrl-D
        raise click.ClickException(f"a file ends too soon: {error}") from error
    except MemoryError as error:
        raise click.ClickException("out of memory: use less data or a smaller model") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="textnn")
def main() -> None:
    """Train a text classifier, and label texts with it.

    \b
    Example:
      textnn embed corpus.txt       # optional: writes vectors.bin
      textnn train labels.tsv       # writes model.textnn
      textnn evaluate test.tsv
      echo "where is my parcel?" | textnn predict
    """


def run() -> None:
    """Run as a process of its own, which may be set up for speed."""
    # The matrices are small and our own threads fill the cores.
    for library in ("OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    sys.setswitchinterval(2e-4)  # threads between kernels need the GIL only briefly
    gc.set_threshold(1_000_000)  # collections would take a quarter of the import time
    # Keras and TensorFlow do not require these, but import them for features that go unused here.
    NEEDLESS_FOR_KERAS.extend(["matplotlib", "pandas", "sklearn", "scipy.signal"])
    if os.environ.get("KERAS_BACKEND") != "jax":
        NEEDLESS_FOR_KERAS.append("jax")
    guard_streams(streams_results=any(name in _STREAMING for name in sys.argv[1:2]))
    stop, status = Stop(), 1
    try:
        main(prog_name="textnn")
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Exception:
        if not stop.status:  # else it is what some library made of the interruption
            sys.excepthook(*sys.exc_info())
    finally:
        # Tearing the interpreter down takes longer than a prediction, and would wait for a
        # thread that is reading a live pipe.
        with suppress(BaseException):
            atexit._run_exitfuncs()
            sys.stderr.flush()
            if not stop.status:  # else it could wait for a reader that has stalled
                sys.stdout.flush()
        os._exit(stop.status or status)
