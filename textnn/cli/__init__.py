"""The `textnn` command. Each subcommand is a module that imports its libraries when it runs."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from textnn import __version__
from textnn.errors import TextnnError

COMMANDS = (
    "embed",
    "train",
    "predict",
    "evaluate",
    "explain",
    "audit",
    "shrink",
    "neighbors",
    "vectorize",
    "info",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"textnn.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has all it wants, as in `| head`
            return None
        except TextnnError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error
        except MemoryError as error:
            raise click.ClickException("out of memory: use less data or a smaller model") from error
        return result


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
    for kind in ("INTRAOP", "INTEROP"):
        os.environ.setdefault(f"TF_NUM_{kind}_THREADS", "1")
    sys.setswitchinterval(2e-4)  # threads between kernels need the GIL only briefly
    gc.set_threshold(1_000_000)  # collections would take a quarter of the import time
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    try:
        main(prog_name="textnn")
    except SystemExit as ending:
        # Tearing the interpreter down takes longer than a prediction, and would wait for a
        # thread that is reading a live pipe.
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(int(ending.code or 0))
