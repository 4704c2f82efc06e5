"""A Dask client for the address that a user gives, or a message on why there is none."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from basisfit.errors import InputError, RunError

# Short, so that a mistyped address is soon reported.
_SECONDS_TO_CONNECT = 5
# Once it is found, a scheduler may be slow to answer while it takes in large data.
_SECONDS_FOR_A_BUSY_SCHEDULER = 60
_LOGGERS = ("distributed", "distributed.client", "tornado.application")
_ADDRESS_CURE = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."


def _client_class() -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A cluster needs Dask. In the clone of basisfit, run: pip install ".[cluster]"',
            code="missing-package",
        ) from None
    return Client


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Silence Dask, which logs a traceback for each failure that is reported here in a sentence."""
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
        raise InputError(
            f"{address!r} is not an address ({error}). {_ADDRESS_CURE}", code="bad-address"
        ) from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)
            return _client_class()(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:
        why = "no answer" if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
        raise RunError(
            f"Cannot reach a Dask scheduler at {address} ({why}). Check the address, and that "
            "`dask scheduler` is running there.",
            code="scheduler-unreachable",
        ) from None


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Yield a client for an address and close it afterwards, or yield a user's own and leave it."""
    if isinstance(cluster, _client_class()):
        if cluster.asynchronous or cluster.status != "running":
            state = "asynchronous" if cluster.asynchronous else cluster.status
            raise InputError(
                f"The Dask client is {state}. Give a running, synchronous one.", code="bad-client"
            )
        yield cluster
        return
    if not isinstance(cluster, str):
        raise InputError(
            f"{cluster!r} is neither a Dask client nor an address. {_ADDRESS_CURE}",
            code="bad-client",
        )
    with _without_dask_logs():
        client = _connect(cluster)
        client.rpc.timeout = _SECONDS_FOR_A_BUSY_SCHEDULER
        try:
            yield client
        finally:
            with suppress(Exception):
                client.close(timeout=_SECONDS_TO_CONNECT)
