"""Serving the workbench to this computer alone, until Ctrl-C."""

import errno
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from shiny import App

from basisfit.app.guard import ADDRESS, Guard
from basisfit.app.page import STATIC, page
from basisfit.app.session import Setup, run_session
from basisfit.app.worker import Workers
from basisfit.errors import InputError, Tell
from basisfit.messages import Option, Spelling

# The command line ends its process soon after a signal, so open requests get no longer than this.
_SECONDS_TO_CLOSE = 1


def _listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((ADDRESS, port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise InputError(
            f"Port {port} {reason}. Choose another with ",
            Option("port"),
            ", or leave that out to have a free one chosen.",
            code="port-unavailable",
        ) from None


@contextmanager
def _own_temporary_folder() -> Iterator[Path]:
    """Have all temporary files, Shiny's uploads among them, in one folder that goes at the end."""
    former = tempfile.tempdir
    with tempfile.TemporaryDirectory(prefix="basisfit-app-", ignore_cleanup_errors=True) as folder:
        tempfile.tempdir = folder
        try:
            yield Path(folder).resolve()
        finally:
            tempfile.tempdir = former


def _check_table(table: str) -> None:
    if not Path(table).is_file():
        raise InputError(
            f"There is no file {table}. Name a table's file, or start without one and paste its "
            "cells into the page.",
            code="no-file",
        )


def serve(
    table: str | None, port: int, *, opens_browser: bool, as_flag: Spelling, tell: Tell
) -> None:
    """Run the workbench. Each new tab starts with any `table`. Port 0 is any free one.

    `as_flag` spells the options of the command that the page shows.
    """
    if table is not None:
        _check_table(table)
    with _listening_socket(port) as listener, _own_temporary_folder() as folder:
        workers = Workers()
        try:
            setup = Setup(table, folder, workers, as_flag)
            shiny = App(page(), partial(run_session, setup), static_assets={"/static": STATIC})
            # Else the loop would wait for the threads that listen to the workers.
            shiny.on_shutdown(workers.close)
            port = listener.getsockname()[1]
            address = f"http://{ADDRESS}:{port}/"
            assert not callable(shiny.ui)
            guarded = Guard(shiny, port, shiny.ui["html"])
            config = uvicorn.Config(
                guarded, log_level="error", timeout_graceful_shutdown=_SECONDS_TO_CLOSE
            )
            tell(f"The workbench is at {address}\nPress Ctrl-C to stop it.")
            if opens_browser:
                # Some browsers return only when they are closed.
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            uvicorn.Server(config).run([listener])
        finally:
            workers.close()
