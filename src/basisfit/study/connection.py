"""The link to a Dask scheduler: a client, and calls on it that never keep the caller waiting."""

import asyncio
import logging
import secrets
import threading
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from basisfit.errors import InputError, RunError

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_A_BUSY_SCHEDULER = 60
_LOGGERS = ("distributed", "distributed.client")
_EXAMPLE = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."


class WorkerDied(Exception):
    """Dask gave a task up, because its worker died."""


@dataclass(frozen=True)
class Task:
    """Dask's future of a task, and the download of its result if that is wanted."""

    future: Any
    download: Future[Any] | None

    def done(self) -> bool:
        return self.download is not None and self.download.done()

    def release(self) -> None:
        with suppress(Exception):
            self.future.release()


class Link:
    """A blocking call would wait for ever on a result whose worker has just died."""

    def __init__(self, client: Any) -> None:
        self._client, self._news = client, threading.Event()
        self.address: str = client.scheduler.address

    def lost(self) -> RunError:
        return RunError(
            f"Lost the Dask scheduler at {self.address}, or it cancelled the trials. "
            "Check the scheduler, and run the command again."
        )

    def _in_background(self, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
        async def awaited() -> Any:
            return await call()

        if self._client.status != "running":
            raise self.lost()
        answer = asyncio.run_coroutine_threadsafe(awaited(), self._client.loop.asyncio_loop)
        answer.add_done_callback(lambda _: self._news.set())
        return answer

    def wait_for_news(self, seconds: float) -> None:
        self._news.wait(seconds)
        self._news.clear()

    def ask_for_workers(self) -> Future[dict[str, int]]:
        """The threads of each worker, by its address."""
        ask = self._client.nthreads
        return self._in_background(
            lambda: asyncio.wait_for(ask(asynchronous=True), _SECONDS_FOR_A_BUSY_SCHEDULER)
        )

    def submit(self, name: str, *call: Any, on: str | None = None, download: bool = True) -> Task:
        # A key of its own keeps Dask from hashing the arguments, and from merging equal calls.
        key = f"basisfit-{name}-{secrets.token_hex(16)}"
        try:
            future = self._client.submit(*call, key=key, workers=on and [on])
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise self.lost() from None
        if not download:
            return Task(future, None)
        return Task(
            future, self._in_background(lambda: self._client.gather(future, asynchronous=True))
        )

    def outcome(self, task: Task) -> Any:
        """The result of a task that is done, or the exception that it raised."""
        from distributed import KilledWorker

        assert task.download
        try:
            return task.download.result()
        except KilledWorker:
            raise WorkerDied from None
        except (Exception, asyncio.CancelledError) as error:
            if task.future.status != "error":
                raise self.lost() from None
            return error


def _client_class() -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A cluster needs Dask. In the clone of basisfit, run: pip install ".[cluster]"'
        ) from None
    return Client


@contextmanager
def _hushed() -> Iterator[None]:
    """Dask logs a traceback for each failure that is reported here in a sentence."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _connect(address: str) -> Any:
    from distributed.comm import get_address_host_port, parse_address
    from distributed.versions import VersionMismatchWarning

    try:
        if parse_address(address)[0] != "inproc":
            host, port = get_address_host_port(address)
            if not (host and 0 < port < 2**16):
                raise ValueError("it needs a host and a port")
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{address!r} is not an address ({error}). {_EXAMPLE}") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)
            return _client_class()(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:
        why = "no answer" if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
        raise RunError(
            f"Cannot reach a Dask scheduler at {address} ({why}). Check the address, and that "
            "`dask scheduler` is running there."
        ) from None


@contextmanager
def link_to(cluster: Any) -> Iterator[Link]:
    """A user's own client is left open."""
    if isinstance(cluster, _client_class()):
        if cluster.asynchronous or cluster.status != "running":
            state = "asynchronous" if cluster.asynchronous else cluster.status
            raise InputError(f"The Dask client is {state}. Give a running, synchronous one.")
        yield Link(cluster)
        return
    if not isinstance(cluster, str):
        raise InputError(f"{cluster!r} is neither a Dask client nor an address. {_EXAMPLE}")
    with _hushed():
        client = _connect(cluster)
        # The short timeout was for finding the scheduler, which large data may later keep busy.
        client.rpc.timeout = _SECONDS_FOR_A_BUSY_SCHEDULER
        try:
            yield Link(client)
        finally:
            with suppress(Exception):
                client.close(timeout=_SECONDS_TO_CONNECT)
