"""A worker process: a fresh interpreter that answers trials with records, over its pipes.

Unlike `multiprocessing` it neither forks nor imports the user's script, and a daemon may start it.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any

from basisfit.allocator import spare_the_allocator

if TYPE_CHECKING:
    from basisfit.study.records import Record, Trial

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_NO_THREAD_POOLS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


class WorkerLost(Exception):
    """The process ended, or never started. The message says how."""


def _send(stream: IO[bytes], pickled: bytes) -> None:
    stream.write(pickled)
    stream.flush()


class Worker:
    """The parent's end. Only `kill` may be called from another thread."""

    def __init__(self) -> None:
        # In a group of its own it never sees Ctrl-C, which is for the parent to act on.
        apart: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        if not sys.executable or getattr(sys, "frozen", False):
            raise WorkerLost("there is no Python to start")
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _NO_THREAD_POOLS,
                **apart,
            )
        except OSError as error:
            raise WorkerLost(f"it could not start: {error.strerror}") from None
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def _ask(self, pickled: bytes) -> Any:
        try:
            _send(self._requests, pickled)
            return pickle.load(self._replies)
        except Exception:
            # Unpickling a reply that was cut short can raise almost anything.
            self.kill()
            status = self._process.wait()
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise WorkerLost(how) from None

    def adopt(self, pickled_study: bytes) -> None:
        """Returns when the process is ready for trials."""
        self._ask(pickled_study)

    def run(self, trial: "Trial") -> "Record":
        return self._ask(pickle.dumps(trial))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in (self._requests, self._replies):
            with suppress(OSError):
                stream.close()


def _listen(requests: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, and that ends the worker, even within a trial."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


def serve() -> None:
    spare_the_allocator()
    # Whatever a library prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # When memory runs out, Linux should take a worker, which the run survives, before the parent.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        study = requests.get()

        from basisfit.study.lane import Lane, load_trainer

        load_trainer(study.methods)
        lane = Lane(study)
        _send(replies, pickle.dumps(None))
        while True:
            _send(replies, pickle.dumps(lane.run(requests.get())))
    finally:
        # An orderly exit would stumble over the thread that holds standard input.
        os._exit(1)
