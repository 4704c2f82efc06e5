"""Ctrl-C and SIGTERM end a command promptly, with one line and the status that shells expect."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

_WORDS: dict[int, str] = {signal.SIGINT: "Interrupted.", signal.SIGTERM: "Terminated."}
_SECONDS_TO_TIDY_UP = 1.5
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[K\x1b[?25h"

_advice: list[str] = []
_leaving = threading.Lock()


class _Stopped(BaseException):
    """Unlike KeyboardInterrupt, this passes through Typer untouched."""


def advise_if_stopped(text: str) -> None:
    _advice[:] = [text]


def _leave(number: int) -> NoReturn:
    """Exit without waiting for threads, which may be in the middle of a long fit."""
    with _leaving:
        with suppress(OSError):
            start = _CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
            line = " ".join([_WORDS[number], *_advice])
            os.write(2, f"{start}{line}\n".encode(errors="backslashreplace"))
        os._exit(128 + number)


def _enforce(signals: socket.socket) -> None:
    """Python handles no signal while the main thread is in compiled code; this thread does."""
    with signals:
        while received := signals.recv(1):
            if received[0] in _WORDS:
                time.sleep(_SECONDS_TO_TIDY_UP)
                _leave(received[0])


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1:
            # Raised inside a finaliser or a callback from C, the exception would be printed.
            sys.unraisablehook = lambda _: None
            # So would what joblib's threads raise when their work is cancelled under them.
            threading.excepthook = lambda _: None
            raise _Stopped

    listener, bell = socket.socketpair()
    bell.setblocking(False)
    threading.Thread(target=_enforce, args=(listener,), daemon=True).start()
    former_bell = signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    # A shell has its background jobs ignore Ctrl-C, and they should go on doing so.
    heeded = [number for number in _WORDS if signal.getsignal(number) != signal.SIG_IGN]
    former = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        # Libraries turn an interruption into errors of their own, so the exception proves nothing.
        if received:
            _leave(received[0])
        for number, handler in former.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(former_bell)
        bell.close()
