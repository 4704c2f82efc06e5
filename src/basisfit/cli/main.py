"""The `basisfit` command. Commands import their work when they run, so `--help` is instant."""

import errno
import os
import sys
from typing import Annotated

import typer

from basisfit._version import __version__
from basisfit.cli.app import workbench
from basisfit.cli.check import check
from basisfit.cli.contests import compare, experiment
from basisfit.cli.design import design
from basisfit.cli.explain import explain
from basisfit.cli.export import export
from basisfit.cli.fit import fit
from basisfit.cli.inspect import inspect
from basisfit.cli.interrupts import stopping_on_signals
from basisfit.cli.laws import laws
from basisfit.cli.optimize import optimize
from basisfit.cli.plot import plot
from basisfit.cli.predict import predict
from basisfit.cli.report import report
from basisfit.cli.sensitivity import sensitivity
from basisfit.cli.spelling import as_flag
from basisfit.cli.suggest import suggest
from basisfit.errors import InputError, RunError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"basisfit {__version__}")
        raise typer.Exit


@app.callback()
def _basisfit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fit curves and find laws in measurements."""


_MODELS = fit, predict, explain, optimize, sensitivity, check, plot, report, export
for command in (*_MODELS, design, suggest, compare, inspect, laws, experiment):
    app.command()(command)
app.command("app")(workbench)


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls writing to one an invalid argument."""
    unnamed = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or unnamed


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Redirected, Windows would write cp1252. No terminal must crash on a column's name.
            encoding = "utf-8" if sys.platform == "win32" else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Apple's BLAS can be held to one thread only before NumPy loads it.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    try:
        with stopping_on_signals():
            try:
                app(prog_name="basisfit", windows_expand_args=False)
            finally:
                sys.stdout.flush()
    except (InputError, RunError) as error:
        print(f"Error: {error.message.spelled(as_flag)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print("Error: Out of memory. Use fewer rows, a lower --budget or --jobs.", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        # What is left in the buffer must not make Python complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # After a closed pipe the reader, such as `head`, has what it wants.
        if not _is_closed_pipe(error):
            print(f"Error: {error}. Put that right, and run the command again.", file=sys.stderr)
        sys.exit(1)
